"""Detaches a copy of a repository from the original.

Its board and state folder name the original's agents, supervisor, tmux server and spending.
"""

import os
import time
from pathlib import Path

from mux import locks
from mux.db import Board
from mux.locks import Lock
from mux.model import RunOrder
from mux.util.files import read_json, write_json

_IDENTITIES = ("supervisor.started", "tmux.json")
_NO_PROCESS = dict.fromkeys(("pid", "pid_started", "socket", "pane", "remedy", "remedy_at"))


def disown_processes(state: Path, original: Path, board: Board) -> None:
    """Record the agents as stopped, and call off what would start others. Nothing is ended."""
    if not _shares_processes(state, original):
        return
    with locks.held(state, Lock.TMUX):
        if not _shares_processes(state, original):
            return
        with board.transaction():
            board.orders.withdraw(RunOrder)
            board.reviews.call_off()
            board.reviews.stop_driving()
            for task in board.tasks.with_worktree():
                if task.run_id:  # Its processes are also found by its token.
                    token = os.urandom(8).hex()
                    board.runs.update(task.run_id, token=token, stopped=True, **_NO_PROCESS)
        for name in ("mcp.json", "supervisor.pid", *_IDENTITIES):
            (state / name).unlink(missing_ok=True)


def copied_at(state: Path) -> float:
    """When this state folder was first found to be a copy, or 0 for an original."""
    file, inode = state / "inode.json", state.stat().st_ino
    recorded, since = read_json(file) or (None, 0)
    if recorded != inode:
        write_json(file, [inode, since := time.time() if recorded else 0])
    return float(since)


def _shares_processes(state: Path, original: Path) -> bool:
    """After a move, the old place is empty or has a new repository with processes of its own."""
    if not original.is_dir() or original.samefile(state):
        return False
    records = ((read_json(state / name), read_json(original / name)) for name in _IDENTITIES)
    return any(ours and ours == theirs for ours, theirs in records)
