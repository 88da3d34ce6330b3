"""Reads cards with a fixed number of queries, however many there are."""

from collections.abc import Sequence

from mux.board.database import Database
from mux.board.outbox import PENDING
from mux.board.table import decode
from mux.model import Card, Run, State, Task


def read_cards(db: Database, where: str, values: Sequence[object]) -> list[Card]:
    chosen = f"FROM tasks WHERE {where}"
    with db.transaction(write=False):
        tasks = db.query(f"SELECT * {chosen}", values)
        runs = db.query(f"SELECT * FROM runs WHERE id IN (SELECT run_id {chosen})", values)
        edges = db.query(
            "SELECT task_id, after_id, state FROM dependencies JOIN tasks ON id = after_id"
            f" WHERE task_id IN (SELECT id {chosen}) ORDER BY after_id",
            values,
        )
        queued = db.query(f"SELECT task_id, count(*) FROM messages WHERE {PENDING} GROUP BY 1")
    cards = {row["id"]: Card(decode(db, Task, row), None, {}, 0) for row in tasks}
    for row in runs:
        cards[row["task_id"]].run = decode(db, Run, row)
    for task_id, after_id, state in edges:
        cards[task_id].after[after_id] = State(state)
    for task_id, number in queued:
        if task_id in cards:
            cards[task_id].queued = number
    return [cards[task_id] for task_id in sorted(cards)]
