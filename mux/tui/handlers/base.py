"""What several handlers share, such as running a command on each chosen task."""

import threading
from collections.abc import Callable

from mux.commands.context import Context
from mux.model import Task
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import ReviewCursor, UiState
from mux.util.text import listing
from mux.views import diff_reader

Handler = Callable[[BoardScreen, UiState], None]


def for_each(
    doing: str, run: Callable[[Context, int], object], said: str = "", at_once: int = 0
) -> Handler:
    """A handler that runs a command on each chosen task, `at_once` at a time if that is given.

    `said` is the status afterwards, and may name {task}, {result} and {keys[ACTION]}. With several
    tasks, the status counts those done instead.
    """

    def handle(board: BoardScreen, now: UiState) -> None:
        task_ids, done = take_ids(board, now), []
        slots = threading.Semaphore(at_once or len(task_ids))

        async def change(task_id: int) -> str | None:
            def work(ctx: Context) -> object:
                with slots:
                    return run(ctx, task_id)

            result = await board.change(doing, work, task_id)
            done.append(task_id)
            if len(task_ids) == 1:
                return said.format(task=task_id, result=result, keys=board.keys) or None
            return f"Done {doing} {len(done)} of {len(task_ids)} tasks: {listing(sorted(done))}."

        for task_id in task_ids:
            board.spawn(change(task_id))

    return handle


def take_ids(board: BoardScreen, now: UiState) -> list[int]:
    """Return the ids of the tasks to act on, and clear the marks and the status line."""
    board.clear_status()
    if now.marked:
        board.unmark()
    return [item.id for item in now.chosen]


async def refresh_notes(board: BoardScreen, task_id: int) -> None:
    if (cursor := board.review.position) and (shown := cursor.review).task_id == task_id:
        board.review.annotate(
            shown, await board.read(lambda ctx: diff_reader.notes_on(ctx.ws, shown))
        )


def task_of(now: UiState) -> Task:
    assert now.item, "the action's guard rules this out"
    return now.item.card.task


def cursor_of(now: UiState) -> ReviewCursor:
    assert now.cursor, "the action's guard rules this out"
    return now.cursor
