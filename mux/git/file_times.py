"""Gives files that were checked out ahead of time the times that a new checkout would have.

With their old times, `make` would take what was built in between for up to date. git then has to
read each file once more, so the index is updated in a step of its own, which can wait.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from mux.errors import GitFailed
from mux.git.runner import Git

_INDEX_IS_BEHIND = "mux-files-touched"
_TOUCH = ("xargs", "-0", "-P", "4", "touch", "-c", "-h", "--")


def renew(git: Git, paths: Sequence[str]) -> None:
    """Set the times of these tracked files to now. Call `update_index` afterwards."""
    (git.git_dir / _INDEX_IS_BEHIND).touch()
    listed = os.fsencode("\0".join(paths))
    ran = subprocess.run(_TOUCH, input=listed, cwd=git.folder, capture_output=True, check=False)
    if paths and ran.returncode:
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
            copy.ask(
                "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", ok=None
            )
            shutil.copy2(str(copy.index), draft)
        try:
            lock.touch(exist_ok=False)
            try:
                if _version(index.stat()) == _version(before):
                    draft.rename(index)
            finally:
                lock.unlink()
        finally:
            draft.unlink(missing_ok=True)


def _version(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_size, found.st_ctime_ns
