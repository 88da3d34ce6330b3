"""Runs and their turns."""

import time

from mux.db.table import Table
from mux.model import Outcome, Run, Status, Turn

COUNT_EVERY = 30.0
"""Seconds between updates of run times. A far longer gap means that the machine was off."""
_MAX_GAP = 4 * COUNT_EVERY
_SINCE = "coalesce(counted_at, started_at)"
_GAP = (
    f"CASE WHEN NOT ({{}}) OR ? < {_SINCE} THEN 0"
    f" WHEN ? > {_SINCE} + {_MAX_GAP} THEN {_MAX_GAP} ELSE ? - {_SINCE} END"
)
_ASKS = f"""(
    EXISTS (
        SELECT 1 FROM messages WHERE task_id = runs.task_id AND state = 'unread' AND open = 1
        AND (runs.status = 'idle' OR runs.status = 'working' AND awaited_until > {_SINCE}))
    OR status = 'idle' AND EXISTS (
        SELECT 1 FROM tasks WHERE id = runs.task_id
        AND flags != replace(flags, '"kind": "question"', '')))"""
"""SQL condition: the run waits in `mux ask user`, or has ended its turn with a question open."""
_COUNTED = {
    "worked": f"status IN ('working', 'compacting') AND NOT {_ASKS}",
    "waited": f"status = 'waiting' OR {_ASKS}",
    "idled": f"status = 'idle' AND NOT {_ASKS}",
}
_COUNTS = ", ".join(f"{name} = {name} + {_GAP.format(when)}" for name, when in _COUNTED.items())

_PROMPT_KEPT = 4000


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
        """The task's context history, as (time, tokens in use, window size)."""
        rows = self._db.query(
            "SELECT at, used, context_window FROM context_readings"
            " WHERE run_id IN (SELECT id FROM runs WHERE task_id = ?) ORDER BY id",
            (task_id,),
        )
        return [(at, used, window) for at, used, window in rows]

    def alive_since(self, moment: float) -> list[Run]:
        return self._select("ended_at IS NULL OR ended_at > ? ORDER BY id", moment)

    def count_time(self, run_id: int | None = None) -> None:
        """Add the time since the last count to the current status of one run, or all live ones."""
        which, values = ("id = ?", [run_id]) if run_id else (self._db.task_is_here, [])
        self._db.query(
            f"UPDATE runs SET counted_at = ?, {_COUNTS} WHERE ended_at IS NULL AND {which}",
            [*[time.time()] * (1 + _COUNTS.count("?")), *values],
        )

    def live(self, *, anywhere: bool = False) -> list[Run]:
        whose = "TRUE" if anywhere else self._db.task_is_here
        return self._select(f"ended_at IS NULL AND {whose} ORDER BY task_id")

    def awaiting_recovery(self) -> list[Run]:
        """The runs of started tasks that have an automatic recovery scheduled."""
        current = "SELECT run_id FROM tasks WHERE id = task_id AND state IN ('doing', 'review')"
        return self._select(f"remedy_at IS NOT NULL AND id = ({current} AND {self._db.here})")

    def need_watching(self) -> bool:
        live = f"SELECT 1 FROM runs WHERE ended_at IS NULL AND {self._db.task_is_here} LIMIT 1"
        return bool(self._db.query(live) or self.awaiting_recovery())

    def limited_agents(self) -> set[str]:
        """The agents that mux stopped using because of a rate limit that has not ended yet."""
        limited = self._select(f"limited_until > ? AND {self._db.task_is_here}", time.time())
        return {run.agent for run in limited}

    def free_again(self, run: Run) -> str | None:
        """Another agent that the task left for a rate limit, if that has ended on all its runs."""
        where = "task_id = ? AND agent != ? AND limited_until IS NOT NULL ORDER BY id"
        left = [each.agent for each in self._select(where, run.task_id, run.agent)]
        limited = self.limited_agents() if left else set()
        return next((agent for agent in left if agent not in limited), None)

    def conversations(self) -> dict[str, int]:
        """Each conversation that a run has had, with its latest task."""
        rows = self._db.query(
            "SELECT conversation, task_id FROM runs WHERE conversation IS NOT NULL ORDER BY id"
        )
        return {row[0]: row[1] for row in rows}

    def modes_of(self, conversation: str) -> set[str]:
        """The permission modes in which the runs of any task have had this conversation."""
        return {run.mode for run in self._select("conversation = ?", conversation)}

    def any_live_elsewhere(self) -> bool:
        where = f"ended_at IS NULL AND NOT {self._db.task_is_here}"
        return bool(self._db.machine and self._first(where))

    def delete(self, run_id: int) -> None:
        """Delete a run that failed to start, and its turns."""
        self._db.query("DELETE FROM turns WHERE run_id = ?", (run_id,))
        self._db.query("DELETE FROM runs WHERE id = ?", (run_id,))


class Turns(Table[Turn]):
    name, record = "turns", Turn

    def begin(self, run: Run, prompt: str = "") -> Turn:
        return self.insert(
            task_id=run.task_id, run_id=run.id, started_at=time.time(), prompt=prompt[:_PROMPT_KEPT]
        )

    def add_prompt(self, turn_id: int, prompt: str) -> None:
        """Record what the user has added in the middle of the turn."""
        both = f"{self.get(turn_id).prompt}\n{prompt}".strip()
        self.update(turn_id, prompt=both[:_PROMPT_KEPT])

    def end(self, turn_id: int, outcome: Outcome, **columns: object) -> None:
        self.update(turn_id, ended_at=time.time(), outcome=outcome, **columns)

    def any_with_reply(self, task_id: int) -> bool:
        """Whether mux has ever been able to read a reply of the task's agent."""
        where = "task_id = ? AND (last_message != '' OR commit_message != '')"
        return self._first(where, task_id) is not None

    def last_of(self, task_id: int) -> Turn | None:
        return self._first("task_id = ? ORDER BY id DESC", task_id)
