"""Retries unattended landings after temporary failures.

The user's own git commands cause these: `git commit -a` holds the index while its editor is open,
and `git gc --prune=now` removes objects that mux has only just written.
"""

import time
from dataclasses import dataclass, field
from pathlib import Path

from mux.errors import GitFailed, MuxError
from mux.git.commits import CommitRefused
from mux.merge import outcomes
from mux.model import SUPERVISOR, Landing
from mux.util import process
from mux.workspace import Workspace

_PAUSES = (0.1, 0.2, 0.3, 0.5, 1.0, 2.0)
"""Seconds before each retry, when git has failed for no known reason."""
_PAUSE_WHILE_BUSY, _PAUSE_WHILE_LOCKED = 2.0, 30.0
_STALE_AFTER = 120.0
"""An index lock of this age, with no git command at work, was left by a crash."""
_WRITING_COMMANDS = {
    "add", "am", "checkout", "cherry-pick", "commit", "gc", "maintenance", "merge", "prune", "pull",
    "rebase", "repack", "reset", "revert", "stash", "switch",
}  # fmt: skip


@dataclass
class _Delay:
    """A row waits until `ends`, or until all its `locks` are gone if it has any."""

    ends: float = 0
    locks: list[Path] = field(default_factory=list)
    unexplained: int = 0
    told: str = ""


class Retries:
    """Tracks the rows that one drain of the queue has delayed."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._delays: dict[int, _Delay] = {}

    def is_due(self, row: Landing) -> bool:
        delay = self._delays.get(row.id, _Delay())
        is_unlocked = bool(delay.locks) and not any(map(Path.exists, delay.locks))
        return is_unlocked or time.monotonic() >= delay.ends

    def retry_or_fail(self, row: Landing, error: MuxError | OSError) -> None:
        """Delay an unattended row after a temporary error. Otherwise fail the row at once."""
        board = self._ws.board
        may_be_temporary = type(error) in (MuxError, GitFailed, CommitRefused)
        is_queued = board.landings.get(row.id).is_queued
        is_untouched = is_queued and not board.operations.open_on(row.task_id)
        is_unattended = row.actor == SUPERVISOR.name
        if not (may_be_temporary and is_untouched and is_unattended and self._delay(row, error)):
            outcomes.record_failure(self._ws, row, error)

    def _delay(self, row: Landing, error: MuxError | OSError) -> bool:
        ws, delay = self._ws, self._delays.setdefault(row.id, _Delay())
        checkouts = ws.git.checkouts(ws.location.checkout)
        own = [place for place in checkouts if not place.path.is_relative_to(ws.area)]
        command = _writing_command([ws.location.common, *(place.path for place in own)])
        locks = [place.git.git_dir / "index.lock" for place in own if place.branch == row.target]
        delay.locks = [lock for lock in locks if _is_in_use(lock, command)]
        if delay.locks:
            pause, why = _PAUSE_WHILE_LOCKED, f"another git command holds {delay.locks[0]}"
        elif command:
            pause, why = _PAUSE_WHILE_BUSY, f"your `git {command}` is running"
        elif isinstance(error, GitFailed) and delay.unexplained < len(_PAUSES):
            pause, why = _PAUSES[delay.unexplained], error.message
            delay.unexplained += 1
        else:
            return False
        delay.ends = time.monotonic() + pause
        if why != delay.told:
            delay.told = why
            text = f"task {row.task_id} waits, and will be tried again: {why}"
            ws.board.events.add(row.task_id, SUPERVISOR, "landing", text)
        return True


def _writing_command(folders: list[Path]) -> str | None:
    """The name of a git command that is changing the repository from one of these folders."""
    words = (word for argv in process.command_lines("git", folders) for word in argv)
    return next((word for word in words if word in _WRITING_COMMANDS), None)


def _is_in_use(lock: Path, command: str | None) -> bool:
    try:
        age = time.time() - lock.stat().st_mtime
    except FileNotFoundError:
        return False
    return bool(command) or age < _STALE_AFTER
