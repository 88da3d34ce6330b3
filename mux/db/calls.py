"""Headless calls: what each spent, and the answers that are kept as a cache."""

import time

from mux.db.database import Database
from mux.db.spending import Spending
from mux.db.table import Table
from mux.model import Usage
from mux.model.calls import Call

_KEPT_FOR = 30 * 86400


class Calls(Table[Call]):
    name, record = "calls", Call

    def __init__(self, db: Database, spending: Spending) -> None:
        super().__init__(db)
        self._spending = spending

    def add(self, *, task_id: int | None, usage: Usage, **columns: object) -> None:
        now = time.time()
        with self._db.transaction():
            self._db.query(
                "UPDATE calls SET key = NULL, answer = '' WHERE key IS NOT NULL AND at < ?",
                (now - _KEPT_FOR,),
            )
            self.insert(task_id=task_id, at=now, **vars(usage), **columns)
            if task_id and not usage.is_unknown:
                self._spending.charge(task_id, usage)

    def under(self, key: str) -> Call | None:
        return self._first("key = ? ORDER BY id DESC", key)

    def forget(self, key: str) -> None:
        self._db.query("UPDATE calls SET key = NULL, answer = '' WHERE key = ?", (key,))

    def limited_until(self, agent: str) -> float:
        """When the agent's rate limit is expected to end, going by its calls and runs, or 0."""
        ends = "SELECT limited_until FROM {} WHERE agent = ? AND limited_until > ?"
        sql = f"{ends.format('calls')} UNION {ends.format('runs')}"
        return max((row[0] for row in self._db.query(sql, (agent, time.time()) * 2)), default=0)

    def since(self, moment: float = 0) -> list[Call]:
        """The calls since that time, without their answers."""
        columns = "id, task_id, agent, model, purpose, at, seconds, input, output, cost"
        return self._records(f"SELECT {columns} FROM calls WHERE at >= ? ORDER BY id", (moment,))
