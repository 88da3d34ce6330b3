"""Gives files that were checked out ahead of time the times that a new checkout would have.

With their old times, `make` would take what was built in between for up to date. That takes three
steps, of which the last two can wait: `note_as_old`, `renew` and `update_index`.
"""

import os
import shutil
import subprocess
from contextlib import suppress

from mux.errors import GitFailed
from mux.git.runner import Git
from mux.util.files import version_of

_OLD_FILES, _INDEX_IS_BEHIND = "mux-old-files", "mux-files-touched"
_TOUCH = ("xargs", "-0", "-P", "2", "touch", "-c", "-h", "--")


def paths_in(git: Git, commit: str) -> bytes:
    """The commit's files and its folders, on which a build can depend too, for `note_as_old`."""
    return os.fsencode(git.ask("ls-tree", "-r", "-t", "-z", "--name-only", commit).out + ".")


def note_as_old(git: Git, paths: bytes) -> None:
    (git.git_dir / _OLD_FILES).write_bytes(paths)


def renew(git: Git) -> None:
    """Set the times of the files that were noted as old to now."""
    noted = git.git_dir / _OLD_FILES
    if not noted.exists():
        return
    with noted.open("rb") as paths:
        ran = subprocess.run(_TOUCH, stdin=paths, cwd=git.folder, capture_output=True, check=False)
    noted.rename(git.git_dir / _INDEX_IS_BEHIND)
    if ran.returncode:
        raise GitFailed("the files' times could not be set", output=os.fsdecode(ran.stderr))


def update_index(git: Git) -> None:
    """Note the new times in the index, unless someone has written it meanwhile.

    An agent may be at work, so git reads the files with a copy, and the lock is held only to swap.
    """
    mark, index = git.git_dir / _INDEX_IS_BEHIND, git.git_dir / "index"
    draft, lock = mark.with_suffix(".index"), index.with_suffix(".lock")
    with suppress(OSError):  # There is nothing to do, or git has the lock and does it itself.
        mark.unlink()
        before = index.stat()
        with git.temp_index() as copy:
            copy.refresh_index()
            shutil.copy2(str(copy.index), draft)
        try:
            lock.touch(exist_ok=False)
            try:
                if version_of(index.stat()) == version_of(before):
                    draft.rename(index)
            finally:
                lock.unlink()
        finally:
            draft.unlink(missing_ok=True)
