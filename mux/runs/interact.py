"""Interacting with a running agent: peek, attach, send a message."""

import time
from collections.abc import Mapping

from mux.agents import secrets
from mux.config.schema import Config
from mux.errors import BadInput, MuxError
from mux.messaging import routing
from mux.messaging.delivery import as_typed
from mux.model import (
    STARTED,
    Actor,
    Delivery,
    Message,
    NoteKind,
    RecoveryAction,
    Run,
    Status,
)
from mux.runs import start
from mux.runs.stop import LAST_SCREEN
from mux.tasks import cards
from mux.util import process
from mux.workspace import Workspace

PAUSED = "The message is kept, and the user has been told. Send no more; end your turn."
_SEND_TIMEOUT = 30.0
_SETTLE_TIMEOUT = 6.0
_WAKE_EVERY = 2.0


def peek(ws: Workspace, task_id: int, history: int = 0) -> str:
    """The agent's screen in colour, with that many lines of history; or its last screen."""
    task = ws.board.tasks.get(task_id)
    run = ws.board.runs.find(task.run_id)
    if run is None:
        raise start.no_agent_error(task)
    if ws.board.is_elsewhere(task):
        return f"(no screen: the machine {task.machine} does not answer)"
    if run.pane and (shown := ws.panes.live_history(run.pane, run.token, history)) is not None:
        return shown.rstrip()
    if run.pane and (pane := ws.panes.find(run.token)):
        # The last lines of an agent that has exited may have scrolled off.
        return ws.panes.history(pane, max(history, 50) if pane.dead else history).rstrip()
    saved = ws.run_dir(task_id, run.id) / LAST_SCREEN
    return saved.read_text(encoding="utf-8").rstrip() if saved.exists() else ""


def await_delivery(ws: Workspace, message: Message) -> Message:
    """Return a queued message once it is delivered, in doubt, or held for a reason."""
    task_id = message.task_id
    began, woken = time.monotonic(), 0.0
    while (waited := time.monotonic() - began) < _SEND_TIMEOUT:
        message = ws.board.outbox.get(message.id)
        if message.state not in (Delivery.QUEUED, Delivery.SENDING):
            break
        run = ws.board.card(task_id).run
        if run and run.remedy_at and not run.live:
            ws.board.outbox.hold(task_id, "the agent has exited, and is being brought back")
            return ws.board.outbox.get(message.id)
        if run is None or not run.live:
            ws.board.outbox.advance(message, Delivery.DROPPED, "the agent exited")
        elif message.state is Delivery.QUEUED and message.note:
            question = ws.board.outbox.find(message.reply_to)
            awaited = question and question.awaited_until
            has_no_box = message.note_kind is NoteKind.NO_BOX
            settling = awaited or run.status is Status.STARTING or has_no_box
            if not settling or waited > _SETTLE_TIMEOUT:
                break
        if waited > woken + _WAKE_EVERY:  # The supervisor may have been killed.
            woken = waited
            ws.wake_supervisor()
        time.sleep(0.03)
    return message


def tell_user(ws: Workspace, actor: Actor, text: str, *, asks: bool = False) -> Message:
    """Put an agent's message in the user's inbox."""
    if actor.task is None:
        raise BadInput("only a task's agent can write to the user", "Give the id of a task.")
    ws.board.tasks.get(actor.task)
    text = validated_text(ws, actor, text, "question" if asks else "message")
    message = routing.post_to_user(ws.board, actor, text, asks=asks)
    ws.wake_supervisor()
    return message


def failure_of(message: Message) -> MuxError | None:
    """The error for a message that has not arrived and never will, or may not have."""
    if message.state not in (Delivery.IN_DOUBT, Delivery.DROPPED):
        return None
    is_repeat = message.note_kind is NoteKind.REPEAT
    hint = "Send only what is new." if is_repeat else f"Look first: mux peek {message.task_id}"
    what = "question" if message.asks else "message"
    return MuxError(f"the {what} is {message.state}: {message.note}", hint)


def validated_text(ws: Workspace, actor: Actor, text: str, what: str) -> str:
    """Validate a message's text, and hide the secrets of the run that sends it."""
    cards.check_text(text, what)
    if not as_typed(text).strip():
        raise BadInput(f"the {what} is empty", "Give some text, or `-f FILE`.")
    return secrets.hide_own(ws, actor, text)


def _was_lost(ws: Workspace, run: Run) -> bool:
    if run.live:  # After a reboot, the watchdog may not have seen it yet.
        gone = run.pid and not process.is_alive(run.pid, run.pid_started)
        return bool(gone and not ws.panes.find(run.token))
    return run.remedy is RecoveryAction.REVIVE and run.exit_code is None


def require_running(
    ws: Workspace, config: Config, actor: Actor, task_id: int, env: Mapping[str, str]
) -> Run:
    """Return the task's live run, resuming an agent that mux stopped or whose pane was lost.

    Raises if the agent exited by itself.
    """
    card = ws.board.card(task_id)
    run = card.run
    if card.task.state not in STARTED or run is None or card.task.lease_until:
        raise start.no_agent_error(card.task)
    if run.stopped or _was_lost(ws, run):
        ws.sources.require_trust()
        start.resume(ws, config, actor, task_id, env)
        return ws.board.runs.get(ws.board.tasks.get(task_id).run_id or 0)
    if not run.live or (run.pid and not process.is_alive(run.pid, run.pid_started)):
        raise MuxError(
            f"the agent of task {task_id} is not running: it has exited",
            f"`mux resume {task_id}` brings it back.",
        )
    return run
