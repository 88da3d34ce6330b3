"""Check results, and the conflicts predicted between unmerged tasks and with their bases."""

import time
from collections.abc import Sequence

from mux.db.table import Table
from mux.model import PredictedConflict, Verdict


class Verdicts(Table[Verdict]):
    name, record = "verdicts", Verdict

    def give(
        self,
        task_id: int,
        tree: str,
        result: str,
        log: str | None,
        target_tip: str | None = None,
        settings: str | None = None,
    ) -> None:
        when = {"at": time.time(), "target_tip": target_tip, "settings": settings}
        self.insert(task_id=task_id, tree=tree, result=result, log=log, **when)

    def newest_here(self) -> list[Verdict]:
        """The newest verdict of each task that has a worktree on this machine."""
        live = f"SELECT id FROM tasks WHERE worktree IS NOT NULL AND {self._db.here}"
        newest = f"SELECT max(id) FROM verdicts WHERE task_id IN ({live}) GROUP BY task_id"
        return self._select(f"id IN ({newest})")

    def forget(self, task_id: int) -> None:
        self._db.query("DELETE FROM verdicts WHERE task_id = ?", (task_id,))

    def remember_pass(self, tree: str, command: str, *, flaky: bool) -> None:
        self._db.query(
            "INSERT INTO passes VALUES (?, ?, ?, ?)"
            " ON CONFLICT (tree, command) DO UPDATE SET flaky = excluded.flaky, at = excluded.at",
            (tree, _digest(command), flaky, time.time()),
        )

    def forget_pass(self, tree: str, command: str) -> None:
        self._db.query(
            "DELETE FROM passes WHERE tree = ? AND command = ?", (tree, _digest(command))
        )

    def was_flaky(self, tree: str, command: str) -> bool | None:
        """Whether the tree's recorded pass needed a retry, or None if no pass is recorded."""
        where = "tree = ? AND command = ?"
        rows = self._db.query(f"SELECT flaky FROM passes WHERE {where}", (tree, _digest(command)))
        return bool(rows[0][0]) if rows else None

    def forget_passes_before(self, moment: float) -> None:
        self._db.query("DELETE FROM passes WHERE at < ?", (moment,))


class PredictedConflicts(Table[PredictedConflict]):
    name, record = "clashes", PredictedConflict

    def all(self) -> list[PredictedConflict]:
        return self._select("true ORDER BY task_id, other_id NULLS FIRST")

    def replace(self, clashes: Sequence[PredictedConflict]) -> None:
        with self._db.transaction():
            self._db.query("DELETE FROM clashes")
            for clash in clashes:
                self.insert(**clash._asdict())


def _digest(command: str) -> str:
    """Hash a command, which can be longer than PostgreSQL allows a key to be."""
    from hashlib import sha256

    return sha256(command.encode()).hexdigest()
