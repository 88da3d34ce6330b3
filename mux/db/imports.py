"""What imports have read, so that a second one adds only what is new."""

from mux.db.table import Table
from mux.model import ImportedItem, State

_CARDS = "SELECT task_id FROM imported_items WHERE operation_id = {} AND task_id IS NOT NULL"
HAS_STARTED = "(run_id IS NOT NULL OR tasks.state NOT IN ('backlog', 'todo', 'discarded'))"
IS_UNSTARTED = (
    f"NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id IN ({_CARDS.format('operations.id')})"
    f" AND {HAS_STARTED})"
)
"""SQL condition on an import among the operations: none of its cards has started."""
_OF_IMPORT = _CARDS.format("?")


class Imports(Table[ImportedItem]):
    name, record = "imported_items", ImportedItem

    def add(self, item: ImportedItem) -> None:
        self.insert(**{name: value for name, value in item._asdict().items() if name != "id"})

    def newest(self) -> int:
        return int(self._db.query("SELECT coalesce(max(id), 0) FROM imported_items")[0][0])

    def of_owner(self, owner: int | None) -> list[ImportedItem]:
        """What that task's agent has imported or, with None, the user."""
        return self._select("coalesce(owner, 0) = ? ORDER BY id", owner or 0)

    def states(self) -> dict[int, State]:
        """The state of each imported card."""
        sql = "SELECT id, state FROM tasks WHERE id IN (SELECT task_id FROM imported_items)"
        return {row[0]: State(row[1]) for row in self._db.query(sql)}

    def tasks_of(self, operation_id: int) -> list[int]:
        return self._ids(operation_id, "TRUE")

    def started(self, operation_id: int) -> list[int]:
        return self._ids(operation_id, HAS_STARTED)

    def edited(self, operation_id: int) -> list[int]:
        """The import's cards whose text has been changed on the board."""
        edits = "SELECT 1 FROM events WHERE task_id = tasks.id AND kind = 'edited'"
        return self._ids(operation_id, f"EXISTS ({edits} AND text != 'priority')")

    def _ids(self, operation_id: int, where: str) -> list[int]:
        sql = f"SELECT id FROM tasks WHERE id IN ({_OF_IMPORT}) AND {where} ORDER BY id"
        return [row[0] for row in self._db.query(sql, (operation_id,))]

    def dependants(self, operation_id: int) -> list[tuple[int, int]]:
        """Other tasks that come after one of its cards or are its subtasks, with that card."""
        rows = self._db.query(
            "SELECT task_id, after_id FROM (SELECT task_id, after_id FROM dependencies"
            " JOIN tasks ON tasks.id = task_id WHERE state != 'discarded'"
            " UNION SELECT id, parent FROM tasks WHERE parent IS NOT NULL) AS links"
            f" WHERE after_id IN ({_OF_IMPORT}) AND task_id NOT IN ({_OF_IMPORT}) ORDER BY 1",
            (operation_id, operation_id),
        )
        return [(row[0], row[1]) for row in rows]

    def forget(self, operation_id: int) -> None:
        self._db.query("DELETE FROM imported_items WHERE operation_id = ?", (operation_id,))
