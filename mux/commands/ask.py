"""Asking a task's agent, the user or a new headless agent a question, and awaiting the answer."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from mux.agents import catalog, environment, headless
from mux.commands import wait
from mux.commands.base import command
from mux.commands.context import Context
from mux.commands.send import is_user, post
from mux.errors import BadInput, MuxError, NotAllowed, TimedOut
from mux.messaging.delivery import is_command
from mux.model import Actor, Delivery, Kind, Message
from mux.runs import interact
from mux.subtasks import teams
from mux.tasks import actors, hierarchy
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import strangers

if TYPE_CHECKING:
    from mux.subtasks.reports import Report

_POLL, _WAKE_EVERY = 0.05, 2.0
_WILL_COME = "The question stands, and its answer will come as a message"


def is_name(ctx: Context, word: str) -> bool:
    """Whether `ask` could take the word for whom to ask."""
    is_id = word.lstrip("#").isdecimal()
    return is_id or is_user(word) or teams.is_name(ctx.approved_config, word)


@command("ask")
def ask(ctx: Context, name: str, text: str, timeout: float) -> "Message | list[Report]":
    """Ask an id, `user`, or a name in a team. A free member gets a subtask, and reports on it."""
    ws, config, actor = ctx.ws, ctx.approved_config, ctx.actor
    if is_user(name):
        return ask_user(ctx, text, timeout)
    if task := teams.assign_if_free(ws, config, actor, name, text):
        return wait.for_subtasks(ctx, [task.id], timeout)
    return ask_task(ctx, teams.resolve(ws, config, actor, name), text, timeout)


@command("ask.task")
def ask_task(ctx: Context, task_id: int, text: str, timeout: float) -> Message:
    """Ask a task's agent. Returns its first message back, or else the last message of its turn.

    Repeating a question that is still open waits for it without sending it again. Once
    the request is cancelled, the wait ends as it would on a timeout.
    """
    actor = ctx.actor
    if actor.task == task_id:
        raise BadInput("a task cannot ask itself", "Give the id of another task.")
    if actor.task is None and is_command(text):
        raise BadInput("that is a command, which gets no answer", "`mux send` types it.")
    question = post(ctx, task_id, text, asks=True)
    return _answer_to(ctx, question, timeout)


@command("ask.user")
def ask_user(ctx: Context, text: str, timeout: float) -> Message:
    """Ask the user. Returns the next message that they send to the asking task."""
    return _answer_to(ctx, interact.tell_user(ctx.ws, ctx.actor, text, asks=True), timeout)


@command("ask.fresh", first=None)
def ask_fresh(ctx: Context, agent: str | None, model: str | None, text: str, timeout: float) -> str:
    """Ask a new headless agent, which runs in the caller's folder, and return its answer."""
    ws, config, actor = ctx.ws, ctx.config, ctx.actor
    text = interact.validated_text(ws, actor, text, "question")
    env, folder = environment.of_the_user(ws, actor, ctx.env), ws.location.here
    strangers.require_trusted(here := ws.task_here())
    name, profile = catalog.choose(config, agent, env)
    if own := ws.board.tasks.find(actor.task):
        if not (profile.has_read_only_mode and own.worktree):
            raise NotAllowed(
                f"an agent may not ask `{name}`, which has no read-only mode", actors.ASK_THE_USER
            )
        folder = Path(own.worktree)
        ws.board.events.add(own.id, actor, "asked", f"{name}: {one_line(text, 80)}")
    question = headless.Question(
        agent=name,
        prompt=text,
        purpose="ask",
        time_limit=timeout,
        timeout=timeout,
        model=model,
        task_id=actor.task or (here.id if here and here.sandbox else None),
    )
    answer = headless.ask(ws, config, question, env, folder)
    ws.board.texts.put(Kind.ANSWER, time.time(), f"{text}\n\n{name}: {answer}", actor.task)
    return answer


def _answer_to(ctx: Context, question: Message, timeout: float) -> Message:
    ws, actor, outbox = ctx.ws, ctx.actor, ctx.ws.board.outbox
    with ws.board.transaction():
        # If two tasks ask each other at once, the second to get here fails.
        is_pending = question.open and question.state is not Delivery.PAUSED
        cycle = _wait_cycle(ws, question) if is_pending else []
        if not cycle:
            outbox.await_until(question, time.time() + timeout)
    if cycle:
        chain = ", which waits for ".join(f"task {task_id}" for task_id in cycle)
        raise MuxError(
            f"waiting would never end: you would wait for {chain}, which waits for you",
            f"End your turn, so that you can be asked. {_WILL_COME}.",
        )
    try:
        with hierarchy.lending_slot(ws, actor):
            reply = _take_reply(ctx, question, timeout)
    finally:
        outbox.await_until(question, None)
    if reply is None:
        raise _timed_out(actor, outbox.get(question.id), timeout)
    return reply


def _take_reply(ctx: Context, question: Message, timeout: float) -> Message | None:
    ws, outbox, began, woken = ctx.ws, ctx.ws.board.outbox, time.monotonic(), 0.0
    while not ctx.cancelled():
        with ws.board.transaction(write=False):
            question, reply = outbox.get(question.id), outbox.reply_to(question)
            if reply is None:
                _require_answerable(ws, question)
        if reply:
            # A reply that is itself a question stays in the user's inbox until they answer it.
            if reply.state is Delivery.QUEUED or (
                reply.state is Delivery.UNREAD and not reply.open
            ):
                outbox.advance(reply, Delivery.DELIVERED, actor=ctx.actor)
            return reply
        if (waited := time.monotonic() - began) >= timeout:
            break
        if waited > woken + _WAKE_EVERY:  # The supervisor may have been killed.
            woken = waited
            ws.wake_supervisor()
        time.sleep(_POLL)
    return None


def _wait_cycle(ws: Workspace, question: Message) -> list[int]:
    """The chain of tasks through which the asked task waits for the asker; empty if none."""
    if question.peer is None:
        return []
    awaited, chains = ws.board.outbox.awaited(), [[question.task_id]]
    seen = {question.task_id}
    for route in chains:
        for asked in (other.task_id for other in awaited if other.peer == route[-1]):
            if asked == question.peer:
                return route
            if asked not in seen:
                seen.add(asked)
                chains.append([*route, asked])
    return []


def _require_answerable(ws: Workspace, question: Message) -> None:
    task_id = question.task_id
    if question.state is Delivery.PAUSED:
        raise MuxError(f"the thread is paused: {question.note}", interact.PAUSED)
    if failure := interact.failure_of(question):
        raise failure
    if not question.open:
        raise MuxError(question.note, f"`mux log {task_id}` says what happened.")
    run = ws.board.runs.find(ws.board.tasks.get(task_id).run_id) if question.target else None
    if run and not (run.live or run.remedy_at or ws.board.operations.open_on(task_id)):
        raise MuxError(
            f"no answer: the agent of task {task_id} is not running ({run.reason})",
            f"`mux resume {task_id}` brings it back. {_WILL_COME}.",
        )


def _timed_out(actor: Actor, question: Message, timeout: float) -> TimedOut:
    whom = f"task {question.target}" if question.target else "the user"
    held = f" ({question.standing})" if question.state is Delivery.QUEUED else ""
    where = "" if actor.task else " to your inbox"
    return TimedOut(
        f"{whom} gave no answer within {timeout:g} s{held}",
        f"{_WILL_COME}{where}. Ask the same again to wait longer.",
    )
