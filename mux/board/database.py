"""What the tables ask of a database. `sqlite` and `postgres` hold all in which the two differ."""

import time
from collections.abc import Iterator, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Protocol

from mux.board.listeners import Listener, announce
from mux.board.migrations import MIGRATIONS
from mux.errors import BadBoard, NewerBoard

NO_LIMIT = 2**62


class Row(Protocol):
    """A tuple whose values can be had by name too."""

    def keys(self) -> list[str]: ...
    def __getitem__(self, key: int | str, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class Database(Protocol):
    """Any thread may use it. Statements are in the SQL that both know, with `?` for a value."""

    name: str
    """For messages. It holds no password."""
    folder: Path
    machine: str | None = None
    """This clone's name, on a board that several machines can share."""
    has_text_index: bool = False

    here: str = "TRUE"
    """Holds for a task or an operation that is on no other machine."""
    task_is_here: str = "TRUE"
    """The same of the task that a row's `task_id` names."""
    unless_locked: str = ""
    """Ends the SELECT that finds a row to take."""
    floor: str

    def query(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]: ...

    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]:
        """All or nothing; an inner one joins the outer. Never call git or tmux inside.

        Only one writes at a time, so events are numbered in the order in which they can be seen.
        """

    def version(self) -> object:
        """A value that changes whenever another thread or process has written."""

    def check(self) -> None:
        """Raise if any of it is damaged."""

    def damaged(self, cause: str) -> BadBoard: ...

    def skip_ids(self, table: str, highest: int) -> None:
        """Have the table give out no id up to that one."""

    def erasing(self) -> AbstractContextManager[None]:
        """A transaction whose deleted texts are to leave the database's files too."""

    def close(self) -> None: ...

    def release(self) -> None:
        """This thread is through with the board, and others may still use it."""

    def now(self) -> float:
        """The clock by which leases end."""
        return time.time()

    def fence(self, task_id: int | None = None) -> AbstractContextManager[None]:
        """Meanwhile, this thread's writes fail once the task is on another machine.

        If it loses the database, it gets no further answer until the end. So what it leaves is
        recovered as after a kill, and never mistaken for a failure of the work.
        """
        return nullcontext()

    def duty(self, name: str, patience: float) -> AbstractContextManager[None]:
        """Keep all other machines from it. Raises `Taken` after `patience` seconds, if not < 0."""
        return nullcontext()

    def announce(self) -> None:
        announce(self.folder / "listeners")

    def listen(self) -> Listener:
        return Listener(self.folder / "listeners")

    def in_own_words(self, migration: str) -> str:
        return migration

    def migrate(self) -> None:
        if not self._missing_migrations():
            return
        with self.transaction():
            for name in self._missing_migrations():
                for statement in self.in_own_words(MIGRATIONS[name]).split(";"):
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


def marks(values: Sized) -> str:
    """For `IN (...)`, which may not be empty."""
    return ", ".join("?" * len(values)) or "NULL"
