"""The database interface that the tables use. `sqlite` and `postgres` implement it."""

import time
from collections.abc import Iterator, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Protocol

from mux.db.listeners import Listener, announce
from mux.db.migrations import MIGRATIONS
from mux.errors import BadBoard, MuxError, NewerBoard

NO_LIMIT = 2**62
OUTDATED = "a newer mux has upgraded it. Upgrade mux on this machine, and start it again"
"""What the database tells a process that was already running when the board was migrated."""


class Row(Protocol):
    """A tuple whose values can also be read by column name."""

    def keys(self) -> list[str]: ...
    def __getitem__(self, key: int | str, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class Database(Protocol):
    """A thread-safe database. Statements use SQL common to both, with `?` placeholders."""

    name: str
    """The path or URL to show in messages. It has no password."""
    folder: Path
    machine: str | None = None
    """This clone's name, on a board that several machines can share."""
    has_text_index: bool = False

    here: str = "TRUE"
    """SQL condition: this task or operation is not on another machine."""
    task_is_here: str = "TRUE"
    """SQL condition: the task in this row's `task_id` is not on another machine."""
    unless_locked: str = ""
    """SQL suffix that makes a SELECT lock its row and skip rows that are already locked."""
    floor: str

    def query(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]: ...

    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]:
        """A transaction. A nested one joins the outer one. Never call git or tmux inside.

        There is one writer at a time, so events become visible in the order of their ids.
        """

    def version(self) -> object:
        """A value that changes whenever another thread or process has written."""

    def check(self) -> None:
        """Raise if any part of the database is damaged."""

    def damaged(self, cause: str) -> BadBoard: ...

    def skip_ids(self, table: str, highest: int) -> None:
        """Make the table's future ids greater than `highest`."""

    def secure_delete(self) -> AbstractContextManager[None]:
        """A transaction that also wipes the texts it deletes from the database's files."""

    def close(self) -> None: ...

    def release(self) -> None:
        """Give up this thread's connection. Other threads may still use the database."""

    def now(self) -> float:
        """The current time on the clock that leases use."""
        return time.time()

    def fence(self, task_id: int | None = None) -> AbstractContextManager[None]:
        """Within the block, this thread's writes fail once another machine owns the task.

        After a lost connection, every query fails until the block ends. The unfinished job is then
        recovered as after a kill, and is never mistaken for a failure of the work.
        """
        return nullcontext()

    def duty(self, name: str, timeout: float) -> AbstractContextManager[None]:
        """Hold a lock across machines. Raises on timeout; a negative one waits forever."""
        return nullcontext()

    def announce(self) -> None:
        announce(self.folder / "listeners")

    def listen(self) -> Listener:
        return Listener(self.folder / "listeners")

    def translate_migration(self, migration: str) -> str:
        return migration

    def locking_out_older(self) -> AbstractContextManager[None]:
        """Migrate within this block. Afterwards, a server refuses an older mux's writes."""
        return nullcontext()

    def migrate(self, *, allowed: bool = True) -> None:
        if not self._missing_migrations():
            return
        if not allowed:
            raise MuxError("an older mux is using its board", "`mux ls` upgrades it.")
        with self.transaction(), self.locking_out_older():
            for name in self._missing_migrations():
                for statement in self.translate_migration(MIGRATIONS[name]).split(";"):
                    self.query(statement)
                self.query("INSERT INTO migrations VALUES (?, ?)", (name, time.time()))

    def _missing_migrations(self) -> list[str]:
        applied = {str(row["name"]) for row in self.query("SELECT name FROM migrations")}
        if unknown := applied - MIGRATIONS.keys():
            raise NewerBoard(
                f"the board {self.name} was written by a newer mux (migration {max(unknown)})",
                "Upgrade mux. The board was not changed.",
            )
        return [name for name in MIGRATIONS if name not in applied]


def placeholders(values: Sized) -> str:
    """Placeholders for `IN (...)`, or NULL for no values, since the list cannot be empty."""
    return ", ".join("?" * len(values)) or "NULL"
