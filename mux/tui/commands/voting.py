"""The agents' review: asking for one, and seeing to its findings."""

import os

from mux.model import Actor, Finding
from mux.pipeline import panel, rounds
from mux.reviewing import findings
from mux.text import count
from mux.tui.commands.errands import Commands, task_of
from mux.tui.situation import Situation


class Voting(Commands):
    def ask(self, now: Situation) -> None:
        """The supervisor holds the review, so that closing the board does not interrupt it."""

        def ask(actor: Actor, task_id: int) -> str:
            panel.request(self._ws, self._ws.config(), actor, task_id, os.environ)
            return f"Task {task_id} has gone to its reviewers."

        self._each(now, "asking", ask)

    def send(self, now: Situation) -> None:
        def send(actor: Actor, task_id: int) -> str:
            sent = rounds.send(self._ws, self._ws.config(), actor, task_id, os.environ)
            return f"Task {task_id}: sent {count(len(sent), 'finding')}; a new review follows."

        self._each(now, "sending", send)

    def dismiss(self, now: Situation) -> None:
        found, task_id, ws = _finding(now), task_of(now).id, self._ws

        def dismiss(actor: Actor) -> None:
            findings.dismiss(ws, ws.config(), actor, task_id, found.number, undo=found.dismissed)

        self._afresh()
        self._screen.finish_first(self._annotate(task_id, dismiss))

    def forward(self, now: Situation) -> None:
        found, task_id = _finding(now), task_of(now).id

        async def forward() -> str:
            await self._annotate(
                task_id, lambda actor: findings.forward(self._ws, actor, task_id, found.number)
            )
            return (
                f"{found.name} goes with your comments. {self._keys['send_comments']} sends them."
            )

        self._afresh()
        self._screen.finish_first(forward())


def _finding(now: Situation) -> Finding:
    assert now.spot and now.spot.finding, "the action's obstacle rules this out"
    return now.spot.finding
