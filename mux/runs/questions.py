"""Ask a task's agent, the user or a new headless agent a question, and wait for the answer."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from mux.agents import catalog, environment, headless
from mux.config.schema import Config
from mux.errors import BadInput, MuxError, NotAllowed, TimedOut
from mux.messaging.delivery import is_command
from mux.model import Actor, Delivery, Kind, Message
from mux.runs import interact
from mux.tasks import actors, hierarchy
from mux.util.text import one_line
from mux.workspace import Workspace

_POLL, _WAKE_EVERY = 0.05, 2.0
_WILL_COME = "The question stands, and its answer will come as a message"


def ask(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    text: str,
    env: Mapping[str, str],
    timeout: float,
    cancelled: Callable[[], bool] = lambda: False,
) -> Message:
    """Ask a task's agent. Returns its first message back, or else the last message of its turn.

    Repeating a question that is still open waits for it without sending it again. Once
    `cancelled()` is true, the wait ends as it would on a timeout.
    """
    if actor.task == task_id:
        raise BadInput("a task cannot ask itself", "Give the id of another task.")
    if actor.task is None and is_command(text):
        raise BadInput("that is a command, which gets no answer", "`mux send` types it.")
    question = interact.post(ws, config, actor, task_id, text, env, asks=True)
    return _answer_to(ws, actor, question, timeout, cancelled)


def ask_user(
    ws: Workspace,
    actor: Actor,
    text: str,
    timeout: float,
    cancelled: Callable[[], bool] = lambda: False,
) -> Message:
    """Ask the user. Returns the next message that they send to the asking task."""
    return _answer_to(ws, actor, interact.tell_user(ws, actor, text, asks=True), timeout, cancelled)


def one_shot(
    ws: Workspace,
    config: Config,
    actor: Actor,
    agent: str | None,
    text: str,
    env: Mapping[str, str],
    *,
    model: str | None = None,
    timeout: float,
) -> str:
    """Ask a new headless agent, which runs in the caller's folder, and return its answer."""
    text = interact.validated_text(ws, actor, text, "question")
    env, folder = environment.of_the_user(ws, actor, env), ws.location.here
    name, profile = catalog.choose(config, agent, env)
    if own := ws.board.tasks.find(actor.task):
        if not (profile.has_read_only_mode and own.worktree):
            raise NotAllowed(
                f"an agent may not ask `{name}`, which has no read-only mode", actors.ASK_THE_USER
            )
        folder = Path(own.worktree)
        ws.board.events.add(own.id, actor, "asked", f"{name}: {one_line(text, 80)}")
    answer = headless.ask(
        ws,
        config,
        name,
        text,
        env,
        folder=folder,
        model=model,
        time_limit=timeout,
        task_id=actor.task,
    )
    ws.board.texts.put(Kind.ANSWER, time.time(), f"{text}\n\n{name}: {answer}", actor.task)
    return answer


def _answer_to(
    ws: Workspace, actor: Actor, question: Message, timeout: float, cancelled: Callable[[], bool]
) -> Message:
    board, outbox = ws.board, ws.board.outbox
    with board.transaction():
        # If two tasks ask each other at once, the second to get here fails.
        is_pending = question.open and question.state is not Delivery.PAUSED
        cycle = _wait_cycle(ws, question) if is_pending else []
        if not cycle:
            outbox.update(question.id, awaited_until=time.time() + timeout)
    if cycle:
        chain = ", which waits for ".join(f"task {task_id}" for task_id in cycle)
        raise MuxError(
            f"waiting would never end: you would wait for {chain}, which waits for you",
            f"End your turn, so that you can be asked. {_WILL_COME}.",
        )
    try:
        with hierarchy.lending_slot(ws, actor):
            reply = _take_reply(ws, actor, question, timeout, cancelled)
    finally:
        outbox.update(question.id, awaited_until=None)
    if reply is None:
        raise _timed_out(actor, outbox.get(question.id), timeout)
    return reply


def _take_reply(
    ws: Workspace, actor: Actor, question: Message, timeout: float, cancelled: Callable[[], bool]
) -> Message | None:
    outbox, began, woken = ws.board.outbox, time.monotonic(), 0.0
    while not cancelled():
        with ws.board.transaction(write=False):
            question, reply = outbox.get(question.id), outbox.reply_to(question)
            if reply is None:
                _require_answerable(ws, question)
        if reply:
            # A reply that is itself a question stays in the user's inbox until they answer it.
            if reply.state is Delivery.QUEUED or (
                reply.state is Delivery.UNREAD and not reply.open
            ):
                outbox.advance(reply, Delivery.DELIVERED, actor=actor)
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
