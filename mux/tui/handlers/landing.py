"""Checking, discarding and undoing, and waiting for the merge queue."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from textual.content import Content

import mux.commands.discard
from mux.commands.context import Context
from mux.commands.merge import Merge, enqueue
from mux.errors import MuxError
from mux.model import Action, Landing
from mux.model.operations import default_undo
from mux.tui.handlers.base import for_each, refresh_notes
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState, View
from mux.util.text import age, listing, one_line, plain
from mux.views import overview


def check(board: BoardScreen, task_ids: Sequence[int]) -> None:
    board.spawn(run_in_queue(board, [Merge(task_id=each, lands=False) for each in task_ids]))


def _discard(ctx: Context, task_id: int) -> str:
    done = mux.commands.discard.discard(ctx, task_id)
    return f": {done.saved}" if done else ""


discard = for_each(
    "discarding", _discard, "Task {task} is discarded{result}. {keys[undo]} brings it back."
)


def undo(board: BoardScreen, now: UiState) -> None:
    from mux.commands.undo import undo

    operation = now.undo
    assert operation, "the action's guard rules this out"
    task_id = operation.task_id

    async def take_back() -> str:
        undone = await board.change("undoing", lambda c: undo(c, operation.id), task_id)
        if undone.action is Action.IMPORT:
            return f"Undid the import: {undone.result}."
        await refresh_notes(board, task_id)
        if undone.action is Action.DROP:
            return f"{undone.result}."
        return f"Undid the {undone.action} of task {task_id}: {undone.result}."

    def go_ahead() -> None:
        board.spawn(take_back())
        board.select(task_id)

    board.clear_status()
    # After a newer operation, the status line may still promise that `u` undoes that one.
    is_last = operation == default_undo(board.reading.undoable)
    if operation.action is Action.IMPORT:
        question = f"Take back the import of {operation.subject}?"
        board.confirm("Undo", Content(question), "undo it", go_ahead)
        return
    if now.view is View.HISTORY or (is_last and now.item and now.item.id == task_id):
        go_ahead()
        return
    item = board.reading.items.get(task_id)
    title = f", “{one_line(item.card.task.title)}”," if item else ""
    ago = age(time.time() - operation.created_at)
    question = f"Take back the {operation.action} of task {task_id}{title} {ago} ago?\n\n"
    question += plain(operation.undo_effect)
    if item and item.card.task.race and operation.action is Action.DISCARD:
        question += " If a pick discarded it, the whole race comes back."
    board.confirm("Undo", Content(question), "undo it", go_ahead)


async def run_in_queue(
    board: BoardScreen,
    merges: Sequence[Merge],
    last: Callable[[Sequence[Landing]], None] = lambda _: None,
) -> str | None:
    """Queue merges or checks and wait. The supervisor runs them, so they outlive the board.

    `last` gets the landings once all have ended.
    """
    task_ids, lands = [each.task_id for each in merges], any(each.lands for each in merges)
    doing = "merging" if lands else "checking"
    queued = await board.change(doing, partial(enqueue, merges=merges), *task_ids)
    rows = [row for row in queued.values() if isinstance(row, Landing)]
    for row in rows:
        await board.until(lambda item: not (item and item.landing), row.task_id)
    ended, failures = await board.read(lambda ctx: overview.outcomes_of(ctx.ws, rows))
    failures[:0] = (row for row in queued.values() if isinstance(row, MuxError))
    passed = [row for row in ended if not row.has_failed]
    if len(merges) > 1:
        verb = "merged" if lands else "passed the check"
        verb = "published" if any(row.publishes for row in ended) else verb
        ids = listing(sorted(row.task_id for row in passed))
        board.show_status(f"{len(passed)} of {len(merges)} tasks {verb}{ids and ': '}{ids}.")
    last(ended)
    if failures:
        raise failures[0]
    if len(merges) > 1 or not passed:
        return None
    undo = f" {board.keys['undo']} takes it back." if passed[0].landed_as else ""
    note = f" Note: {passed[0].hint}" if passed[0].hint else ""
    return f"Task {passed[0].task_id} {passed[0].result}.{undo}{note}"
