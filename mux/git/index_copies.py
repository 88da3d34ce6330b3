"""Keeps a refreshed copy of a worktree's index, so that snapshots do not reread unchanged files.

git reads each file that was written in the same second as the index, until the index is written
again. After a checkout that is most of them, and mux may not touch an agent's index.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mux.git.runner import Git
from mux.util.files import version_of

_PREFIX = "mux-index-"
_SMALLEST = 2**14
"""With an index of fewer bytes, about 200 files, reading them is quicker than a refresh."""


@contextmanager
def refreshed(git: Git) -> Iterator[Git]:
    """As `Git.temp_index`. The copy that is kept serves until the real index changes."""
    name = _name(git)
    with git.temp_index() as temporary:
        if name and temporary.index:
            try:
                shutil.copy2(git.git_dir / name, temporary.index)
            except FileNotFoundError:
                _refresh_and_keep(temporary, name)
        yield temporary


def _name(git: Git) -> str | None:
    """The copy's name for the index as it is now. None if a copy would be of no use."""
    try:
        found = (git.git_dir / "index").stat()
    except FileNotFoundError:
        return None
    if found.st_size < _SMALLEST or int(found.st_mtime) >= int(time.time()):
        return None
    return _PREFIX + "-".join(map(str, version_of(found)))


def _refresh_and_keep(temporary: Git, name: str) -> None:
    assert temporary.index
    temporary.refresh_index()
    draft = temporary.git_dir / f"{_PREFIX}{os.urandom(8).hex()}"
    with suppress(OSError):  # The disk is full, or another process is at the same work.
        for old in temporary.git_dir.glob(f"{_PREFIX}*"):
            old.unlink()
        shutil.copy2(temporary.index, draft)
        draft.rename(temporary.git_dir / name)
