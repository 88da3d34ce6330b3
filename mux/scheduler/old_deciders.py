"""The deciders that `next_step` replaces, kept only to compare their answers with it."""
# ruff: noqa

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from mux.workspace import Workspace
from mux.config.schema import ReviewSettings
from mux.scheduler.next_step import TaskView

from mux.model import *
from mux.runs.send_back import MAX_ROUNDS
from mux.scheduler.next_step import Step, next_step, why_unfinished
from mux.tasks import approval as gate


_Step = tuple[Card, Landing | None, bool]


def compare(ws: Workspace, panel: ReviewSettings, views: list[TaskView], *, whole: bool) -> None:
    """Log where the two differ. `whole` means that `views` should cover every due task."""
    new = {view.card.task.id: next_step(view) for view in views}
    old: dict[int, set[Step]] = {}
    order = ws.board.orders.get(RunOrder)
    found = [
        (c.task.id, Step.SEND_BACK if f else Step.QUEUE)
        for c, _, f in _steps(ws, panel, held=False)
    ]
    found += [(card.task.id, Step.REVIEW) for card in (_waiting(ws, panel) if panel.voters else ())]
    found += [(i, Step.COLLECT) for i in ws.board.tasks.to_auto_close() if _is_ready(ws, i)]
    found += [
        (run.task_id, Step.RELAUNCH)
        for run in due(ws)
        if not ws.board.landings.queued_for(run.task_id)
    ]
    for view in views:
        if order and view.card.task.state in STARTED and _was_interrupted(ws, view.card, order):
            found.append((view.card.task.id, Step.RESUME))
    for task_id, step in found:
        old.setdefault(task_id, set()).add(step)
    for task_id in {*new, *(old if whole else ())}:
        _note(
            task_id,
            sorted(map(str, old.get(task_id, ()))),
            [str(s) for s in [new.get(task_id)] if s],
        )


def _note(task_id: int, old: list[str], new: list[str]) -> None:
    if old != new:
        logging.error("the deciders differ on task %s: old %s, new %s", task_id, old, new)


def _order(ws: Workspace) -> RunOrder | None:
    order = ws.board.orders.get(RunOrder)
    return order if order and order.merge else None


def _steps(
    ws: Workspace, panel: ReviewSettings, *, held: bool, only: int | None = None
) -> list[_Step]:
    """The due steps, read in one transaction so that a new failure is not taken for new work."""
    with ws.board.transaction(write=False):
        cards = [ws.board.card(only)] if only else _candidates(ws)
        return [step for step in _due(ws, cards) if _is_held(ws, panel, *step) is held]


def _candidates(ws: Workspace) -> list[Card]:
    if _order(ws):
        return ws.board.cards(*STARTED, here=True)
    return [ws.board.card(row.task_id) for row in ws.board.landings.returned()]


def _due(ws: Workspace, cards: list[Card]) -> Iterator[_Step]:
    board, order = ws.board, _order(ws)
    for card in cards:
        task = card.task
        if not (task.state is State.REVIEW and task.worktree and card.is_at_rest):
            continue
        if task.closes_automatically or task.read_only or card.awaited:
            continue
        last = board.landings.last_for(task.id)
        if (last and last.exit_code is None) or board.operations.open_on(task.id):
            continue
        failed = current_failure(ws, task)
        if (
            order
            and failed
            and failed.created_at >= order.since
            and not _base_may_be_fixed(ws, card, failed)
        ):
            if failed.actor == SUPERVISOR.name and _is_for_agent(ws, failed):
                yield card, failed, True
            continue
        if card.queued or (card.attention and not (order and failed)):
            continue
        turn = board.turns.last_of(task.id)
        began = turn.started_at if turn else 0
        if last and last.returned_at:
            if began >= last.returned_at:
                yield card, last, False
            elif order and _was_never_told(card, last.returned_at):
                yield card, last, True
        elif task.is_racing:
            continue
        elif order and not (last and last.lands and not last.exit_code and last.created_at > began):
            yield card, last, False  # But not work that the user has undone, or added since.


def _is_for_agent(ws: Workspace, failed: Landing) -> bool:
    """Whether to send this failure to the agent. It is asked for a commit message only once."""
    if not failed.fault or failed.rounds >= MAX_ROUNDS:
        return False
    if failed.fault is Fault.MESSAGE:
        return may_ask_agent(ws, failed) and not was_asked_for(ws, failed)
    return True


def _is_held(
    ws: Workspace, panel: ReviewSettings, card: Card, last: Landing | None, failed: bool
) -> bool:
    only_checked = last and last.returned_at and not last.lands
    if failed or only_checked or gate.is_clear(card, panel):
        return False
    return not why_unfinished(ws.board.turns.last_of(card.task.id))


def _was_never_told(card: Card, returned_at: float) -> bool:
    """Whether mux was killed after recording the send-back and before resuming the agent."""
    return bool(card.run and card.run.started_at < returned_at and not card.run.live)


def _base_may_be_fixed(ws: Workspace, card: Card, failed: Landing) -> bool:
    """Whether the check failed on the target itself, and something has landed there since."""
    base_failed = card.verdict and card.verdict.result is CheckStatus.RED_BASE
    return bool(base_failed and failed.lands and ws.board.landings.any_landed_after(failed))


def _waiting(ws: Workspace, panel: ReviewSettings) -> Iterator[Card]:
    """The cards that need a step: those about to land unattended, and those in an active loop."""
    board = ws.board
    driven = board.reviews.driven()
    own = board.cards(State.REVIEW, here=True) if panel.auto else map(board.card, driven)
    for card in (
        *(c for c, _, _ in _steps(ws, panel, held=True)),
        *(c for c in own if _is_free(ws, c)),
    ):
        is_open = card.task.id in driven or not gate.is_clear(card, panel)
        if is_open and not _is_with_coder(ws, card):
            yield card


def _is_free(ws: Workspace, card: Card) -> bool:
    task, board = card.task, ws.board
    if (
        not task.worktree
        or task.closes_automatically
        or task.read_only
        or card.awaited
        or card.attention
    ):
        return False
    if board.landings.queued_for(task.id) or board.operations.open_on(task.id):
        return False
    if card.is_reviewed and card.review and card.review.overridden_by and not card.review.driven:
        return False
    turn = board.turns.last_of(task.id)
    is_finished = turn and turn.outcome is Outcome.COMPLETED  # A screen suffices: nothing lands.
    return bool(is_finished and card.is_at_rest and not card.queued)


def _is_with_coder(ws: Workspace, card: Card) -> bool:
    """Whether a running agent has the findings, and has yet to begin its turn."""
    review = card.review
    if not (review and review.returned_at and card.is_running):
        return False
    return _answer_to(ws, review) is None


def _answer_to(ws: Workspace, review: Review) -> Turn | None:
    turn = ws.board.turns.last_of(review.task_id)
    return turn if turn and review.returned_at and turn.started_at >= review.returned_at else None


def _is_ready(ws: Workspace, task_id: int, *, awaited: bool = False) -> bool:
    board = ws.board
    with board.transaction(write=False):
        card = board.card(task_id)
        task = card.task
        if task.state is not State.REVIEW or task.attention or card.awaited or card.queued:
            return False
        if not card.is_at_rest or board.operations.open_on(task_id):
            return False
        if not task.parent:
            return not board.landings.queued_for(task_id)
        if board.operations.open_on(task.parent) or board.landings.queued_for(task.parent):
            return False
        writes = task.files and not task.read_only
        return awaited or not writes or board.card(task.parent).is_at_rest


def _was_interrupted(ws: Workspace, card: Card, order: RunOrder) -> bool:
    """Whether a kill, a reboot or `mux down` interrupted an agent that the order should resume.

    An agent is resumed at most once each time that the order is given, so restarts cannot loop.
    """
    run = card.run
    is_unattended = order.is_unattended
    if not (is_unattended and run and run.ended_at) or run.started_at >= order.given:
        return False
    if run.id in order.not_resumed or card.task.lease_until:
        return False
    if run.cause is Cause.SHUT_DOWN:
        turn = ws.board.turns.last_of(card.task.id)
        was_at_work = turn is None or (turn.outcome is Outcome.INTERRUPTED and not card.attention)
        return bool(card.queued or (was_at_work and card.task.state is State.DOING))
    return bool(
        run.remedy is RecoveryAction.REVIVE and not run.stopped and (run.unfinished or card.queued)
    )


def due(ws: Workspace) -> list[Run]:
    """The runs whose recovery is due, except retries: the observer sends those as"""
    planned = (
        run for run in ws.board.runs.awaiting_recovery() if run.remedy is not RecoveryAction.RETRY
    )
    return [run for run in planned if (run.remedy_at or 0) <= time.time()]


def may_ask_agent(ws: Workspace, failed: Landing) -> bool:
    """Whether to ask the agent: the user gave no message, and mux can read its replies."""
    turns = ws.board.turns.of_task(failed.task_id)
    return not failed.message and any(turn.last_message or turn.commit_message for turn in turns)


def was_asked_for(ws: Workspace, failed: Landing) -> bool:
    """Whether the agent was already asked for a commit message before this landing."""
    earlier = ws.board.landings.last_before(failed)
    return bool(failed.rounds and earlier and earlier.fault is Fault.MESSAGE)


def current_failure(ws: Workspace, task: Task) -> Landing | None:
    """The failed landing that the task's newest flag is about."""
    landing_id = task.flags[-1].landing if task.flags else None
    return ws.board.landings.get(landing_id) if landing_id else None
