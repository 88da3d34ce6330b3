"""What several handlers share, such as running a command on each chosen task."""

import threading
from collections.abc import Callable

from mux.commands.context import Context
from mux.model import Task
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import ReviewCursor, UiState
from mux.util.text import listing
from mux.views import diff_reader
from mux.views.overview import TaskRef

Handler = Callable[[BoardScreen, UiState], None]


def for_each(
    doing: str, run: Callable[[Context, int], object], said: str = "", at_once: int = 0
) -> Handler:
    """A handler that runs a command on each chosen task, `at_once` at a time if that is given.

    `said` is the status afterwards, and may name {task}, {result} and {keys[ACTION]}. With several
    tasks, the status counts those done instead.
    """

    def handle(board: BoardScreen, now: UiState) -> None:
        tasks, done = take_tasks(board, now), []
        slots = threading.Semaphore(at_once or len(tasks))

        async def change(task: TaskRef) -> str | None:
            def work(ctx: Context) -> object:
                with slots:
                    return run(ctx, task.id)

            result = await board.change(task.ws, doing, work, task.id)
            done.append(task)
            if len(tasks) == 1:
                return said.format(task=task, result=result, keys=board.keys) or None
            return f"Done {doing} {len(done)} of {len(tasks)} tasks: {listing(sorted(done))}."

        for task in tasks:
            board.spawn(change(task))

    return handle


def take_tasks(board: BoardScreen, now: UiState) -> list[TaskRef]:
    """Return the tasks to act on, and clear the marks and the status line."""
    board.clear_status()
    if now.marked:
        board.unmark()
    return [item.ref for item in now.chosen]


async def refresh_notes(board: BoardScreen, task: TaskRef) -> None:
    if (cursor := board.review.position) and board.review.subject == task:
        shown = cursor.review
        notes = await board.read(task.ws, lambda ctx: diff_reader.notes_on(ctx.ws, shown))
        board.review.annotate(shown, notes)


def ref_of(now: UiState) -> TaskRef:
    assert now.item, "the action's guard rules this out"
    return now.item.ref


def task_of(now: UiState) -> Task:
    assert now.item, "the action's guard rules this out"
    return now.item.card.task


def cursor_of(now: UiState) -> ReviewCursor:
    assert now.cursor, "the action's guard rules this out"
    return now.cursor
