"""Gives each worktree a range of ports that no other has, in any of the user's repositories."""

import os
import socket
import zlib
from itertools import chain
from pathlib import Path

from mux.errors import MuxError
from mux.locks import Lock
from mux.user_state import folder as user_state
from mux.util.files import opened
from mux.workspace import Workspace
from mux.worktrees import folders

COUNT = 10
_RANGES = range(20_000, 30_000, COUNT)  # Below the ports that systems hand out by themselves.
_FILE, _KIND = "mux-port", "ports"


def first_of(ws: Workspace, git_dir: Path) -> int:
    """The start of the worktree's range, which it keeps for as long as it exists."""
    file = git_dir / _FILE
    with ws.lock(Lock.PORTS), user_state.locked():
        scratch = ws.area / folders.SCRATCH / ".git" / _FILE
        others = {f"{record}/{_FILE}" for record in ws.git.linked_checkouts().values()}
        held = set(map(_read, {*others, str(scratch)} - {str(file)}))
        # Another worktree may have taken its range during a discard.
        if (own := _read(file)) and own not in held and _reserve(own, file):
            return own
        # Each repository starts at its own offset, so that a task tends to get the range it had.
        offset = zlib.crc32(os.fsencode(ws.state)) % len(_RANGES)
        for first in chain(_RANGES[offset:], _RANGES[:offset]):
            is_free = first not in held and all(map(_is_free, range(first, first + COUNT)))
            if is_free and _reserve(first, file):
                file.unlink(missing_ok=True)
                file.write_text(str(first))
                return first
    raise MuxError("no range of ports is free", "Merge or discard some tasks.")


def free_in_range(ws: Workspace, git_dir: Path) -> int:
    """A port of the worktree's range that is not in use, as by a server of its agent's."""
    first = first_of(ws, git_dir)
    return next(filter(_is_free, range(first, first + COUNT)), first)


def release(git_dir: Path) -> None:
    (git_dir / _FILE).unlink(missing_ok=True)


def _reserve(first: int, file: Path) -> bool:
    """Reserve the range among all repositories. It stays so while that file names it."""
    if (holder := user_state.read(_KIND, str(first))) == str(file):
        return True
    if holder and _read(Path(holder)) == first and not (file.exists() and file.samefile(holder)):
        return False
    user_state.write(_KIND, str(first), str(file))
    return True


def _read(file: Path | str) -> int | None:
    try:
        with opened(file, os.O_RDONLY) as descriptor:  # Each start reads that of every worktree.
            first = int(os.read(descriptor, 16))
    except (OSError, ValueError):
        return None
    return first if first in _RANGES else None


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
