"""Runs and their turns."""

import time

from mux.board.table import Table
from mux.model import Outcome, Run, Turn


class Runs(Table[Run]):
    name, record = "runs", Run

    def live(self) -> list[Run]:
        return self._select("ended_at IS NULL")

    def any_live(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM runs WHERE ended_at IS NULL LIMIT 1"))

    def of_task(self, task_id: int) -> list[Run]:
        return self._select("task_id = ? ORDER BY id", task_id)

    def delete(self, run_id: int) -> None:
        """Forget a run that never came up."""
        self._db.query("DELETE FROM turns WHERE run_id = ?", (run_id,))
        self._db.query("DELETE FROM runs WHERE id = ?", (run_id,))


class Turns(Table[Turn]):
    name, record = "turns", Turn

    def begin(self, run: Run, prompt: str = "") -> Turn:
        return self.insert(
            task_id=run.task_id, run_id=run.id, started_at=time.time(), prompt=prompt
        )

    def end(self, turn_id: int, outcome: Outcome, **columns: object) -> None:
        self.update(turn_id, ended_at=time.time(), outcome=outcome, **columns)

    def of_task(self, task_id: int) -> list[Turn]:
        return self._select("task_id = ? ORDER BY id", task_id)
