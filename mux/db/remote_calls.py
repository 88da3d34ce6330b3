"""Remote calls between machines. A row is deleted once its answer has been read."""

import json
from collections.abc import Mapping, Sequence

from mux.db.database import Database
from mux.db.postgres import Postgres
from mux.db.table import Table, decode
from mux.model.machines import Answer, RemoteCall

_CALLER_TIMEOUT = 10
"""Seconds without a poll after which the caller is assumed to be gone."""


class RemoteCalls(Table[RemoteCall]):
    name, record = "errands", RemoteCall  # The table keeps the name that it was created with.

    def __init__(self, db: Database) -> None:
        assert isinstance(db, Postgres)
        self._db: Postgres = db

    def post(self, machine: str, task_id: int, name: str, arguments: Mapping[str, object]) -> int:
        ((call_id, _),) = self._db.quietly(
            "INSERT INTO errands (machine, task_id, name, awaited_at, arguments)"
            " VALUES (?, ?, ?, mux_now(), ?) RETURNING id, pg_notify(machine, '')",
            (machine, task_id, name, json.dumps(arguments)),
        )
        return int(call_id)

    def keep_waiting(self, call_id: int) -> None:
        self._db.quietly("UPDATE errands SET awaited_at = mux_now() WHERE id = ?", (call_id,))

    def remove(self, call_id: int) -> RemoteCall | None:
        """Delete a call and return its last state. If it was not taken, it will never run."""
        gone = self._records("DELETE FROM errands WHERE id = ? RETURNING *", (call_id,))
        return next(iter(gone), None)

    def take(self) -> list[RemoteCall]:
        """Claim the new calls for this machine. No call is claimed twice."""
        fresh = f"machine = ? AND taken = 0 AND awaited_at > mux_now() - {_CALLER_TIMEOUT}"
        return self._records(
            "UPDATE errands SET taken = 1 WHERE id IN"
            f" (SELECT id FROM errands WHERE {fresh} {self._db.unless_locked}) RETURNING *",
            (self._db.machine,),
        )

    def answer(self, call_id: int, answer: Answer) -> None:
        sql = "UPDATE errands SET answer = ? WHERE id = ?"
        self._db.quietly(sql, (json.dumps(answer, default=vars), call_id))

    def tidy(self, under_way: Sequence[int]) -> None:
        """Delete abandoned calls, and calls that this machine took but is no longer running."""
        self._db.quietly(
            f"DELETE FROM errands WHERE awaited_at < mux_now() - {_CALLER_TIMEOUT * 6}"
            " OR (machine = ? AND taken = 1 AND answer IS NULL AND id != ALL(?))",
            (self._db.machine, [0, *under_way]),
        )

    def _records(self, sql: str, values: Sequence[object]) -> list[RemoteCall]:
        return decode(self._db, RemoteCall, self._db.quietly(sql, values))
