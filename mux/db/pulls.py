"""Pull requests. A task has one row, for its latest."""

from mux.db.table import Table
from mux.model import Pull

AT_WORK = "(SELECT id FROM tasks WHERE state IN ('doing', 'review'))"
STACKABLE = f"(SELECT id FROM pulls WHERE state = 'open' AND forked = 0 AND id IN {AT_WORK})"
"""The tasks that another can be stacked on. A fork's branch cannot be a pull request's base."""


class Pulls(Table[Pull]):
    name, record = "pulls", Pull

    def begin(self, task_id: int, **columns: object) -> Pull:
        with self._db.transaction():
            self._db.query("DELETE FROM pulls WHERE id = ?", (task_id,))
            return self.insert(id=task_id, **columns)

    def watched(self) -> list[Pull]:
        here = f"EXISTS (SELECT 1 FROM tasks WHERE id = pulls.id AND {self._db.here})"
        return self._select(f"state = 'open' AND id IN {AT_WORK} AND {here} ORDER BY id")

    def at(self, base: str) -> Pull | None:
        """The pull request whose remote-tracking branch has that name."""
        return self._first("remote || '/' || branch = ?", base)
