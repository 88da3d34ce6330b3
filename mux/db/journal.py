"""The tables of events, operations, landings and standing orders."""

import json
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar, cast

from mux.db.database import NO_LIMIT, Database, placeholders
from mux.db.imports import IS_UNSTARTED
from mux.db.table import Table, record_from
from mux.model import (
    SUPERVISOR,
    Actor,
    Event,
    Landing,
    LandingEvent,
    LockedTask,
    OperationState,
    RunOrder,
    Task,
    TryOrder,
)
from mux.model.journal import QUIET_KINDS, WARNING
from mux.model.states import LANDING_TRANSITIONS
from mux.util.text import one_line

if TYPE_CHECKING:
    from mux.model.operations import Merge, Op, Operation

Order = TypeVar("Order", RunOrder, TryOrder)
_ORDER_NAMES = {RunOrder: "run", TryOrder: "try"}


class Events(Table[Event]):
    name, record = "events", Event

    def add(
        self, task_id: int | None, actor: Actor, kind: str, text: str, *, is_holdup: bool = False
    ) -> None:
        """Log an event. Call this in the transaction of the change that it describes."""
        sql = "INSERT INTO events (task_id, at, actor, kind, text) VALUES (?, ?, ?, ?, ?)"
        values = (task_id, time.time(), actor.name, kind, one_line(text, 1000))
        with self._db.transaction():
            self._db.query(sql, values)
            if is_holdup:
                self._db.query("INSERT INTO holdups SELECT max(id) FROM events")

    def warn(self, task_id: int | None, text: str) -> None:
        """Log a warning of mux's own, which commands print and screens show."""
        self.add(task_id, SUPERVISOR, WARNING, text)

    def _select(self, where: str, *values: object) -> list[Event]:
        is_holdup = "EXISTS (SELECT 1 FROM holdups WHERE event_id = events.id) AS is_holdup"
        return self._records(f"SELECT *, {is_holdup} FROM events WHERE {where}", values)

    def cursor(self) -> int:
        """A value that changes whenever the board does."""
        return int(self._db.query("SELECT coalesce(max(id), 0) FROM events")[0][0])

    def page(self, cursor: int, size: int) -> list[Event]:
        """The first events after a cursor."""
        return self._select("id > ? ORDER BY id LIMIT ?", cursor, size)

    def any_notable_after(self, cursor: int, quiet: Sequence[str] = QUIET_KINDS) -> bool:
        """Whether any event after the cursor is of a kind that is not `quiet`."""
        where = " AND ".join(["id > ?", *["kind != ?"] * len(quiet)])
        return self._first(where, cursor, *quiet) is not None

    def last_of(self, kind: str, among: int) -> Event | None:
        """The newest event of that kind among the last `among` events."""
        return self._first("id > ? AND kind = ? ORDER BY id DESC", self.cursor() - among, kind)

    def last_at(self, task_id: int, kind: str) -> float:
        """The time of the task's last event of that kind, or 0."""
        last = self._first("task_id = ? AND kind = ? ORDER BY id DESC", task_id, kind)
        return last.at if last else 0

    def since(
        self,
        cursor: int = 0,
        task_id: int | None = None,
        limit: int | None = None,
        without: Sequence[str] = (),
    ) -> list[Event]:
        """The events after a cursor, oldest first; with `limit`, the newest of them."""
        where = ["id > ?", *["kind != ?"] * len(without), *(["task_id = ?"] if task_id else [])]
        values = [cursor, *without, *([task_id] if task_id else []), limit or NO_LIMIT]
        return self._select(f"{' AND '.join(where)} ORDER BY id DESC LIMIT ?", *values)[::-1]


def _payload(operation: "Operation") -> dict[str, object]:
    """The fields that have no column of their own."""
    columns = ("id", "task_id", "actor", "state", "created_at", "machine")
    return {name: value for name, value in vars(operation).items() if name not in columns}


class Operations(Table["Operation"]):
    name = "operations"
    # `|| ''` stops SQLite from using the index on state, which would make it sort every row.
    _UNDOABLE = "state || '' = 'done' AND action IN ('merge', 'discard', 'rewind')"

    def begin(self, task: LockedTask, actor: Actor, operation: "Op") -> "Op":
        """Add an open operation, and return it with its id."""
        return self._add(task.id, actor, OperationState.OPEN, self._db.machine, operation)

    def add_done(self, task_id: int, actor: Actor, operation: "Op") -> "Op":
        """Add an operation that is complete. Call this in the transaction that carries it out."""
        return self._add(task_id, actor, OperationState.DONE, self._db.machine, operation)

    def defer_to(self, machine: str, task_id: int, operation: "Operation") -> None:
        """Add an operation for that machine to carry out later."""
        self._add(task_id, SUPERVISOR, OperationState.OWED, machine, operation)

    def _add(
        self, task_id: int, actor: Actor, state: OperationState, machine: str | None, new: "Op"
    ) -> "Op":
        whose = {"task_id": task_id, "actor": actor.name, "machine": machine, "state": state}
        what = {"kind": new.kind, "action": new.action, "payload": _payload(new)}
        return cast("Op", self.insert(created_at=time.time(), **whose, **what))

    def save(self, *operations: "Operation") -> None:
        """Store changed fields, other than the columns. Call this before acting on them."""
        with self._db.transaction():
            for operation in operations:
                self.update(operation.id, payload=_payload(operation))

    def get_as(self, kind: type["Op"], operation_id: int) -> "Op":
        operation = self.get(operation_id)
        assert isinstance(operation, kind)
        return operation

    def of_kind(self, kind: type["Op"], task_id: int) -> list["Op"]:
        """The task's operations of that class or a subclass, oldest first."""
        from mux.model.operations import KINDS

        names = [name for name, record in KINDS.items() if issubclass(record, kind)]
        where = f"task_id = ? AND kind IN ({placeholders(names)}) ORDER BY id"
        return cast("list[Op]", self._select(where, task_id, *names))

    def merges_in_place(self) -> list["Merge"]:
        """The merges that closed a task in an adopted worktree, oldest first."""
        where = "kind = 'merge' AND (payload LIKE ? OR payload LIKE ?) ORDER BY id"
        return cast("list[Merge]", self._select(where, '%"in_place": true%', '%"moved_from": "%'))

    def _records(self, sql: str, values: Sequence[object]) -> list["Operation"]:
        rows = [dict(zip(row.keys(), row, strict=True)) for row in self._db.query(sql, values)]
        if not rows:  # Every command asks for the open ones, and most need not load the records.
            return []
        from mux.model.operations import KINDS

        try:
            return [record_from(KINDS[r["kind"]], json.loads(r["payload"]) | r) for r in rows]
        except (KeyError, TypeError, ValueError) as error:
            raise self._db.damaged(f"an operation cannot be read: {error}") from error

    def open(self) -> list["Operation"]:
        return self._select(f"state = 'open' AND {self._db.here} ORDER BY id")

    def owed(self) -> list["Operation"]:
        """The operations left for this machine after tasks moved between machines."""
        return self._select(f"state = 'owed' AND {self._db.here} ORDER BY id")

    def open_on(self, task_id: int) -> "Operation | None":
        return self._first("state = 'open' AND task_id = ?", task_id)

    def since(self, moment: float) -> list["Operation"]:
        return self._select("created_at >= ? ORDER BY id", moment)

    def latest(self, limit: int) -> list["Operation"]:
        """All but starts and adoptions, newest first."""
        return self._select("action NOT IN ('start', 'adopt') ORDER BY id DESC LIMIT ?", limit)

    def undoable(self, task_id: int | None = None, limit: int = NO_LIMIT) -> list["Operation"]:
        """Merges, discards and rewinds that can still be undone, newest first."""
        whose, values = ("", ()) if task_id is None else ("AND task_id = ?", (task_id,))
        return self._select(f"{self._UNDOABLE} {whose} ORDER BY id DESC LIMIT ?", *values, limit)

    def all_undoable(self, limit: int = NO_LIMIT, *, or_started: bool = False) -> list["Operation"]:
        """All that an undo can take back, newest first. A drop needs its task's worktree.

        With `or_started`, also the imports that it cannot, because a card has started.
        """
        live = "task_id IN (SELECT id FROM tasks WHERE worktree IS NOT NULL)"
        imported = f"action = 'import' AND {'TRUE' if or_started else IS_UNSTARTED}"
        others = f"state || '' = 'done' AND (action = 'drop' AND {live} OR {imported})"
        return self._select(f"({self._UNDOABLE}) OR ({others}) ORDER BY id DESC LIMIT ?", limit)

    def merge_undone_at(self, task_ids: Sequence[int]) -> dict[int, float]:
        """By task, when a merge of it was last undone."""
        rows = self._db.query(
            "SELECT task_id, max(created_at) FROM operations WHERE state || '' = 'done'"
            " AND kind IN ('merge_undo', 'parent_merge_undo')"
            f" AND task_id IN ({placeholders(task_ids)}) GROUP BY task_id",
            task_ids,
        )
        return {row[0]: row[1] for row in rows}

    def finished_before(self, moment: float) -> list["Operation"]:
        """Operations from before that moment that still hold refs or trash."""
        actions = "'merge', 'discard', 'sync', 'rewind', 'drop', 'rescue', 'import'"
        kept = f"state IN ('done', 'undone') AND action IN ({actions}) AND {self._db.here}"
        return self._select(f"{kept} AND created_at < ? ORDER BY id", moment)


class Landings(Table[Landing]):
    name, record = "landings", Landing
    has_transitions = True

    def apply(self, row_id: int, event: LandingEvent, **columns: object) -> bool:
        """Change the row's state and these columns. False if its state rules out the event."""
        transition = LANDING_TRANSITIONS[event]
        where = f"id = ? AND state IN ({placeholders(transition.sources)})"
        columns["state"] = transition.targets[0]
        return self._update(columns, where, row_id, *transition.sources)

    def land(self, row_id: int, result: str, commit: str | None = None) -> None:
        self.apply(row_id, LandingEvent.LAND, exit_code=0, result=result, landed_as=commit)

    def cancel(self, row_id: int, result: str, hint: str = "") -> None:
        self.apply(row_id, LandingEvent.CANCEL, exit_code=1, result=result, hint=hint)

    def queued(self, *, anywhere: bool = False) -> list[Landing]:
        whose = "TRUE" if anywhere else self._db.task_is_here
        return sorted(self._select(f"state = 'queued' AND {whose}"), key=lambda row: row.id)

    def queued_for(self, task_id: int) -> Landing | None:
        return self._first("state = 'queued' AND task_id = ?", task_id)

    def returned(self) -> list[Landing]:
        """The failed landings that were sent back to their agents to fix."""
        return self._select(f"state = 'sent back' AND {self._db.task_is_here}")

    def stop_requeueing(self, task_id: int) -> None:
        """Stop the task from re-entering the merge queue automatically."""
        for row in self._select("state = 'sent back' AND task_id = ?", task_id):
            self.apply(row.id, LandingEvent.STOP_WAITING, returned_at=None)

    def any_landed_after(self, landing: Landing) -> bool:
        where = "id > ? AND target = ? AND landed_as IS NOT NULL"
        return self._first(where, landing.id, landing.target) is not None

    def commits_on(self, base: str, *, since: float) -> list[str]:
        """What has landed on a base, or on the local branch of that name, since that moment."""
        where = "landed_as IS NOT NULL AND target IN (?, ?) AND created_at >= ?"
        names = (base, base.partition("/")[2])
        rows = self._db.query(f"SELECT landed_as FROM landings WHERE {where}", (*names, since))
        return [row[0] for row in rows]

    def landed_as(self, commits: Sequence[str]) -> list[Landing]:
        """The rows that made one of these commits."""
        parts = (commits[start : start + 1000] for start in range(0, len(commits), 1000))
        found = (self._select(f"landed_as IN ({placeholders(part)})", *part) for part in parts)
        return [row for rows in found for row in rows]

    def last_landed(self, task_id: int | None = None) -> Landing | None:
        whose, values = ("", ()) if task_id is None else ("AND task_id = ?", (task_id,))
        return self._first(f"landed_as IS NOT NULL {whose} ORDER BY id DESC", *values)

    def last_before(self, landing: Landing) -> Landing | None:
        return self._first("task_id = ? AND id < ? ORDER BY id DESC", landing.task_id, landing.id)

    def last_for(self, task_id: int) -> Landing | None:
        return self._first("task_id = ? ORDER BY id DESC", task_id)

    def flagged_for(self, task: Task) -> Landing | None:
        """The failed landing that the task's newest flag is about."""
        landing_id = task.flags[-1].landing if task.flags else None
        return self.get(landing_id) if landing_id else None


def order_key(db: Database, kind: type[RunOrder | TryOrder], machine: str | None = None) -> str:
    name = _ORDER_NAMES[kind]
    return f"{name}@{machine or db.machine}" if db.machine else name


class Orders:
    """What the user has told this machine's supervisor to keep doing."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, kind: type[Order], machine: str | None = None) -> Order | None:
        key = order_key(self._db, kind, machine)
        rows = self._db.query("SELECT value FROM orders WHERE name = ?", (key,))
        return kind(**json.loads(rows[0][0])) if rows else None

    def give(self, order: RunOrder | TryOrder) -> None:
        self._db.query(
            "INSERT INTO orders VALUES (?, ?)"
            " ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            (order_key(self._db, type(order)), json.dumps(order._asdict())),
        )

    def withdraw(self, kind: type[Order]) -> None:
        self._db.query("DELETE FROM orders WHERE name = ?", (order_key(self._db, kind),))
