"""Comparing the tasks of a race, and picking one."""

from functools import partial

from textual.content import Content

from mux.commands import race, review
from mux.commands.context import Context
from mux.model import Card
from mux.tui.handlers import landing
from mux.tui.handlers.base import ref_of
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState, View
from mux.util.text import listing
from mux.views import comparison, merge_preview
from mux.views.overview import TaskRef


def compare(board: BoardScreen, now: UiState) -> None:
    from mux.tui.dialogs.race import RaceDialog

    task, ws = ref_of(now), now.ws

    def read(ctx: Context) -> list[comparison.ComparedTask]:
        return comparison.compare(ctx.ws, race.measure(ctx, [task.id]))

    def ask_reviewers(task_ids: list[int]) -> None:
        for each in task_ids:
            board.spawn(board.change(ws, "reviewing", partial(review.request, task_id=each), each))

    def run_check(task_ids: list[int]) -> None:
        landing.check(board, [*map(task.beside, task_ids)])

    async def show() -> None:
        entrants, config = await board.read(ws, read), ws.settings()
        check = run_check if config.check else None
        ask = ask_reviewers if config.review.voters else None
        dialog = RaceDialog(Context(ws), entrants, task.id, check, ask)
        board.open(dialog, lambda decision: _decided(board, task, *decision))

    board.clear_status()
    board.spawn_and_hold(show())


def _decided(board: BoardScreen, racer: TaskRef, card: Card, picks: bool) -> None:
    board.select(task := racer.beside(card.task.id))
    if picks and card.merge_blockers:
        question = f"Pick task {task} and discard the others? Its merge stays blocked."
        text = "\n".join([*map(merge_preview.describe, card.merge_blockers), "", question])
        board.confirm(
            "Pick", Content(text), "pick anyway", lambda: board.spawn(_pick(board, task, card))
        )
    elif picks:
        board.spawn(_pick(board, task, card))
    elif board.item(task):
        board.show(View.REVIEW)


async def _pick(board: BoardScreen, task: TaskRef, shown: Card) -> str:
    task_id, tree = shown.task.id, shown.task.tree or ""
    try:
        discards = await board.change(
            task.ws, "picking", lambda c: race.pick(c, task_id, tree), task_id
        )
    except merge_preview.WorkChanged as changed:
        changed.hint = f"{board.keys['compare']} compares the race again."
        raise
    gone = listing([task.beside(operation.task_id) for operation in discards])
    undo = f"; discarded {gone}. {board.keys['undo']} takes that back" if discards else ""
    return f"Picked task {task}{undo}."
