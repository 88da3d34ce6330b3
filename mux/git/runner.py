"""Runs one git command through GitPython, with nothing of a repository's own code switched on."""

import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mux import trace
from mux.errors import GitFailed
from mux.git.locate import not_installed
from mux.text import last_lines

_INERT = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0")
# A split index keeps its other half in the git folder, where a temporary one has no business.
_OWN_INDEX = ("-c", "core.splitIndex=false")
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
_LOCK_PATIENCE = (0.02, 0.05, 0.1, 0.3, 0.5, 1.0, 0)


@dataclass(frozen=True)
class Answer:
    code: int
    out: str
    err: str


@dataclass(frozen=True)
class Git:
    """git, aimed by explicit paths. A worktree's `.git` pointer is never followed."""

    git_dir: Path
    work_tree: Path | None = None
    index: Path | None = None

    @contextmanager
    def spare_index(self) -> Iterator[Self]:
        """git with a throwaway copy of the index, so that the real one is not even locked."""
        with tempfile.TemporaryDirectory(prefix="mux-") as folder:
            index = Path(folder, "index")
            with suppress(FileNotFoundError):  # Then every file is read afresh.
                shutil.copy2(self.git_dir / "index", index)  # git trusts no newer entry.
            yield replace(self, index=index)

    def setting(self, key: str, kind: str, env: Mapping[str, str]) -> str | None:
        """A value of the user's configuration, as it is without the overrides made here."""
        asked = ("config", "-z", f"--type={kind}", "--get-all", key)
        values = self.ask(*asked, env=env, ok=(0, 1)).out.split("\0")[:-1]
        if any(override.startswith(f"{key}=") for override in _INERT):
            values.pop()
        return values[-1] if values else None

    def ask(
        self,
        *args: str,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] | None = (0,),
    ) -> Answer:
        """Raise unless the exit code is in `ok`; None accepts any."""
        trace.ran("git", args)
        for pause in _LOCK_PATIENCE:
            answer = self._execute(args, stdin, env or {})
            if answer.code == 0 or ".lock': File exists" not in answer.err:
                break
            time.sleep(pause)
        if ok is not None and answer.code not in ok:
            verb = next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
            raise GitFailed(
                f"git {verb} failed",
                "Remove the cause that git names, then try again.",
                output=last_lines(answer.err or answer.out),
            )
        return answer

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

    def _execute(self, args: Iterable[str], stdin: str, env: Mapping[str, str]) -> Answer:
        try:
            import git  # It takes longer than most commands, and a first frame needs none.
        except ImportError as error:  # GitPython runs git as it is loaded.
            raise not_installed() from error

        place = [f"--git-dir={self.git_dir}"]
        if self.work_tree:
            place = ["-C", str(self.work_tree), *place, f"--work-tree={self.work_tree}"]
        index = {"GIT_INDEX_FILE": str(self.index)} if self.index else {}
        with tempfile.TemporaryFile() as source:
            source.write(os.fsencode(stdin))
            source.seek(0)
            code, out, err = git.Git(self.git_dir).execute(
                ["git", *place, *_INERT, *(_OWN_INDEX if self.index else ()), *args],
                istream=source,
                env={**_ENVIRONMENT, **index, **env},
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        return Answer(code, os.fsdecode(out), err)
