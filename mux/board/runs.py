"""Runs and their turns."""

import time

from mux.board.table import Table
from mux.model import Outcome, Run, Status, Turn

COUNT_EVERY = 30.0
"""The supervisor counts time this often, so a far longer gap means that the machine was off."""
_LONGEST_GAP = 4 * COUNT_EVERY
_GAP = f"max(0, min(? - coalesce(counted_at, started_at), {_LONGEST_GAP}))"


class Runs(Table[Run]):
    name, record = "runs", Run

    def update(self, row_id: int, **columns: object) -> None:
        with self._db.transaction():
            if "status" in columns:
                self.count_time(row_id)
                self._db.query(
                    "INSERT INTO run_statuses (run_id, at, status)"
                    " SELECT id, ?, ? FROM runs WHERE id = ? AND status != ?",
                    (time.time(), columns["status"], row_id, columns["status"]),
                )
            super().update(row_id, **columns)
            if columns.keys() & {"used", "context_window"}:
                self._db.query(
                    "INSERT INTO context_readings (run_id, at, used, context_window)"
                    " SELECT id, ?, used, context_window FROM runs"
                    " WHERE id = ? AND used IS NOT NULL",
                    (time.time(), row_id),
                )

    def statuses(self, run_id: int) -> list[tuple[float, Status]]:
        """Each change of status since `starting`, with its time."""
        sql = "SELECT at, status FROM run_statuses WHERE run_id = ? ORDER BY id"
        return [(at, Status(status)) for at, status in self._db.query(sql, (run_id,))]

    def context_readings(self, task_id: int) -> list[tuple[float, int, int | None]]:
        """The time, the tokens in use and the window."""
        rows = self._db.query(
            "SELECT at, used, context_window FROM context_readings"
            " WHERE run_id IN (SELECT id FROM runs WHERE task_id = ?) ORDER BY id",
            (task_id,),
        )
        return [(at, used, window) for at, used, window in rows]

    def alive_since(self, moment: float) -> list[Run]:
        return self._select("ended_at IS NULL OR ended_at > ? ORDER BY id", moment)

    def count_time(self, run_id: int | None = None) -> None:
        """Credit the time since the last count to the status of that run, or of each live one."""
        now = time.time()
        self._db.query(
            "UPDATE runs SET counted_at = ?,"
            f" worked = worked + {_GAP} * (status IN ('working', 'compacting')),"
            f" waited = waited + {_GAP} * (status = 'waiting'),"
            f" idled = idled + {_GAP} * (status = 'idle')"
            " WHERE ended_at IS NULL AND id = coalesce(?, id)",
            (now, now, now, now, run_id),
        )

    def all(self) -> list[Run]:
        return self._select("TRUE ORDER BY id")

    def live(self) -> list[Run]:
        return self._select("ended_at IS NULL")

    def with_remedy(self) -> list[Run]:
        """The runs of started tasks that mux is going to heal by itself."""
        current = "SELECT run_id FROM tasks WHERE id = task_id AND state IN ('doing', 'review')"
        return self._select(f"remedy_at IS NOT NULL AND id = ({current})")

    def need_watching(self) -> bool:
        return self.any_live() or bool(self.with_remedy())

    def limited_agents(self) -> set[str]:
        """Those that have been given up for a rate limit which has not ended."""
        return {run.agent for run in self._select("limited_until > ?", time.time())}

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

    def last_of(self, task_id: int) -> Turn | None:
        return self._first("task_id = ? ORDER BY id DESC", task_id)

    def of_task(self, task_id: int) -> list[Turn]:
        return self._select("task_id = ? ORDER BY id", task_id)
