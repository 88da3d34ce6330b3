"""Review by agents: requesting one, and sending, dismissing or forwarding its findings."""

import os

from mux.commands import review
from mux.commands.context import Context
from mux.model import Actor, Finding
from mux.review import review_loop, review_run
from mux.tui.handlers.base import Handler, task_of
from mux.tui.ui_state import UiState
from mux.util.text import count


class FindingHandler(Handler):
    def ask(self, now: UiState) -> None:
        """Request a review. The supervisor runs it, so closing the board does not interrupt it."""

        def ask(actor: Actor, task_id: int) -> str:
            review_run.request(self._ws, self._ws.config(), actor, task_id, os.environ)
            return f"Task {task_id} has gone to its reviewers."

        self._change_each(now, "asking", ask)

    def send(self, now: UiState) -> None:
        def send(actor: Actor, task_id: int) -> str:
            sent = review_loop.send(self._ws, self._ws.config(), actor, task_id, os.environ)
            return f"Task {task_id}: sent {count(len(sent), 'finding')}; a new review follows."

        self._change_each(now, "sending", send)

    def dismiss(self, now: UiState) -> None:
        found, task_id, ws = _finding(now), task_of(now).id, self._ws

        def dismiss(actor: Actor) -> None:
            reopen = [found.number] if found.dismissed else []
            review.dismiss(Context(ws, actor), task_id, [found.number], reopen)

        self._clear_status()
        self._screen.spawn_and_hold(self._annotate(task_id, dismiss))

    def forward(self, now: UiState) -> None:
        found, task_id = _finding(now), task_of(now).id

        async def forward() -> str:
            await self._annotate(
                task_id,
                lambda actor: review.forward(Context(self._ws, actor), task_id, found.number),
            )
            return (
                f"{found.name} goes with your comments. {self._keys['send_comments']} sends them."
            )

        self._clear_status()
        self._screen.spawn_and_hold(forward())


def _finding(now: UiState) -> Finding:
    assert now.cursor and now.cursor.finding, "the action's obstacle rules this out"
    return now.cursor.finding
