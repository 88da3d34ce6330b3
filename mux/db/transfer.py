"""Copies a board's file into an empty database."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from mux.db.database import Database, placeholders
from mux.db.migrations import MIGRATIONS
from mux.errors import BadInput, Busy

_SKIPPED_TABLES = ("clock", "machines", "errands")
_BATCH_ROWS = 200


@contextmanager
def transfer_board(source: Database, target: Database) -> Iterator[None]:
    """Copy the board and run the block. The source then refuses changes, which would be lost."""
    with source.transaction():
        if source.query("SELECT 1 FROM operations WHERE state = 'open'"):
            raise Busy("a start, merge or discard is under way", "Try again when it is through.")
        _copy(source, target)
        yield
        refusal = "SELECT RAISE(ABORT, 'it has moved to a server; start this program again')"
        source.query(f"CREATE TRIGGER moved BEFORE INSERT ON events BEGIN {refusal}; END")


def _copy(source: Database, target: Database) -> None:
    """Copy all tables atomically. Tasks that have run are assigned to the target's machine."""
    made = re.findall(r"CREATE (?:VIRTUAL )?TABLE (\w+)", "".join(MIGRATIONS.values()))
    tables = [name for name in dict.fromkeys(["plans", *made]) if name not in _SKIPPED_TABLES]
    with target.transaction():
        if any(target.query(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
            raise BadInput(f"the board {target.name} is in use", "Name an empty database.")
        for table in tables:
            _copy_table(source, target, table)
        for table, highest in source.query("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            target.skip_ids(table, highest)  # The ids of removed rows are not given out again.
        me = (target.machine,)
        target.query("UPDATE tasks SET machine = ? WHERE run_id IS NOT NULL", me)
        target.query("UPDATE operations SET machine = ?", me)
        target.query("UPDATE orders SET name = name || '@' || ?", me)


def _copy_table(source: Database, target: Database, table: str) -> None:
    columns = "rowid, *" if table in ("votes", "text_index") else "*"
    ids = iter([row[0] for row in source.query(f"SELECT rowid FROM {table} ORDER BY rowid")])
    while some := list(islice(ids, _BATCH_ROWS)):
        chosen = f"SELECT {columns} FROM {table} WHERE rowid BETWEEN ? AND ? ORDER BY rowid"
        rows = source.query(chosen, (some[0], some[-1]))
        names = rows[0].keys()
        places = ", ".join([f"({placeholders(names)})"] * len(rows))
        sql = f"INSERT INTO {table} ({', '.join(names)}) VALUES {places}"
        target.query(sql, [value for row in rows for value in row])
        if names[0] == "id" or table == "votes":
            target.skip_ids(table, some[-1])
