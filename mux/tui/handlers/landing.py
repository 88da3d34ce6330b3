"""Checking, discarding and undoing, and waiting for the merge queue."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from textual.content import Content

import mux.commands.discard
from mux.commands.context import Context
from mux.commands.merge import Merge, enqueue
from mux.errors import MuxError
from mux.model import Action, Landing
from mux.tui.handlers.base import for_each, refresh_notes
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState, View
from mux.util.text import age, listing, one_line, plain
from mux.views import overview
from mux.views.overview import TaskRef


def check(board: BoardScreen, tasks: Sequence[TaskRef]) -> None:
    board.spawn(run_in_queue(board, {each: Merge(task_id=each.id, lands=False) for each in tasks}))


def _discard(ctx: Context, task_id: int) -> str:
    done = mux.commands.discard.discard(ctx, task_id)
    return f": {done.saved}" if done else ""


discard = for_each(
    "discarding", _discard, "Task {task} is discarded{result}. {keys[undo]} brings it back."
)


def undo(board: BoardScreen, now: UiState) -> None:
    from mux.commands.undo import undo

    assert now.undo, "the action's guard rules this out"
    task, operation = now.undo

    async def take_back() -> str:
        undone = await board.change(task.ws, "undoing", lambda c: undo(c, operation.id), task.id)
        if undone.action is Action.IMPORT:
            return f"Undid the import: {undone.result}."
        await refresh_notes(board, task)
        if undone.action is Action.DROP:
            return f"{undone.result}."
        return f"Undid the {undone.action} of task {task}: {undone.result}."

    def go_ahead() -> None:
        board.spawn(take_back())
        board.select(task)

    board.clear_status()
    # After a newer operation, the status line may still promise that `u` undoes that one.
    is_last = now.undo == board.reading.default_undo()
    if operation.action is Action.IMPORT:
        question = (
            f"Take back the import of {operation.subject}{f' in {task.ws.name}' * now.is_all}?"
        )
        board.confirm("Undo", Content(question), "undo it", go_ahead)
        return
    if now.view is View.HISTORY or (is_last and now.item and now.item.ref == task):
        go_ahead()
        return
    item = board.reading.items.get(task)
    title = f", “{one_line(item.card.task.title)}”," if item else ""
    ago = age(time.time() - operation.created_at)
    question = f"Take back the {operation.action} of task {task}{title} {ago} ago?\n\n"
    question += plain(operation.undo_effect)
    if item and item.card.task.race and operation.action is Action.DISCARD:
        question += " If a pick discarded it, the whole race comes back."
    board.confirm("Undo", Content(question), "undo it", go_ahead)


async def run_in_queue(
    board: BoardScreen,
    merges: Mapping[TaskRef, Merge],
    last: Callable[[Mapping[TaskRef, Landing]], None] = lambda _: None,
) -> str | None:
    """Queue merges or checks and wait. The supervisors run them, so they outlive the board.

    `last` gets the landings once all have ended.
    """
    lands = any(each.lands for each in merges.values())
    ended: dict[TaskRef, Landing] = {}
    failures: list[MuxError] = []

    async def run_those_beside(one: TaskRef) -> None:
        ws, own = one.ws, {task.id: each for task, each in merges.items() if task.ws is one.ws}
        try:
            work = partial(enqueue, merges=[*own.values()])
            queued = await board.change(ws, "merging" if lands else "checking", work, *own)
        except MuxError as problem:
            if len(own) == len(merges):
                raise
            failures.append(problem)
            return
        rows = [row for row in queued.values() if isinstance(row, Landing)]
        for row in rows:
            await board.until(lambda item: not (item and item.landing), one.beside(row.task_id))
        rows, failed = await board.read(ws, lambda ctx: overview.outcomes_of(ctx.ws, rows))
        ended.update({one.beside(row.task_id): row for row in rows})
        for failure in [*(row for row in queued.values() if isinstance(row, MuxError)), *failed]:
            failure.origin = ws
            failures.append(failure)

    await asyncio.gather(*map(run_those_beside, {task.ws: task for task in merges}.values()))
    passed = {task: row for task, row in ended.items() if not row.has_failed}
    if len(merges) > 1:
        verb = "merged" if lands else "passed the check"
        verb = "published" if any(row.publishes for row in ended.values()) else verb
        ids = listing(sorted(passed))
        board.show_status(f"{len(passed)} of {len(merges)} tasks {verb}{ids and ': '}{ids}.")
    last(ended)
    if failures:
        raise failures[0]
    if len(merges) > 1 or not passed:
        return None
    ((task, row),) = passed.items()
    undo = f" {board.keys['undo']} takes it back." if row.landed_as else ""
    note = f" Note: {row.hint}" if row.hint else ""
    return f"Task {task} {row.result}.{undo}{note}"
