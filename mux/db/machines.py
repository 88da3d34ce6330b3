"""The machines of a shared board, each with a lease that it keeps renewing."""

import json
from collections.abc import Callable

from mux.db.database import Database
from mux.db.leases import LEASE_EXPIRED, LOST
from mux.db.postgres import WRITES, Postgres
from mux.db.table import Table
from mux.errors import BadInput
from mux.model.machines import Machine, MachineFacts

_OWNED_TASKS = "FROM tasks WHERE machine = machines.name AND worktree IS NOT NULL"
_RUNS = f"SELECT count(*) FROM runs WHERE ended_at IS NULL AND id IN (SELECT run_id {_OWNED_TASKS})"
_COLUMNS = f"""*, {LEASE_EXPIRED} AS is_lost, steady_since + lease / 2 < heard_at AS is_steady,
    (SELECT count(*) {_OWNED_TASKS}) AS tasks, ({_RUNS}) AS running,
    ({_RUNS} AND status NOT IN ('idle', 'waiting')) AS busy"""


class Machines(Table[Machine]):
    name, record = "machines", Machine

    def __init__(self, db: Database) -> None:
        assert isinstance(db, Postgres)
        self._db: Postgres = db

    def all(self) -> list[Machine]:
        return self._records(f"SELECT {_COLUMNS} FROM machines ORDER BY name", ())

    def named(self, name: str | None) -> Machine | None:
        found = self._records(f"SELECT {_COLUMNS} FROM machines WHERE name = ?", (name,))
        return next(iter(found), None)

    def is_lost(self, name: str | None) -> bool:
        """Whether its lease has expired. A write transaction blocks renewal until it ends."""
        lock = "FOR SHARE" * self._db.is_writing
        sql = f"SELECT {LEASE_EXPIRED} FROM machines WHERE name = ? {lock}"
        return all(row[0] for row in self._db.quietly(sql, (name,)))

    def renew(
        self, host: str, root: str, lease: float, slots: int | None, facts: MachineFacts
    ) -> None:
        """Renew this machine's lease. Raises if another clone is active under the same name."""
        if not self._db.quietly(
            "INSERT INTO machines AS was VALUES (?, ?, ?, ?, mux_now(), mux_now(), ?, 0, ?)"
            " ON CONFLICT (name) DO UPDATE SET host = excluded.host, root = excluded.root,"
            " lease = excluded.lease, heard_at = excluded.heard_at, slots = excluded.slots,"
            " facts = excluded.facts, steady_since = CASE WHEN"
            " was.heard_at + was.lease / 2 < mux_now() THEN mux_now() ELSE was.steady_since END"
            " WHERE (was.host, was.root) = (excluded.host, excluded.root)"
            " OR was.heard_at + was.lease < mux_now() RETURNING name",
            (self._db.machine, host, root, lease, slots, json.dumps(vars(facts))),
        ):
            raise BadInput(
                f"another clone is at work as the machine {self._db.machine}",
                "If this is a copy of it, make a fresh clone. If it has moved, wait for its lease.",
            )

    def leave(self) -> None:
        """End this machine's lease now, unless it has an open operation."""
        busy = "SELECT 1 FROM operations WHERE state = 'open' AND machine = name"
        sql = f"UPDATE machines SET lease = 0, slots = NULL WHERE name = ? AND NOT EXISTS ({busy})"
        self._db.query(sql, (self._db.machine,))

    def drain(self, name: str, draining: bool = True) -> None:
        self._db.query("UPDATE machines SET draining = ? WHERE name = ?", (draining, name))

    def is_draining(self) -> bool:
        sql = "SELECT 1 FROM machines WHERE name = ? AND draining = 1"
        return bool(self._db.query(sql, (self._db.machine,)))

    def stranded(self) -> list[int]:
        """The started tasks of lost machines, without their subtasks."""
        lost = f"{LOST} AND name != ?"
        where = f"machine IN ({lost}) AND state IN ('todo', 'doing', 'review') AND parent IS NULL"
        sql = f"SELECT id FROM tasks WHERE {where} ORDER BY priority DESC, id"
        return [row[0] for row in self._db.query(sql, (self._db.machine,))]

    def identity(self, roots: str) -> tuple[str, str]:
        """The board's unique id, and the root commits of its repository.

        The first caller that passes `roots` stores them.
        """
        ((board_id, known),) = self._db.query("SELECT id, roots FROM identity")
        if roots and not known:
            sql = "UPDATE identity SET roots = coalesce(nullif(roots, ''), ?) RETURNING roots"
            ((known,),) = self._db.quietly(sql, (roots,))
        return board_id, known

    def hear(self, written: Callable[[], None], asked: Callable[[], None]) -> Callable[[], None]:
        """Call back on others' writes and on calls for this machine. Returns a stop function."""

        def tell(channel: str, machine: str) -> None:
            if channel != WRITES:
                asked()
            elif machine != self._db.machine:
                written()

        return self._db.hear([WRITES, str(self._db.machine)], tell)
