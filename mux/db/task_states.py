"""The SQL that writes a task's state. Only `mux.tasks.transitions` may import it."""

import time
from collections.abc import Collection, Sequence

from mux.db import Board
from mux.db.database import placeholders
from mux.db.tasks import READY
from mux.model import State, Task


def move(board: Board, task_id: int, sources: Collection[State], target: State) -> Task | None:
    """Put the task in `target`. None if it is in none of `sources`."""
    return _write(board, "?", [task_id], sources, target)


def move_next_ready(
    board: Board, task_id: int | None, sources: Collection[State], target: State, *, outside: bool
) -> Task | None:
    """Like `move`, for that card or else the most urgent, provided that it can be worked on."""
    ready = READY if outside else board.tasks.startable_here  # An outside worker gets no worktree.
    # A subtask starts from its parent's worktree, so it can only be claimed by id.
    which, values = ("parent IS NULL", []) if task_id is None else ("id = ?", [task_id])
    chosen = (
        f"(SELECT id FROM tasks WHERE state IN ({placeholders(sources)}) AND {which} AND {ready}"
        f" ORDER BY priority DESC, id LIMIT 1 {board._db.unless_locked})"
    )
    return _write(board, chosen, [*sources, *values], sources, target)


def _write(
    board: Board, which: str, values: Sequence[object], sources: Collection[State], target: State
) -> Task | None:
    changes = "state = ?, state_at = ?, report = NULL"
    if target not in (State.REVIEW, State.DONE):
        changes += ", result = NULL"
    if target is not State.DOING:
        changes += ", lease_until = NULL"  # Or its expiry would move the card to `todo`.
    moved = board.tasks._records(
        f"UPDATE tasks SET {changes} WHERE id = {which} AND state IN ({placeholders(sources)})"
        " RETURNING *",
        [target, time.time(), *values, *sources],
    )
    return moved[0] if moved else None
