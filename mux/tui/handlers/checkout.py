"""Trying a task's work in the user's checkout, and rewinding a worktree to an earlier turn."""

import os
from functools import partial

from textual.content import Content

from mux.merge import rewinds, try_out
from mux.model import Actor
from mux.tui.dialogs.basic import Choice, ChoiceDialog
from mux.tui.handlers.base import Handler, task_of
from mux.tui.render import cards
from mux.tui.ui_state import UiState


class CheckoutHandler(Handler):
    def toggle(self, now: UiState) -> None:
        ws, is_on = self._ws, bool(now.item and now.item.card.tried)

        def toggle(actor: Actor, task_id: int) -> str:
            if is_on:
                trial = try_out.end(ws, actor)
                return f"Your checkout is back on {trial.home}." if trial else ""
            shown = try_out.begin(ws, ws.config(), actor, task_id, os.environ)
            back = f"{self._keys['try']} puts {shown.trial.home} back"
            return "; ".join([f"Your checkout shows task {task_id}. {back}", *shown.notes]) + "."

        self._change_each(now, "trying", toggle)

    def rewind(self, now: UiState) -> None:
        ws, task_id = self._ws, task_of(now).id

        def rewind(turn: int, actor: Actor) -> str:
            done = rewinds.rewind(ws, ws.config(), actor, task_id, os.environ, turn)
            return f"Task {task_id} {done.text}. {self._keys['undo']} takes that back."

        def chosen(turn: int | None) -> None:
            if turn is not None:
                self._screen.spawn(self._change("rewinding", task_id, partial(rewind, turn)))

        async def ask() -> None:
            points = await self._jobs.read(partial(rewinds.points, ws, task_id))
            choices = [_choice(point) for point in reversed(points)]
            title = f"Rewind task {task_id} to the end of turn"
            self._screen.open(ChoiceDialog(title, choices), chosen)

        self._clear_status()
        self._screen.spawn_and_hold(ask())


def _choice(point: rewinds.Point) -> Choice[int]:
    number = (f"{point.number:>3} ", "bold $primary")
    line = Content.assemble(number, cards.ago(point.at), f"  {point.said}")
    return Choice(line, point.number, (str(point.number),), point.said)
