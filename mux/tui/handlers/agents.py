"""Starting, stopping and talking to agents."""

import os
import threading
from contextlib import suppress
from functools import partial

from mux.commands import messages, panes
from mux.commands.comments import send_comments
from mux.commands.context import Context
from mux.commands.send import send as send_message
from mux.errors import BadInput, MuxError
from mux.model import Actor, Delivery, Message
from mux.review import comments
from mux.runs import start
from mux.runs import stop as stopping
from mux.runs.readiness import StartCancelled
from mux.scheduler import dispatch
from mux.tui.dialogs.basic import InputDialog
from mux.tui.dialogs.forms import MessageForm
from mux.tui.handlers.base import Handler, task_of
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.util.text import count, listing

_PARALLEL_STARTS = 4
_MAX_SLOTS = 10_000


class AgentHandler(Handler):
    def __init__(self, screen: BoardScreen) -> None:
        super().__init__(screen)
        self._drafts: dict[tuple[int, ...], str] = {}

    def start(self, now: UiState) -> None:
        slots = threading.Semaphore(_PARALLEL_STARTS)

        def start(actor: Actor, task_id: int) -> None:
            with slots:
                self.start_one(actor, task_id)

        self._change_each(now, "starting", start)

    def start_one(self, actor: Actor, task_id: int) -> None:
        with suppress(StartCancelled):  # The stop or discard that cancelled the start reports it.
            start.start(self._ws, self._ws.config(), actor, task_id, os.environ)

    def resume(self, now: UiState) -> None:
        slots = threading.Semaphore(_PARALLEL_STARTS)

        def resume(actor: Actor, task_id: int) -> None:
            with slots:
                start.resume(self._ws, self._ws.config(), actor, task_id, os.environ)

        self._change_each(now, "resuming", resume)

    def reopen(self, now: UiState) -> None:
        def reopen(actor: Actor, task_id: int) -> None:
            start.reopen(self._ws, self._ws.config(), actor, task_id, os.environ)

        self._change_each(now, "reopening", reopen)

    def stop(self, now: UiState) -> None:
        def stop(actor: Actor, task_id: int) -> str:
            stopping.stop(self._ws, actor, task_id)
            return f"Task {task_id} is stopped. {self._keys['resume']} sets it going again."

        self._change_each(now, "stopping", stop)

    def compact(self, now: UiState) -> None:
        ws, task_id = self._ws, task_of(now).id

        def compact(actor: Actor) -> str:
            panes.compact(Context(ws, actor, purpose="asking to compact"), task_id)
            return f"Task {task_id} compacts at the first safe point."

        self._clear_status()
        self._screen.spawn(self._change("asking to compact", None, compact))

    def autostart(self) -> None:
        ws = self._ws

        def switch(answer: str, actor: Actor) -> str:
            if answer.lower() in ("", "0", "off"):
                dispatch.withdraw_order(ws, actor, "autostart is off")
                return "Autostart is off. The running agents go on."
            if not (answer.isdecimal() and len(answer) < 9 and 0 < int(answer) <= _MAX_SLOTS):
                raise BadInput(f"the slots are a number from 0 to {_MAX_SLOTS:,}")
            dispatch.give_order(ws, ws.config(), actor, int(answer), os.environ, standing=True)
            return f"Queued tasks start by themselves, {answer} at a time."

        def answered(answer: str | None) -> None:
            if answer is not None:
                self._screen.spawn(self._change("switching", None, partial(switch, answer.strip())))

        self._clear_status()
        offered = "0" if self._screen.reading.slots else str(self._screen.config.max_parallel)
        title = "Autostart: how many agents at a time? 0 is off"
        self._screen.open(InputDialog(title, offered), answered)

    def send(self, now: UiState) -> None:
        """Open the message form. In a review the comments are sent too, so it may be left empty."""
        ids = tuple(item.id for item in now.chosen)
        remarks = now.cursor.comments if now.cursor else ()
        to = f"{ids[0]} {now.chosen[0].card.task.title}" if len(ids) == 1 else listing(ids)

        alone = len(ids) == 1 and not now.marked
        unread = self._screen.preview.for_user if alone else []
        question = now.chosen[0].card.question if alone else None
        asked = next((message.body for message in unread if message.open), question)

        def send(text: str) -> None:
            for task_id in self._take_ids(now):
                read = unread[-1].id if unread else None
                self._screen.spawn(self._send(task_id, text, read, with_comments=bool(remarks)))

        what, hint = "Message", "It is typed in once the agent is idle."
        if remarks:
            what, hint = count(len(remarks), "comment"), "Add a word, or just send them."
        elif asked:
            what, hint = "Answer", "The agent waits for it."
        self._clear_status()
        form = MessageForm(
            f"{what} to {to}",
            self._drafts.pop(ids, ""),
            hint,
            keep=partial(self._drafts.__setitem__, ids),
            send=send,
            below=comments.message_of(remarks) if remarks else asked or "",
            may_be_empty=bool(remarks),
        )
        self._screen.open(form)

    async def _send(self, task_id: int, text: str, read: int | None, *, with_comments: bool) -> str:
        """Send the message, and mark the task's messages as read up to the id `read`."""
        ws = self._ws

        def send(actor: Actor) -> str:
            ctx = Context(ws, actor, purpose="sending a message")
            message = (send_comments if with_comments else send_message)(ctx, task_id, text)
            if read:
                messages.mark_read(ctx, task_id, read)
            return _outcome(message)

        try:
            outcome = await self._change("sending a message", None, send)
        except MuxError as problem:
            self._drafts[task_id,] = text
            problem.hint += f" Your message is kept: {self._keys['send']} opens it again."
            raise
        await self._refresh_notes(task_id)
        return outcome


def _outcome(message: Message) -> str:
    if message.state is Delivery.DELIVERED:
        return f"Delivered to task {message.task_id}."
    return f"Queued for task {message.task_id}{message.note and ': '}{message.note}."
