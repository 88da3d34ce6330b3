"""Queues messages: labels the sender, applies the guards, and links answers to their questions.

A caller waiting for an answer claims it with the same conditional write as pane delivery does, so
an answer is either returned or typed, never both.
"""

import re
import time

from mux.db import Board
from mux.messaging import guards
from mux.messaging.delivery import as_typed, is_command
from mux.model import USER, Actor, Delivery, Message, NoteKind, Purpose
from mux.util.text import LABEL, last_lines, plain

_LOOKS_LIKE_MUX = re.compile(rf"^(?=\W*?{re.escape(LABEL)})", re.MULTILINE | re.IGNORECASE)
_THREAD_LIMIT = 50


def post(
    board: Board,
    actor: Actor,
    task_id: int,
    text: str,
    *,
    max_hops: int,
    asks: bool = False,
    urgent: bool = False,
) -> Message:
    """Queue a message for a task's agent. One from an agent may be returned dropped or paused.

    If the same question is still open, that one is returned and nothing is queued.
    """
    with board.transaction():
        thread = board.outbox.thread(task_id, actor.task, _THREAD_LIMIT)
        if asks and (earlier := _still_asked(thread, actor.task, text)):
            return earlier
        question = (
            None if is_command(text) and not actor.task else _open_question(board, task_id, actor)
        )
        columns: dict[str, object] = {"asks": asks, "open": asks}
        # A command works only if it is typed, and an agent that awaits an answer takes it itself.
        is_awaited = question and (question.awaited_until or 0) > time.time()
        columns["urgent"] = urgent and not (is_awaited or (is_command(text) and not actor.is_agent))
        if actor.task is None:
            if not actor.outside:
                board.outbox.reset_hops(task_id)
        else:
            columns |= _apply_guards(
                board, actor.task, task_id, thread, text, max_hops, asks, question
            )
        if question and "state" not in columns:
            columns["reply_to"] = question.id
            board.outbox.settle(question)
        return _add(board, actor, task_id, text, columns)


def post_to_user(board: Board, actor: Actor, text: str, *, asks: bool = False) -> Message:
    """Put an agent's message in the user's inbox. A duplicate is returned as dropped."""
    task_id = actor.task or 0
    with board.transaction():
        thread = board.outbox.thread(task_id, None, _THREAD_LIMIT)
        if asks and (earlier := _still_asked(thread, task_id, text)):
            return earlier
        columns: dict[str, object] = {"asks": asks, "open": asks, "state": Delivery.UNREAD}
        if question := _first(board.outbox.delivered_questions(task_id), None):
            columns["reply_to"] = question.id
            board.outbox.settle(question)
        elif not asks and (duplicate := guards.duplicate_of(thread, task_id, text)):
            columns |= _as_repeat(f"{guards.DUPLICATE} {duplicate.id}")
        return board.outbox.add(task_id, actor, Purpose.TO_USER, text, **columns)


def answer_questions(board: Board, task_id: int, said: str, screen: str) -> None:
    """Answer the agent's open questions with `said`, the last message of its completed turn.

    If there is no such message, the text below the question on its screen is used instead.
    """
    actor = Actor(f"task {task_id}", task_id)
    for question in board.outbox.delivered_questions(task_id):
        text = said.strip() or _below(screen, question.text)
        if not text:
            board.outbox.settle(question, "no answer: its turn ended without a word")
            continue
        board.outbox.settle(question)
        if question.peer is None:
            unread = {"state": Delivery.UNREAD, "reply_to": question.id}
            board.outbox.add(task_id, actor, Purpose.TO_USER, text, **unread)
        elif board.outbox.is_reachable(question.peer):
            hops = question.hops + 1
            columns = {"reply_to": question.id, "cause": question.id, "hops": hops}
            _add(board, actor, question.peer, text, dict(columns))


def leave_unanswered(board: Board, task_id: int, why: str) -> None:
    """Close the agent's open questions unanswered: a later turn would be about something else."""
    for question in board.outbox.delivered_questions(task_id):
        board.outbox.settle(question, f"no answer: {why}")


def user_typed(board: Board, task_id: int) -> None:
    """Record that the user typed in the agent's pane, which answers its open questions too."""
    board.outbox.reset_hops(task_id)
    for question in board.outbox.for_user(task_id):
        if question.open:
            board.outbox.settle(question, "answered in its pane")


def _apply_guards(
    board: Board,
    source: int,
    target: int,
    thread: list[Message],
    text: str,
    max_hops: int,
    asks: bool,
    question: Message | None,
) -> dict[str, object]:
    heard = board.outbox.last_delivered(source)
    hops = guards.hops(board, source, thread, heard)
    columns: dict[str, object] = {"cause": heard and heard.id, "hops": hops}
    if question and not asks:
        return columns  # An awaited answer skips the guards: its question has passed them.
    if not asks and (duplicate := guards.duplicate_of(thread, source, text)):
        return _as_repeat(f"{guards.DUPLICATE} {duplicate.id}")
    if guards.is_echo(board.outbox.last_delivered(source, target), text):
        return _as_repeat(guards.ECHO)
    if hops > max_hops or board.outbox.is_paused(source, target):
        return columns | {"state": Delivery.PAUSED, "note": f"{max_hops} hops without the user"}
    return columns


def _as_repeat(note: str) -> dict[str, object]:
    return {"state": Delivery.DROPPED, "open": False, "note": note, "note_kind": NoteKind.REPEAT}


def _open_question(board: Board, task_id: int, actor: Actor) -> Message | None:
    """The task's oldest open question to the actor. For the user, awaited ones come first."""
    if actor.task is not None:
        return _first(board.outbox.delivered_questions(actor.task), task_id)
    mine = board.outbox.for_user(task_id) if actor == USER else []
    questions = [message for message in mine if message.open]
    awaited = [message for message in questions if (message.awaited_until or 0) > time.time()]
    return next(iter(awaited or questions), None)


def _first(questions: list[Message], source: int | None) -> Message | None:
    return next((question for question in questions if question.source == source), None)


def _still_asked(thread: list[Message], source: int | None, text: str) -> Message | None:
    """The same question, if it is open or nobody has taken its answer yet."""
    waiting = (m for m in thread if m.state in (Delivery.QUEUED, Delivery.UNREAD))
    untaken = {m.reply_to for m in waiting if not m.urgent}  # A hook may take an urgent one.
    standing = (m for m in thread if m.source == source and (m.open or m.id in untaken))
    return next((m for m in standing if guards.normalized(m.body) == guards.normalized(text)), None)


def _add(
    board: Board, actor: Actor, task_id: int, text: str, columns: dict[str, object]
) -> Message:
    """Add a message. An agent's is labelled and cannot imitate mux; the user's goes as typed."""
    if not actor.is_agent:
        return board.outbox.add(task_id, actor, Purpose.TEXT, text, **columns)
    text = _LOOKS_LIKE_MUX.sub("> ", plain(text))
    who = f"the outside agent {actor.name}" if actor.outside else f"the agent of task {actor.task}"
    if columns.get("asks"):
        label = f"{LABEL} Question from {who} (the last message of your turn is sent back):"
    else:
        label = f"{LABEL} {'Answer from' if columns.get('reply_to') else 'From'} {who}:"
    label += "\n" if "\n" in text else " "
    return board.outbox.add(task_id, actor, Purpose.TEXT, label + text, label=label, **columns)


def _below(screen: str, typed: str) -> str:
    """What the screen shows under the last line of what was typed."""
    end = as_typed(typed).strip().rpartition("\n")[2].strip()[-30:]
    lines = plain(screen).splitlines()
    shown_at = max((number for number, line in enumerate(lines) if end in line), default=-1)
    worded = [line.rstrip() for line in lines[shown_at + 1 :]]
    while worded and not any(map(str.isalnum, worded[-1])):  # Its prompt, and empty lines.
        worded.pop()
    return last_lines("\n".join(worded))
