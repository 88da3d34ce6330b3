"""Backups of the board: the latest, and one up to a day older in case the latest is damaged."""

import os
import time
from contextlib import suppress
from pathlib import Path

from mux.db.journal import Operations
from mux.db.sqlite import BACKUPS, Sqlite
from mux.errors import MuxError
from mux.util.files import modified_at

_NAMES = ("latest.db", "daily.db")
_DAY = 86400
_SMALL_BOARD_BYTES = 2**22
_MIN_INTERVAL, _BYTES_PER_SECOND = 60, 20_000
"""A larger board is backed up less often, to limit disk wear."""


def existing_backups(board: Path) -> list[Path]:
    """The board's existing backup files, newest first."""
    return [path for name in _NAMES if (path := board.with_name(BACKUPS) / name).exists()]


class Backups:
    def __init__(self, db: Sqlite, operations: Operations) -> None:
        self._db, self._operations = db, operations
        self._latest, self._daily = (db.path.with_name(BACKUPS) / name for name in _NAMES)

    def is_due(self) -> bool:
        """Whether the last copy is old, and the board has been written to since."""
        files = (self._db.path, self._db.path.with_name(f"{self._db.path.name}-wal"))
        written_at, copied_at = max(map(modified_at, files)), modified_at(self._latest)
        pause = max(_MIN_INTERVAL, self._db.path.stat().st_size / _BYTES_PER_SECOND)
        return written_at > copied_at and abs(time.time() - copied_at) > pause

    def on_exit(self) -> None:
        """Back up changes at exit: always for a small board (milliseconds), else when due."""
        with suppress(MuxError, OSError):  # The command succeeded, and the old backup stays.
            if self._db.has_written and (
                self._db.path.stat().st_size < _SMALL_BOARD_BYTES or self.is_due()
            ):
                self.make()

    def replace_all(self) -> None:
        """Replace all backups with a new one, so that none keeps data that was erased."""
        for path in (self._daily, self._latest):
            path.unlink(missing_ok=True)
        self.make()

    def make(self) -> bool:
        """Write a backup. Returns False during an operation, which a restore would run again."""
        folder = self._latest.parent
        folder.mkdir(0o700, exist_ok=True)  # Not its parents, which a purge has removed.
        draft = folder / f".new-{os.urandom(4).hex()}"
        try:
            with self._db.transaction(write=False):
                if self._operations.open():
                    return False
                self._db.copy_to(draft)
            if abs(time.time() - modified_at(self._daily)) > _DAY:
                with suppress(FileNotFoundError):  # This is the first backup.
                    self._latest.replace(self._daily)
            draft.replace(self._latest)
        finally:
            draft.unlink(missing_ok=True)
        for left in folder.glob(".new-*"):  # Left by a killed process.
            if time.time() - modified_at(left) > _DAY / 24:
                left.unlink(missing_ok=True)
        return True
