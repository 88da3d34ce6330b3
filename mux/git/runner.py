"""Runs one git command, with the repository's hooks and fsmonitor disabled."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Self

from mux.errors import GitFailed
from mux.git.locate import ENVIRONMENTS, ask_git, not_installed
from mux.util import trace
from mux.util.files import version_of
from mux.util.text import last_lines

# git must not start in a submodule, whose configuration a task can write.
_OFF = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "gc.auto=0", "submodule.recurse=false")
_SAFE = tuple(word for setting in _OFF for word in ("-c", setting))
# Hooks in the configuration ignore `core.hooksPath`. These are the events of mux's own commands.
_EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "pre-push", "pre-auto-gc")
_NO_EVENTS = tuple(word for event in _EVENTS for word in ("-c", f"hook.{event}.enabled=false"))
_HOOK_KEY = r"^hook\..+\.event$"
# A split index writes its shared half to the git folder, which a temporary index must not do.
_OWN_INDEX = ("-c", "core.splitIndex=false")
_IN_ENGLISH = {"LC_ALL": "C", "LANGUAGE": "C"}
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **_IN_ENGLISH}
_LOCK_RETRY_DELAYS = (0.02, 0.05, 0.1, 0.3, 0.5, 1.0, 0)

Setting = tuple[str, str | None]
"""A key of git's configuration and its value. A key that stands alone has none."""


@dataclass(frozen=True)
class Answer:
    code: int
    out: str
    err: str


@dataclass(frozen=True)
class Git:
    """Runs git with explicit paths. A worktree's `.git` pointer is never followed.

    `index` and `objects` replace those in the git folder. With `is_whole`, sparse-checkout patterns
    are ignored.
    """

    git_dir: Path
    work_tree: Path | None = None
    index: Path | None = None
    objects: Path | None = None
    is_whole: bool = False

    @property
    def folder(self) -> Path:
        """The work tree, for code that is only given a `Git` that has one."""
        assert self.work_tree
        return self.work_tree

    @property
    def common_dir(self) -> Path:
        """The git folder that all worktrees of the repository share."""
        is_linked = (self.git_dir / "commondir").exists()
        return self.git_dir.parent.parent if is_linked else self.git_dir

    @contextmanager
    def temp_index(self) -> Iterator[Self]:
        """git with a throwaway copy of the index, so that the real one is not even locked."""
        with tempfile.TemporaryDirectory(prefix="mux-") as folder:
            index = Path(folder, "index")
            with suppress(FileNotFoundError):  # Then every file is read afresh.
                # Keep the mtime: git distrusts entries that are newer than the index.
                shutil.copy2(self.index or self.git_dir / "index", index)
            yield replace(self, index=index)

    def setting(self, key: str, kind: str, env: Mapping[str, str]) -> str | None:
        """A value of the user's configuration."""
        answer = self.query("config", "-z", f"--type={kind}", "--get", key, env=env)
        return _checked(answer, ["config"], (0, 1)).out[:-1] if answer.code != 1 else None

    def settings(self, env: Mapping[str, str]) -> list[Setting]:
        """All of the user's configuration, in git's order and with the includes followed."""
        return _settings_in(self.query("config", "-z", "--list", env=env))

    def local_settings(self) -> list[Setting]:
        """What the repository's own file has. git is asked only if that has changed."""
        common = self.common_dir
        try:
            found = (common / "config").stat()
        except OSError:  # git says why.
            return _local_settings.__wrapped__(common, ())
        return _local_settings(common, version_of(found))

    def query(self, *args: str, env: Mapping[str, str]) -> Answer:
        """Run git without mux's overrides. Only for commands that start no other program."""
        return self._execute(args, "", env)

    def overrides(self) -> tuple[str, ...]:
        """The options that switch off the repository's hooks and its other programs."""
        if not _disables_hooks_only_by_name(os.environ.get("PATH")):
            return (*_SAFE, *_NO_EVENTS)
        listed = self.query("config", "-z", "--name-only", "--get-regexp", _HOOK_KEY, env={}).out
        names = (key.removesuffix(".event") for key in listed.split("\0")[:-1])
        return (*_SAFE, *(word for name in names for word in ("-c", f"{name}.enabled=false")))

    def ask(
        self,
        *args: str,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] | None = (0,),
    ) -> Answer:
        """Run git, retrying on a lock. Raises unless the exit code is in `ok` (None: any)."""
        trace.ran("git", args)
        for pause in _LOCK_RETRY_DELAYS:
            answer = self._execute((*self.overrides(), *args), stdin, env or {})
            if answer.code == 0 or ".lock': File exists" not in answer.err:
                break
            time.sleep(pause)
        return answer if ok is None else _checked(answer, args, ok)

    def line(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        return self.ask(*args, stdin=stdin, env=env).out.rstrip("\n")

    def maybe(self, *args: str) -> str | None:
        """The answer of a command that exits 1 to say "there is none"."""
        answer = self.ask(*args, ok=(0, 1))
        return answer.out.rstrip("\n") if answer.code == 0 else None

    def fields(
        self, *args: str, paths: Iterable[str] = (), ok: Collection[int] = (0,)
    ) -> list[str]:
        """For commands that take `-z`: NUL-separated paths in, NUL-separated fields out."""
        stdin = "".join(f"{path}\0" for path in paths)
        return self.ask(*args, stdin=stdin, ok=ok).out.split("\0")[:-1]

    def refresh_index(self, *, ok: Collection[int] | None = None) -> None:
        """Note in the index which files are unchanged, so that git need not read them again."""
        self.ask("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", ok=ok)

    def branch(self) -> str | None:
        """The branch that is checked out. None for a detached HEAD."""
        head = self.maybe("symbolic-ref", "-q", "HEAD")
        return head and head.removeprefix("refs/heads/")

    def attribute(self, name: str, paths: Collection[str], *options: str) -> dict[str, str]:
        """Each path's value of an attribute of `.gitattributes`."""
        asked = ("check-attr", *options, "-z", "--stdin", name)
        fields = self.fields(*asked, paths=paths) if paths else []
        return dict(zip(fields[::3], fields[2::3], strict=True))

    def _execute(self, args: Iterable[str], stdin: str, env: Mapping[str, str]) -> Answer:
        place = [f"--git-dir={self.git_dir}"]
        if self.work_tree:
            place = ["-C", str(self.work_tree), *place, f"--work-tree={self.work_tree}"]
        if self.is_whole:
            place += ["-c", "core.sparseCheckout=false"]
        paths = {"GIT_INDEX_FILE": str(self.index)} if self.index else {}
        paths |= {"GIT_OBJECT_DIRECTORY": str(self.objects)} if self.objects else {}
        own = ENVIRONMENTS.get(self.common_dir) if ENVIRONMENTS else None
        try:
            with _as_file(stdin) as source:
                ran = subprocess.run(
                    ["git", *place, *(_OWN_INDEX if self.index else ()), *args],
                    stdin=source,
                    env={**(own() if own else os.environ), **_ENVIRONMENT, **paths, **env},
                    cwd=self.git_dir,
                    capture_output=True,
                    check=False,
                )
        except (FileNotFoundError, NotADirectoryError) as error:
            if error.filename == "git":
                raise not_installed() from error
            return Answer(128, "", str(error))  # The git folder was removed.
        said = os.fsdecode(ran.stderr).removesuffix("\n")
        return Answer(ran.returncode, os.fsdecode(ran.stdout), said)


@lru_cache(16)
def _local_settings(common: Path, _version: tuple[int, ...]) -> list[Setting]:
    return _settings_in(Git(common).query("config", "-z", "--local", "--list", env={}))


def _settings_in(answer: Answer) -> list[Setting]:
    listed = _checked(answer, ["config"], (0,)).out
    entries = (entry.partition("\n") for entry in listed.split("\0")[:-1])
    return [(key, value if newline else None) for key, newline, value in entries]


def pathspecs(paths: Iterable[str]) -> list[str]:
    """Arguments that name exactly these paths, whatever characters they have."""
    return [f":(top,literal){path}" for path in paths]


@contextmanager
def _as_file(text: str) -> Iterator[IO[bytes] | int]:
    """Input for git. From a pipe, it would act on a part of it if mux were killed meanwhile."""
    if not text:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(os.fsencode(text))
        file.seek(0)
        yield file


def _checked(answer: Answer, args: Iterable[str], ok: Collection[int]) -> Answer:
    if answer.code in ok:
        return answer
    verb = next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
    raise GitFailed(
        f"git {verb} failed",
        "Remove the cause that git names, then try again.",
        output=last_lines(answer.err or answer.out),
    )


@cache
def _disables_hooks_only_by_name(_path: str | None) -> bool:
    """git 2.54 brought hooks in the configuration, and 2.55 the switch for a whole event."""
    return bool(re.search(r" 2\.54\b", ask_git(Path("/"), "version").stdout))
