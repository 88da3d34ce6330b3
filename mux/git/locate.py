"""Finds the repository. Every command begins here, so this module loads little."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mux.errors import BadInput, MuxError, NoRepository

if TYPE_CHECKING:
    from subprocess import CompletedProcess

LOCAL_VARIABLES = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE",
)  # fmt: skip
"""Set inside git's hooks and aliases. They would aim every git command at one checkout."""
OLDEST_GIT = (2, 38)
OWNER_FILE = "mux-owner"
"""A file in a scratch clone's git folder: the repository that mux commands there act on."""
ENVIRONMENTS: dict[Path, Callable[[], Mapping[str, str]]] = {}
"""By git folder, what git gets in place of this process's environment."""
_KNOWN_CHECKOUT_PATHS = (".git/mux/board.db", ".git/HEAD", ".git", ".")


def not_installed() -> MuxError:
    return MuxError("git is not installed", "Install git 2.38 or newer.")


def ask_git(folder: Path, *args: str) -> "CompletedProcess[str]":
    import subprocess

    try:
        return subprocess.run(
            ["git", "-C", str(folder), *args],
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            check=False,
        )
    except FileNotFoundError as error:
        raise not_installed() from error


def ask_git_dir(git_dir: Path, *args: str) -> "CompletedProcess[str]":
    """Name the git folder, since `safe.bareRepository=explicit` lets git not find one by itself."""
    return ask_git(git_dir, "--git-dir=.", *args)


class Location:
    """A repository's place: `common` is the shared git folder, `here` the user's directory."""

    def __init__(self, common: Path, here: Path) -> None:
        self.common, self.here = common, here

    @cached_property
    def checkout(self) -> Path | None:
        """The main checkout. A bare repository has none."""
        settings = ask_git_dir(self.common, "config", "--get-regexp", r"^core\.(bare|worktree)$")
        core = dict(line.partition(" ")[::2] for line in settings.stdout.splitlines())
        if "core.worktree" in core:
            return (self.common / core["core.worktree"]).resolve()
        if core.get("core.bare") == "true":
            return None
        if self.common.name == ".git":
            return self.common.parent
        top = ask_git(self.here, "rev-parse", "--absolute-git-dir", "--show-toplevel")
        git_dir, _, folder = top.stdout.rstrip("\n").partition("\n")
        return Path(folder) if folder and Path(git_dir).resolve() == self.common else None

    def git_dir_of(self, name: str) -> Path:
        """The git folder of the linked worktree of that name."""
        return self.common / "worktrees" / name

    def worktrees(self) -> list[Path]:
        """The linked checkouts that exist, with that of the repository's own branch first."""
        head = ask_git_dir(self.common, "symbolic-ref", "-q", "HEAD").stdout.rstrip("\n")
        listing = ask_git_dir(self.common, "worktree", "list", "--porcelain", "-z").stdout
        blocks = [block.split("\0") for block in listing.split("\0\0")[1:-1]]
        blocks.sort(key=lambda lines: f"branch {head}" not in lines)
        paths = (Path(lines[0].removeprefix("worktree ")).resolve() for lines in blocks)
        return [path for path in paths if path.is_dir()]

    def prefix(self) -> str:
        """The user's directory as a path from the top of its checkout. Empty at the top."""
        if (self.here / ".git").exists():
            return ""
        path = ask_git(self.here, "rev-parse", "--show-prefix").stdout.rstrip("/\n")
        return path.encode(errors="replace").decode()

    def require_commit(self) -> None:
        if not ask_git(self.here, "rev-list", "-1", "--all").stdout:
            raise BadInput(
                "this repository has no commits yet",
                "Make a first commit: git commit --allow-empty -m 'First commit'",
            )


def locate(folder: Path) -> Location:
    for name in LOCAL_VARIABLES:
        os.environ.pop(name, None)
    with suppress(OSError):  # At the top of a checkout that mux has used, git need not be asked.
        if all((folder / part).stat().st_uid == os.getuid() for part in _KNOWN_CHECKOUT_PATHS):
            return Location((folder / ".git").resolve(), folder.resolve())
    answer = ask_git(folder, "rev-parse", "--git-common-dir")
    if answer.returncode == 0:
        common = (folder / answer.stdout.rstrip("\n")).resolve()
        with suppress(FileNotFoundError):
            common = Path(os.fsdecode((common / OWNER_FILE).read_bytes()))
        return Location(common, folder.resolve())
    if "not a git repository" in answer.stderr:
        raise NoRepository(
            f"{folder.absolute()} is not in a git repository",
            "Go to one or name one with `-C DIR`. `mux demo` needs none.",
        )
    raise BadInput(f"git cannot use {folder.absolute()}", output=answer.stderr)
