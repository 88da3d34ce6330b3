"""Queues finished work and sends failures back to the agent, without the user.

`mux.scheduler.next_step` decides when.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from mux.agents import environment
from mux.config.schema import Config
from mux.errors import Busy, MuxError, NotApproved
from mux.git.gc_retry import repeat_if_git_fails
from mux.locks import Lock
from mux.merge import (
    feedback,
    outcomes,
    submit,
    target,
)
from mux.model import (
    STARTED,
    SUPERVISOR,
    Card,
    FeedbackKind,
    Flag,
    FlagKind,
    Landing,
    RunOrder,
)
from mux.model.merge_options import Options
from mux.model.operations import Takeover
from mux.runs.send_back import MAX_ROUNDS, accepts_messages, count_round
from mux.scheduler import dispatch, task_views
from mux.scheduler.next_step import Step, next_step, why_unfinished
from mux.util.text import one_line, plain
from mux.workspace import Workspace


def advance(ws: Workspace, config: Config) -> None:
    """Queue each due task, send it back to its agent, or flag it for the user."""
    due = task_views.due(ws, config)
    with ws.lock(Lock.BATCH):
        for view in due.get(Step.QUEUE, ()):
            _step(ws, view.card, view.landing, failed=False)
    for task_id in (view.card.task.id for view in due.get(Step.SEND_BACK, ())):
        with suppress(Busy), ws.lock(Lock.SEND_BACK, task_id, timeout=0):
            # Read again: each send-back is slow, and the user may have handled this task meanwhile.
            if next_step(view := task_views.of_task(ws, task_id, config)) is Step.SEND_BACK:
                _step(ws, view.card, view.landing, failed=True)


def _order(ws: Workspace) -> RunOrder | None:
    order = ws.board.orders.get(RunOrder)
    return order if order and order.merge else None


def _step(ws: Workspace, card: Card, last: Landing | None, *, failed: bool) -> None:
    task_id = card.task.id
    try:
        if failed:
            if last and last.is_sent_back:
                again = Flag(FlagKind.LANDING_FAILED, one_line(last.result), last.id)
                ws.board.tasks.add_flag(task_id, again)
            _send_back(ws, card)
        elif why := why_unfinished(ws.board.turns.last_of(task_id)):
            raise MuxError(why)
        elif not (last and last.is_sent_back) and _came_for_review(ws, task_id):
            raise MuxError("on the machine that it came from, it would have waited for you")
        else:
            repeat_if_git_fails(lambda: _queue(ws, task_id, last))
    except Busy:
        return  # Someone else is acting on it.
    except NotApproved:
        return  # It has changed since its last snapshot, and now needs a review.
    except (MuxError, OSError) as error:
        with ws.board.transaction():
            now = ws.board.card(task_id)
            if now.task.state not in STARTED or not now.is_at_rest:
                return  # The user has closed it, or set its agent to work.
            if failed and last:
                why = plain(f"{last.result}; it could not be sent back: {error}")
                ws.board.landings.update(last.id, result=why, rounds=MAX_ROUNDS)
                ws.board.landings.stop_requeueing(task_id)
                outcomes.flag_failure(ws, last, SUPERVISOR, why)
            else:
                why = one_line(f"not merged unattended: {error}")
                ws.board.tasks.flag(task_id, SUPERVISOR, FlagKind.NOT_MERGED, why)


def _came_for_review(ws: Workspace, task_id: int) -> bool:
    """Whether the task came from a lost machine where it would have waited for the user."""
    if not (ws.address and (order := _order(ws))):
        return False
    operations = ws.board.operations.of_kind(Takeover, task_id)
    return any(op.for_review for op in operations if op.created_at >= order.since)


def _send_back(ws: Workspace, card: Card) -> None:
    config = ws.config()
    if not accepts_messages(config, card):
        raise MuxError("the task has no agent to tell")
    env = dispatch.environment_of_order(ws)
    feedback.sync_and_tell(ws, config, SUPERVISOR, card.task.id, env)


def _queue(ws: Workspace, task_id: int, last: Landing | None) -> None:
    order, options = _order(ws), Options(unattended=True)
    env: Mapping[str, str]
    if last and last.is_sent_back:
        env = environment.load(environment.landing_env_file(ws, task_id))
    else:
        env = dispatch.environment_of_order(ws)
    if last and last.has_failed and not last.undoes:
        if last.is_sent_back or (order and last.created_at >= order.since):
            options = replace(options, retry=True)
            if last.fault:  # Also if a sync alone has mended it, or that could go on for ever.
                count_round(ws.board, task_id, FeedbackKind.LANDING, last.rounds)
        elif (turn := ws.board.turns.last_of(task_id)) and turn.started_at < last.created_at:
            options = replace(options, retry=True)  # A new order, but the same work.
        if last.is_sent_back:
            options = replace(options, lands=last.lands, keep=last.keep)
            local = target.of(ws).tip(last.target)
            options = replace(options, into=local and last.target, publish=not local)
            options = replace(options, strategy=last.strategy, message=last.message or None)
    submit.request(ws, ws.config(), SUPERVISOR, task_id, env, options)
