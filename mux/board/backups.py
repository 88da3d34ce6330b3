"""Copies of the board: the latest, and one from up to a day before, in case that is spoilt too."""

import os
import time
from contextlib import suppress
from pathlib import Path

from mux.board.journal import Operations
from mux.board.sqlite import BACKUPS, Sqlite
from mux.errors import MuxError

_NAMES = ("latest.db", "daily.db")
_DAY = 86400
_SMALL = 2**22
_SHORTEST_PAUSE, _BYTES_A_SECOND = 60, 20_000
"""The larger the board, the rarer its copies, so that they never wear a disk."""


def kept_for(board: Path) -> list[Path]:
    """The newest first."""
    return [path for name in _NAMES if (path := board.with_name(BACKUPS) / name).exists()]


class Backups:
    def __init__(self, db: Sqlite, operations: Operations) -> None:
        self._db, self._operations = db, operations
        self._latest, self._daily = (db.path.with_name(BACKUPS) / name for name in _NAMES)

    def is_due(self) -> bool:
        """Whether the last copy is old, and the board has been written to since."""
        files = (self._db.path, self._db.path.with_name(f"{self._db.path.name}-wal"))
        written_at, copied_at = max(map(_written_at, files)), _written_at(self._latest)
        pause = max(_SHORTEST_PAUSE, self._db.path.stat().st_size / _BYTES_A_SECOND)
        return written_at > copied_at and abs(time.time() - copied_at) > pause

    def on_leaving(self) -> None:
        """For a process that ends. A small board takes milliseconds, so each change is kept."""
        with suppress(MuxError, OSError):  # Its work is done, and the last backup stays.
            if self._db.has_written and (self._db.path.stat().st_size < _SMALL or self.is_due()):
                self.make()

    def start_over(self) -> None:
        """After something was erased that no copy may keep."""
        for path in (self._daily, self._latest):
            path.unlink(missing_ok=True)
        self.make()

    def make(self) -> bool:
        """False in the middle of an operation, which recovery would carry out a second time."""
        folder = self._latest.parent
        folder.mkdir(0o700, exist_ok=True)  # Not its parents, which a purge has removed.
        draft = folder / f".new-{os.urandom(4).hex()}"
        try:
            with self._db.transaction(write=False):
                if self._operations.open():
                    return False
                self._db.copy_to(draft)
            if abs(time.time() - _written_at(self._daily)) > _DAY:
                with suppress(FileNotFoundError):  # This is the first.
                    self._latest.replace(self._daily)
            draft.replace(self._latest)
        finally:
            draft.unlink(missing_ok=True)
        for left in folder.glob(".new-*"):  # By a process that was killed.
            if time.time() - _written_at(left) > _DAY / 24:
                left.unlink(missing_ok=True)
        return True


def _written_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
