"""Trying a task's work in the user's checkout, and rewinding a worktree to an earlier turn."""

from functools import partial

from textual.content import Content

from mux.commands import turns
from mux.commands.context import Context
from mux.tui.dialogs.basic import Choice, ChoiceDialog
from mux.tui.handlers.base import for_each, ref_of
from mux.tui.render import cards
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState


def toggle(board: BoardScreen, now: UiState) -> None:
    def switch(ctx: Context, task_id: int) -> str:
        if now.item and now.item.card.tried:
            trial = turns.end_try(ctx)
            return f"Your checkout is back on {trial.home}." if trial else ""
        shown = turns.begin_try(ctx, task_id)
        back = f"{board.keys['try']} puts {shown.trial.home} back"
        return "; ".join([f"Your checkout shows task {task_id}. {back}", *shown.notes]) + "."

    for_each("trying", switch, "{result}")(board, now)


def rewind(board: BoardScreen, now: UiState) -> None:
    task, task_id = ref_of(now), ref_of(now).id

    async def go_back(turn: int) -> str:
        done = await board.change(
            now.ws, "rewinding", lambda c: turns.rewind(c, task_id, turn), task_id
        )
        return f"Task {task} {done.text}. {board.keys['undo']} takes that back."

    async def ask() -> None:
        choices = []
        for point, _ in reversed(await board.read(now.ws, partial(turns.points, task_id=task_id))):
            number = (f"{point.number:>3} ", "bold $primary")
            line = Content.assemble(number, cards.ago(point.at), f"  {point.said}")
            choices.append(Choice(line, point.number, (str(point.number),), point.said))
        dialog = ChoiceDialog(f"Rewind task {task} to the end of turn", choices)
        board.open(dialog, lambda turn: board.spawn(go_back(turn)))

    board.clear_status()
    board.spawn_and_hold(ask())
