"""Comparing the tasks of a race, and picking one."""

import os
from functools import partial

from textual.content import Content

from mux.merge import preflight, race_pick
from mux.model import Actor
from mux.review import review_run
from mux.tui.dialogs.basic import TextDialog
from mux.tui.dialogs.race import Decision, RaceDialog
from mux.tui.handlers.base import Handler, task_of
from mux.tui.handlers.landing import LandingHandler
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState, View
from mux.util.text import listing
from mux.views import comparison, merge_preview
from mux.views.merge_preview import WorkChanged


class RaceHandler(Handler):
    def __init__(self, screen: BoardScreen, landing: LandingHandler) -> None:
        super().__init__(screen)
        self._landing = landing

    def compare(self, now: UiState) -> None:
        ws, task_id = self._ws, task_of(now).id

        def read() -> list[comparison.ComparedTask]:
            comparison.measure(ws, field := comparison.tasks_to_compare(ws, [task_id]))
            return comparison.compare(ws, field)

        async def show() -> None:
            entrants = await self._jobs.read(read)
            check = self._check if ws.settings().check else None
            review = self._review if ws.settings().review.voters else None
            self._screen.open(RaceDialog(ws, entrants, task_id, check, review), self._decided)

        self._clear_status()
        self._screen.spawn_and_hold(show())

    def _check(self, task_ids: list[int]) -> None:
        requests = dict.fromkeys(task_ids, preflight.Options(lands=False))
        self._screen.spawn(self._landing.run_in_queue(requests))

    def _review(self, task_ids: list[int]) -> None:
        def ask(task_id: int, actor: Actor) -> None:
            review_run.request(self._ws, self._ws.config(), actor, task_id, os.environ)

        for task_id in task_ids:
            self._screen.spawn(self._change("reviewing", task_id, partial(ask, task_id)))

    def _decided(self, decision: Decision | None) -> None:
        if decision is None:
            return
        screen, task_id = self._screen, decision.card.task.id

        def pick(actor: Actor) -> str:
            comparison.measure(self._ws, [task_id])
            if self._ws.board.tasks.get(task_id).tree != decision.card.task.tree:
                raise WorkChanged(
                    f"task {task_id} has changed since it was shown, so nothing was picked",
                    f"{self._keys['compare']} compares the race again.",
                )
            gone = [op.task_id for op in race_pick.pick(self._ws, actor, task_id, os.environ)]
            undo = f"; discarded {listing(gone)}. {self._keys['undo']} takes that back"
            return f"Picked task {task_id}{undo if gone else ''}."

        def go_ahead(agreed: bool | None = True) -> None:
            if agreed:
                self._screen.spawn(self._change("picking", task_id, pick))

        screen.select(task_id)
        if decision.picks and (blockers := decision.card.merge_blockers):
            question = f"Pick task {task_id} and discard the others? Its merge stays blocked."
            text = "\n".join([*map(merge_preview.describe, blockers), "", question])
            screen.open(TextDialog("Pick", Content(text), yes="pick anyway"), go_ahead)
        elif decision.picks:
            go_ahead()
        elif screen.item(task_id):
            screen.show(View.REVIEW)
