"""Sending and reading messages, resuming or dropping threads, and searching."""

from functools import partial

import mux.commands.send
from mux.commands import messages
from mux.commands.comments import send_comments
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import USER, Delivery, Hit, Message, NoteKind, diffs
from mux.tui.handlers.base import for_each, refresh_notes, take_tasks, task_of
from mux.tui.render import tabs
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.util.text import count, listing
from mux.views.overview import TaskRef

_HITS = 50


def send(board: BoardScreen, now: UiState) -> None:
    """Open the message form. In a diff the comments are sent too, so it may be left empty."""
    from mux.tui.dialogs.forms import MessageForm

    ids, drafts = tuple(item.ref for item in now.chosen), board.drafts.messages
    remarks = now.cursor.comments if now.cursor else ()
    to = f"{ids[0]} {now.chosen[0].card.task.title}" if len(ids) == 1 else listing(ids)

    alone = len(ids) == 1 and not now.marked
    unread = board.preview.for_user if alone else []
    question = now.chosen[0].card.question if alone else None
    asked = next((message.body for message in unread if message.open), question)

    with_comments = partial(send_comments, shown=[comment.id for comment in remarks])

    async def send_to(task: TaskRef, text: str, *, urgent: bool) -> str:
        def work(ctx: Context) -> Message:
            sender = with_comments if remarks else mux.commands.send.send
            message = sender(ctx, task.id, text, urgent=urgent)
            if unread:
                messages.mark_read(ctx, task.id, unread[-1].id)
            return message

        try:
            message = await board.change(task.ws, "sending a message", work)
        except MuxError as problem:
            drafts[task,] = text
            problem.hint += f" Your message is kept: {board.keys['send']} opens it again."
            raise
        await refresh_notes(board, task)
        if message.state is Delivery.DELIVERED:
            return f"Delivered to task {task}."
        queued = f"Queued for task {task}{message.note and ': '}{message.note}."
        if message.note_kind is NoteKind.NO_STEERING:
            return f"{queued} {board.keys['interrupt']} interrupts it, and then this is sent."
        return f"{queued} {board.keys['take_back']} takes it back."

    def send_to_all(text: str, can_wait: bool) -> None:
        for task in take_tasks(board, now):
            board.spawn(send_to(task, text, urgent=not can_wait))

    is_working = any(item.card.is_mid_turn for item in now.chosen) and not asked
    what, hint = "Message", "It arrives when a tool call ends." if is_working else "What next?"
    if remarks:
        what, hint = count(len(remarks), "comment"), "Add a word, or just send them."
    elif asked:
        what, hint = "Answer", "The agent waits for it."
    board.clear_status()
    form = MessageForm(
        f"{what} to {to}",
        drafts.pop(ids, ""),
        hint,
        keep=partial(drafts.__setitem__, ids),
        send=send_to_all,
        below=diffs.message_of(remarks) if remarks else asked or "",
        may_be_empty=bool(remarks),
        can_wait=is_working,
    )
    board.open(form)


def take_back(board: BoardScreen, now: UiState) -> None:
    """Take back the newest queued message that the card shows, and keep its text as a draft."""
    assert now.item
    task = now.item.ref
    shown = [message for message in now.item.card.queued_messages if message.is_written_by(USER)]

    async def drop() -> str:
        work = partial(mux.commands.send.take_back, task_id=task.id, message_id=shown[-1].id)
        text = (await board.change(task.ws, "taking back", work)).body
        drafts = board.drafts.messages
        drafts[task,] = f"{text}\n\n{drafts.get((task,), '')}".rstrip()
        return f"Taken back. {board.keys['send']} opens it again."

    board.clear_status()
    board.spawn_and_hold(drop())


def answer(board: BoardScreen, now: UiState) -> None:
    """Answer the agent's dialog, or else the question that it has asked in words."""
    if now.item and now.item.card.shows_dialog:
        board.answer(now.item.ref)
    else:
        send(board, now)


def find(board: BoardScreen, now: UiState) -> None:
    from mux.tui.dialogs.search import SearchDialog
    from mux.views import search

    async def hits(query: str) -> list[tuple[TaskRef, Hit]]:
        """Those of all shown repositories, which take turns, each with its best first."""
        reading, found = board.reading, []
        for ws in reading.boards:
            own = await board.read(ws, lambda ctx: search.search(ctx.ws, query, limit=_HITS))
            found += [
                (rank, reading.ref(ws, hit.task_id or 0), hit) for rank, hit in enumerate(own)
            ]
        return [each[1:] for each in sorted(found, key=lambda each: each[0])[:_HITS]]

    board.clear_status()
    board.open(SearchDialog(hits, lambda task: bool(board.item(task))), board.select)


def read(board: BoardScreen, now: UiState) -> None:
    """Mark the messages on screen as read. If none are shown, open the Messages tab first."""
    board.clear_status()
    if shown := board.preview.for_user:
        mark = partial(messages.mark_read, task_id=task_of(now).id, up_to=shown[-1].id)
        board.spawn_and_hold(board.change(now.ws, "reading", mark))
    else:
        board.show_tab(tabs.MESSAGES)


def resume_thread(board: BoardScreen, now: UiState) -> None:
    def resume(ctx: Context, task_id: int) -> str:
        return count(messages.resume(ctx, task_id), "message")

    board.show_tab(tabs.MESSAGES)
    for_each("resuming", resume, "The thread goes on, with {result}.")(board, now)


decline = for_each(
    "declining", lambda ctx, i: count(messages.drop(ctx, i), "message"), "Dropped {result}."
)
