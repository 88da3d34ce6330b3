"""Comparing the tasks of a race, and picking one."""

import os
from functools import partial

from mux.landing import merging, picking
from mux.model import Actor
from mux.pipeline import comparing, panel
from mux.text import listing
from mux.tui.commands.errands import Commands, task_of
from mux.tui.comparison import Comparison, Decision
from mux.tui.situation import Situation, View


class Racing(Commands):
    def compare(self, now: Situation) -> None:
        ws, task_id = self._ws, task_of(now).id

        def read() -> list[comparing.Entrant]:
            comparing.measure(ws, field := comparing.field_of(ws, [task_id]))
            return comparing.compare(ws, field)

        async def show() -> None:
            entrants = await self._errands.jobs.read(read)
            check = self._check if ws.settings().check else None
            review = self._review if ws.settings().review.voters else None
            self._screen.open(Comparison(ws, entrants, task_id, check, review), self._decided)

        self._afresh()
        self._errands.finish_first(show())

    def _check(self, task_ids: list[int]) -> None:
        checking = self._screen.landing.through_the_queue(task_ids, merging.Options(lands=False))
        self._errands.begin(checking)

    def _review(self, task_ids: list[int]) -> None:
        def ask(task_id: int, actor: Actor) -> None:
            panel.request(self._ws, self._ws.config(), actor, task_id, os.environ)

        for task_id in task_ids:
            self._errands.begin(self._change("reviewing", task_id, partial(ask, task_id)))

    def _decided(self, decision: Decision | None) -> None:
        if decision is None:
            return
        screen, task_id = self._screen, decision.task_id

        def pick(actor: Actor) -> str:
            gone = [op.task_id for op in picking.pick(self._ws, actor, task_id, os.environ)]
            undo = f"; discarded {listing(gone)}. {self._keys['undo']} takes that back"
            return f"Picked task {task_id}{undo if gone else ''}."

        screen.select(task_id)
        if decision.picks:
            self._errands.begin(self._change("picking", task_id, pick))
        elif screen.item(task_id):
            screen.show(View.REVIEW)
