"""Adjusts the board's deadlines after the machine has slept or its clock was changed.

A shared board needs none of this: its leases go by the server's clock, which does not sleep.
"""

import time

from mux.db.database import Database
from mux.util import clock

_SUSPECT_JUMP, _SUSPECT_FOR = 7 * 86400, 86400
_OF_OPEN_TASKS = "task_id IN (SELECT id FROM tasks WHERE state IN ('doing', 'review'))"
_DEADLINES = (
    ("tasks", "lease_until", "lease_until IS NOT NULL"),
    ("tasks", "lent_until", "lent_until IS NOT NULL"),
    ("messages", "awaited_until", "open = 1"),
    ("messages", "entered_at", "state = 'sending'"),
    ("runs", "counted_at", "ended_at IS NULL"),
    ("runs", "status_at", "ended_at IS NULL AND status NOT IN ('idle', 'waiting')"),
)
"""Shifted by every clock jump, so that time asleep does not count toward a deadline."""
_TIMESTAMPS = (
    ("runs", "status_at", "ended_at IS NULL AND status IN ('idle', 'waiting')"),
    ("runs", "started_at", _OF_OPEN_TASKS),
    ("runs", "remedy_at", "remedy_at IS NOT NULL"),
    ("runs", "limited_until", "limited_until IS NOT NULL"),
    ("calls", "limited_until", "limited_until IS NOT NULL"),
    ("turns", "started_at", _OF_OPEN_TASKS),
    ("operations", "created_at", _OF_OPEN_TASKS),
    ("landings", "created_at", _OF_OPEN_TASKS),
    ("landings", "returned_at", _OF_OPEN_TASKS),
    ("reviews", "returned_at", _OF_OPEN_TASKS),
)
"""Shifted only when the clock is set back, so that new records still sort after old ones."""
_ORDER_TIME_KEYS = ("since", "given", "starved_since")


class Timers:
    def __init__(self, db: Database) -> None:
        self._db = db

    def catch_up(self) -> None:
        """Adjust for any clock jump. Call this before comparing a deadline with the time."""
        if not self._db.machine and self._jump() != 0:
            self.record_clock()

    def record_clock(self) -> None:
        """Record the clock. Call this after setting a long deadline, to cap what a reboot adds."""
        if self._db.machine:
            return
        with self._db.transaction():
            if jump := self._jump():
                self._shift(jump)
            self._db.query("UPDATE clock SET wall = ?, awake = ?", clock.reading())

    def date_is_suspect(self) -> bool:
        """Whether the date has just moved so far ahead that it may be wrong."""
        if self._db.machine:
            return time.time() - self._db.now() > _SUSPECT_FOR
        self.catch_up()
        return bool(self._db.query("SELECT 1 FROM clock WHERE doubted_until > ?", (time.time(),)))

    def _jump(self) -> float | None:
        rows = self._db.query("SELECT wall, awake FROM clock WHERE wall IS NOT NULL")
        return clock.jump_since(tuple(rows[0])) if rows else None

    def _shift(self, jump: float) -> None:
        query = self._db.query
        for table, column, where in _DEADLINES + _TIMESTAMPS * (jump < 0):
            query(f"UPDATE {table} SET {column} = {column} + ? WHERE {where}", (jump,))
        for path in (f"$.{name}" for name in _ORDER_TIME_KEYS if jump < 0):
            query(
                "UPDATE orders SET value = json_set(value, ?, json_extract(value, ?) + ?)"
                " WHERE json_extract(value, ?) IS NOT NULL",
                (path, path, jump, path),
            )
        if abs(jump) > _SUSPECT_JUMP:
            until = time.time() + _SUSPECT_FOR if jump > 0 else None
            query("UPDATE clock SET doubted_until = ?", (until,))
