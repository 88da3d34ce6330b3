"""What agents have spent, in runs and in headless calls: tokens and cost."""

import time
from datetime import datetime

from mux.db.database import Database
from mux.db.journal import Events
from mux.db.table import Table
from mux.model import SUPERVISOR, Call, Run, Usage, UsageReport

_COLUMNS = "task_id, agent, key, at, input, output, cost, run_id, cost_heard"
_SUMS = "coalesce(sum(input), 0), coalesce(sum(output), 0), sum(cost)"
_ANSWERS_KEPT_FOR = 30 * 86400
_BEFORE_ADOPTION = 0
"""The time of what a conversation had spent before. It is only kept to measure increases from."""


class Spending:
    """The ledger. Rows are increments, so a running total is split across the days it spans."""

    def __init__(self, db: Database, events: Events) -> None:
        self._db, self._events = db, events

    def add(self, run: Run, spent: UsageReport) -> None:
        """Raise the totals under the report's key. A repeated or older total changes nothing."""
        owner = (run.task_id, run.agent, spent.key)
        with self._db.transaction():
            known = self._sum("task_id = ? AND agent = ? AND key = ?", *owner)
            more_cost = self._more_cost(run, spent)
            more = max(0, spent.input - known.input), max(0, spent.output - known.output), more_cost
            is_nothing = more == (0, 0, None)
            if is_nothing and spent.cost != 0:
                return
            is_earlier = self._predates_adoption(run, spent)
            if is_nothing and not is_earlier:
                return
            sql = f"INSERT INTO spending ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            at = _BEFORE_ADOPTION if is_earlier else time.time()
            self._db.query(sql, (*owner, at, *more, run.id, spent.cost))
            if not is_earlier:
                self.charge(run.task_id, Usage(*more))

    def _predates_adoption(self, run: Run, spent: UsageReport) -> bool:
        """True also of the first running total of an adopted conversation, or of a fork of it."""
        sql = "SELECT conversation, created_at FROM tasks WHERE id = ?"
        ((adopted, created_at),) = self._db.query(sql, (run.task_id,))
        if adopted and spent.at is not None and spent.at < created_at:
            return True
        is_total = bool(adopted) and (spent.restarts or adopted == spent.key)
        return is_total and not self._db.query(
            "SELECT 1 FROM spending WHERE task_id = ? AND key = ?", (run.task_id, spent.key)
        )

    def charge(self, task_id: int, more: Usage) -> None:
        """Raise the task's totals. Call this in the transaction that records the spending."""
        (total,) = self._db.query(
            "UPDATE tasks SET input_tokens = input_tokens + ?,"
            " output_tokens = output_tokens + ?, cost = coalesce(cost + ?, cost, ?)"
            " WHERE id = ? RETURNING input_tokens, output_tokens, cost",
            (more.input, more.output, more.cost, more.cost, task_id),
        )
        self._events.add(task_id, SUPERVISOR, "usage", f"spent {Usage(*total)} so far")

    def since(self, moment: float) -> Usage:
        """The total spent since that time, by runs and by headless calls."""
        (calls,) = self._db.query(f"SELECT {_SUMS} FROM calls WHERE at >= ?", (moment,))
        return self._sum("at >= ?", moment) + Usage(*calls)

    def today(self, not_before: float = 0) -> Usage:
        now = datetime.fromtimestamp(time.time())
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        return self.since(max(midnight, not_before))

    def by_task_and_agent(self) -> dict[tuple[int, str], Usage]:
        sql = f"SELECT task_id, agent, {_SUMS} FROM spending WHERE at > ? GROUP BY 1, 2"
        rows = self._db.query(sql, (_BEFORE_ADOPTION,))
        return {(task_id, agent): Usage(*sums) for task_id, agent, *sums in rows}

    def by_period(self, since: float, step: float) -> list[tuple[int, str, Usage]]:
        """Usage per agent in periods of `step` seconds, as (period index, agent, usage)."""
        ledger = "SELECT at, agent, input, output, cost FROM {} WHERE at >= ?"
        rows = self._db.query(
            f"SELECT {self._db.floor.format('(at - ?) / ?')}, agent, {_SUMS}"
            f" FROM ({ledger.format('spending')} UNION ALL {ledger.format('calls')}) AS spent"
            " GROUP BY 1, 2 ORDER BY 1, 2",
            (since, step, since, since),
        )
        return [(number, agent, Usage(*sums)) for number, agent, *sums in rows]

    def _more_cost(self, run: Run, spent: UsageReport) -> float | None:
        """The increase in cost, or None if there is none. 0 when the running total restarted."""
        if spent.cost is None:
            return None
        last = self._db.query(
            "SELECT cost_heard, run_id FROM spending WHERE task_id = ? AND agent = ? AND key = ?"
            " AND cost IS NOT NULL ORDER BY id DESC LIMIT 1",
            (run.task_id, run.agent, spent.key),
        )
        heard, in_run = last[0] if last else (0.0, run.id)
        if spent.cost > heard:
            return float(spent.cost - heard)
        return 0 if spent.restarts and spent.cost < heard and in_run != run.id else None

    def _sum(self, where: str, *values: object) -> Usage:
        return Usage(*self._db.query(f"SELECT {_SUMS} FROM spending WHERE {where}", values)[0])


class Calls(Table[Call]):
    """Headless calls: what each spent, and the answers that are kept as a cache."""

    name, record = "calls", Call

    def __init__(self, db: Database, spending: Spending) -> None:
        super().__init__(db)
        self._spending = spending

    def add(self, *, task_id: int | None, usage: Usage, **columns: object) -> None:
        now = time.time()
        with self._db.transaction():
            self._db.query(
                "UPDATE calls SET key = NULL, answer = '' WHERE key IS NOT NULL AND at < ?",
                (now - _ANSWERS_KEPT_FOR,),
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
