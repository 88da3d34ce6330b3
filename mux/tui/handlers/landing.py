"""Checking, syncing, discarding and undoing, and waiting for the landing queue."""

import os
import time
from collections.abc import Callable, Mapping, Sequence

from textual.content import Content

from mux.commands.context import Context
from mux.commands.merge import Merge, enqueue
from mux.errors import MuxError
from mux.merge import discards, feedback, outcomes, preflight, queue
from mux.model import Action, Actor, Landing
from mux.model.operations import Drop
from mux.review import drop, pr_feedback
from mux.tui.dialogs.basic import TextDialog
from mux.tui.handlers.base import Handler
from mux.tui.ui_state import UiState, View
from mux.util.text import age, listing, one_line


class LandingHandler(Handler):
    def feedback(self, now: UiState) -> None:
        def send(actor: Actor, task_id: int) -> str:
            sent = pr_feedback.send(self._ws, self._ws.config(), actor, task_id, os.environ)
            return f"Task {task_id}: {sent}."

        self._change_each(now, "asking", send)

    def check(self, now: UiState) -> None:
        requests = dict.fromkeys(self._take_ids(now), preflight.Options(lands=False))
        self._screen.spawn(self.run_in_queue(requests))

    def sync(self, now: UiState) -> None:
        def sync(actor: Actor, task_id: int) -> str:
            done = feedback.send_back(self._ws, self._ws.config(), actor, task_id, os.environ)
            return f"Task {task_id}: {done}."

        self._change_each(now, "syncing", sync)

    def discard(self, now: UiState) -> None:
        ws = self._ws

        def discard(actor: Actor, task_id: int) -> str:
            operation = discards.discard(ws, actor, task_id)
            saved = f": {discards.summary(ws, operation)}" if operation else ""
            return f"Task {task_id} is discarded{saved}. {self._keys['undo']} brings it back."

        self._change_each(now, "discarding", discard)

    def undo(self, now: UiState) -> None:
        operation, screen = now.undo, self._screen
        assert operation, "the action's obstacle rules this out"

        def undo(actor: Actor) -> str:
            if isinstance(operation, Drop):
                drop.put_back(self._ws, actor, operation)
                return f"{listing(operation.paths[:1])} is back in the work."
            undone = queue.undo(self._ws, actor, operation.id, os.environ)
            return f"Undid the {undone.action} of task {undone.task_id}: {undone.result}."

        async def undo_and_show() -> str:
            outcome = await self._change("undoing", operation.task_id, undo)
            await self._refresh_notes(operation.task_id)
            return outcome

        def go_ahead(agreed: bool | None = True) -> None:
            if agreed:
                self._screen.spawn(undo_and_show())
                screen.select(operation.task_id)

        self._clear_status()
        if now.view is View.HISTORY or (now.item and now.item.id == operation.task_id):
            go_ahead()
            return
        item = screen.reading.items.get(operation.task_id)
        title = f", “{one_line(item.card.task.title)}”," if item else ""
        ago = age(time.time() - operation.created_at)
        question = f"Take back the {operation.action} of task {operation.task_id}{title} {ago} ago?"
        if item and item.card.task.race and operation.action is Action.DISCARD:
            question += " If a pick discarded it, the whole race comes back."
        screen.open(TextDialog("Undo", Content(question), yes="undo it"), go_ahead)

    async def run_in_queue(
        self,
        requests: Mapping[int, preflight.Options],
        read: str | None = None,
        last: Callable[[Sequence[Landing]], None] = lambda _: None,
    ) -> str | None:
        """Queue merges or checks and wait. The supervisor runs them, so they outlive the board.

        `read` is the commit whose diff was read, and `last` gets the landings once all have ended.
        """
        ws, task_ids = self._ws, list(requests)
        lands = any(options.lands for options in requests.values())
        doing = "merging" if lands else "checking"
        failures: list[MuxError] = []

        def request(actor: Actor) -> dict[int, int]:
            merges = [Merge(task_id=i, read=read, **vars(asked)) for i, asked in requests.items()]
            queued = enqueue(Context(ws, actor, purpose=f"{doing} {task_ids[0]}"), merges)
            failures.extend(row for row in queued.values() if isinstance(row, MuxError))
            return {task_id: row.id for task_id, row in queued.items() if isinstance(row, Landing)}

        rows = await self._change(doing, task_ids[0], request, *task_ids[1:])
        for task_id in rows:
            await self._screen.until(lambda item: not (item and item.landing), task_id)
        ended = await self._jobs.read(lambda: [*map(ws.board.landings.get, rows.values())])
        failures += filter(None, map(outcomes.failure_of, ended))
        passed = [row for row in ended if not row.exit_code]
        if len(task_ids) > 1:
            verb = "merged" if lands else "passed the check"
            verb = "published" if any(row.publishes for row in ended) else verb
            ids = listing(sorted(row.task_id for row in passed))
            self._screen.show_status(
                f"{len(passed)} of {len(task_ids)} tasks {verb}{ids and ': '}{ids}."
            )
        last(ended)
        if failures:
            raise failures[0]
        if len(task_ids) > 1 or not passed:
            return None
        undo = f" {self._keys['undo']} takes it back." if passed[0].landed_as else ""
        return f"Task {passed[0].task_id} {passed[0].result}.{undo} {passed[0].hint}".strip()
