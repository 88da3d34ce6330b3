"""Collects finished subtasks and read-only tasks, for the supervisor or a waiting parent."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from mux.agents import environment
from mux.errors import BadInput, Busy, Conflict, MuxError
from mux.locks import Lock
from mux.merge import feedback, parent_merge, recovery
from mux.model import (
    CLOSED,
    SUPERVISOR,
    Actor,
    Card,
    FeedbackKind,
    FlagKind,
    Outcome,
    Source,
    State,
    Status,
)
from mux.ops.task_locks import lock_with_parent
from mux.runs.send_back import MAX_ROUNDS, accepts_messages, rounds_so_far
from mux.scheduler import task_views
from mux.scheduler.next_step import Step, next_step
from mux.subtasks import reports
from mux.subtasks.reports import Report
from mux.tasks import hierarchy, transitions
from mux.util.text import LABEL, count, one_line
from mux.workspace import Workspace

_POLL, _SUPERVISOR_CHECK = 0.1, 2.0


def advance(ws: Workspace) -> None:
    """Merge all ready subtasks, and only then report them: a report restarts the parent."""
    for task_id in ws.board.tasks.to_auto_close():
        _collect(ws, task_id, awaited=False)
    for task_id in ws.board.tasks.to_report():
        reports.send(ws, ws.settings(), task_id)


def wait(
    ws: Workspace,
    actor: Actor,
    task_ids: Sequence[int] = (),
    timeout: float | None = None,
    cancelled: Callable[[], bool] = bool,
) -> list[Report]:
    """Block until these subtasks of the actor have ended, one is stuck, or the time is up.

    A question to the actor also ends the wait and is returned, since the asker may be blocked. With
    no ids, wait for every subtask whose result the actor has not received. A result returned here
    is not also sent as a message. If the wait is `cancelled`, results are sent as messages.
    """
    board = ws.board
    ids = _awaited(ws, actor, task_ids)
    began = checked = time.monotonic()
    with hierarchy.lending_slot(ws, actor):
        while not cancelled():
            for task_id in set(ids) & set(board.tasks.to_auto_close()):
                _collect(ws, task_id, awaited=True)
            with board.transaction(write=False):
                cards = [board.card(task_id) for task_id in ids]
            left = [card for card in cards if card.task.state not in CLOSED]
            late = timeout is not None and time.monotonic() - began >= timeout
            asked = reports.take_questions(ws, actor) if left else []
            if not left or late or asked or any(_need(card) for card in left):
                askers = {question.card.task.id for question in asked}
                return [*(_report(ws, c) for c in cards if c.task.id not in askers), *asked]
            if time.monotonic() - checked > _SUPERVISOR_CHECK:  # It may have been killed.
                checked = time.monotonic()
                recovery.recover(ws)
                transitions.refresh_board(ws)
            time.sleep(_POLL)
    return []


def _awaited(ws: Workspace, actor: Actor, task_ids: Sequence[int]) -> list[int]:
    """The ids to wait for. Marks them as delegated, which starts any that the user added."""
    if actor.task is None:
        raise BadInput("`--for` is missing", "Only a task's agent can leave it out, for subtasks.")
    children = {child.id: child for child in ws.board.tasks.children(actor.task)}
    for task_id in task_ids:
        if ws.board.tasks.get(task_id).id not in children:
            raise BadInput(
                f"task {task_id} is not a subtask of task {actor.task}",
                f"`mux wait {task_id} --for STATE` waits for any task.",
            )
    undelivered = (child.id for child in children.values() if reports.is_undelivered(ws, child))
    ids = list(dict.fromkeys(task_ids or undelivered))
    for task_id in ids:
        ws.board.tasks.update(task_id, delegated=True)
    return ids


def _need(card: Card) -> str | None:
    """Why the subtask is stuck, or None. A dialog or a rate limit does not count."""
    task, run = card.task, card.run
    if task.state is State.BACKLOG:
        return "it is parked in the backlog"
    if card.status in (Status.WAITING, Status.LIMITED) or (run and run.remedy_at):
        return None
    if card.queued and run and run.live and not task.flag_of(FlagKind.MESSAGE):
        return None  # A message is queued for its agent, which has yet to read it.
    gone = card.status is Status.EXITED and (task.state is State.DOING or card.queued > 0)
    gone = gone and (not card.awaited or bool(run and run.stopped))
    return card.attention or ("its agent is not running" if gone else None)


def _report(ws: Workspace, card: Card) -> Report:
    task = card.task
    if task.state in CLOSED:
        reports.send(ws, ws.settings(), task.id)
        return reports.take(ws, task.id)
    head = f"{LABEL} {reports.name_of(task)}"
    if need := _need(card):
        what = "Send it a message if that can help; else leave it to the user, and end your turn."
        return Report(card, f"{head} is stuck: {one_line(need, 600)}\n{what}", need)
    standing = card.attention or card.blocked or card.held or card.status or "waiting for a slot"
    advice = "Wait again, or end your turn and you will be sent its result."
    return Report(card, f"{head} is not finished: {standing}. {advice}")


def _is_ready(ws: Workspace, task_id: int, *, awaited: bool = False) -> bool:
    view = task_views.of_task(ws, task_id)
    if awaited:  # The parent's agent is blocked in `wait`, so it writes nothing.
        view = replace(view, parent_is_at_rest=True)
    return next_step(view) is Step.COLLECT


def _collect(ws: Workspace, task_id: int, *, awaited: bool) -> None:
    """If the task is ready: merge and close it, send a conflict back, or flag it for the user."""
    try:
        try:
            if not _is_ready(ws, task_id, awaited=awaited):
                return
            with lock_with_parent(ws, task_id, timeout=0) as task:
                if not _is_ready(ws, task_id, awaited=awaited):
                    return
                _require_finished(ws, ws.board.card(task_id))
                parent_merge.merge_into_parent(ws, SUPERVISOR, task, asked=False, awaited=awaited)
        except Conflict as conflict:
            _send_back(ws, task_id, conflict)
    except Busy:
        return  # Someone else is acting on it, or its parent has gone back to work.
    except (MuxError, OSError) as error:
        with ws.board.transaction():
            if ws.board.tasks.get(task_id).state not in CLOSED:
                hint = f". {error.hint}" if isinstance(error, MuxError) and error.hint else ""
                why = one_line(f"not taken in: {error}{hint}", 400)
                ws.board.tasks.flag(task_id, SUPERVISOR, FlagKind.NOT_COLLECTED, why)


def _require_finished(ws: Workspace, card: Card) -> None:
    turn, by_hand = ws.board.turns.last_of(card.task.id), f"`mux done {card.task.id}` says so."
    if card.task.result is not None:
        return
    if turn is None or turn.outcome is not Outcome.COMPLETED:
        raise MuxError("its agent has not completed a turn, so it may not be finished", by_hand)
    if turn.evidence is Source.SCREEN:
        raise MuxError("only its screen says that it is finished", by_hand)


def _send_back(ws: Workspace, task_id: int, conflict: Conflict) -> None:
    """Have the subtask resolve the conflict, so that its parent never sees markers."""
    with ws.lock(Lock.SEND_BACK, task_id, timeout=0):  # A waiting parent may try this at once.
        if not _is_ready(ws, task_id, awaited=True):
            return
        card, config = ws.board.card(task_id), ws.settings()
        rounds = rounds_so_far(ws.board, task_id, FeedbackKind.CONFLICT)
        env = environment.of_the_run(ws, task_id) or environment.of_the_run(ws, card.task.parent)
        if rounds >= MAX_ROUNDS:
            spent = f"after {count(rounds, 'round')} with its agent"
            raise Conflict(f"{spent}, {conflict}", conflict.hint)
        if env is None or not accepts_messages(config, card):
            raise conflict
        feedback.sync_and_tell(ws, config, SUPERVISOR, task_id, env)
