"""Decides what the supervisor does next with a started task. Pure functions of a `TaskView`.

A step that is killed is simply taken again, since it is decided from the board alone. What is under
way needs no decision: open operations, queued landings and unfinished reviews are just finished.
"""

from dataclasses import dataclass
from enum import StrEnum

from mux.config.schema import ReviewSettings
from mux.model import (
    STARTED,
    SUPERVISOR,
    Card,
    Cause,
    Fault,
    FlagKind,
    Landing,
    Outcome,
    RecoveryAction,
    RunOrder,
    Source,
    State,
    Turn,
)
from mux.runs.send_back import MAX_ROUNDS
from mux.tasks import approval
from mux.tasks.turns import question_in


class Step(StrEnum):
    """What to do with a task. If several apply, the earliest here is taken first."""

    RELAUNCH = "relaunch"
    """Carry out the recovery that the watchdog has planned."""
    COLLECT = "collect"
    """Close a subtask, or a read-only task with a role."""
    SEND_BACK = "send back"
    CHECK = "check"
    """Check finished work in the background."""
    REVIEW = "review"
    QUEUE = "queue"
    RESUME = "resume"
    """Bring back an interrupted agent, once a slot is free."""


@dataclass(frozen=True, kw_only=True)
class TaskView:
    """All that the decision depends on, as of one moment. `landing` and `turn` are the last."""

    card: Card
    now: float
    panel: ReviewSettings
    order: RunOrder | None = None
    landing: Landing | None = None
    turn: Turn | None = None
    undone_at: float = 0
    """When a merge of it was last undone."""
    is_busy: bool = False
    """It has an open operation or a queued landing."""
    is_driven: bool = False
    """Its review loop goes on without an order."""
    parent_is_busy: bool = False
    parent_is_at_rest: bool = True
    may_ask_for_message: bool = False
    """Its commit message was refused, and its agent can be asked for one and has not been."""
    base_may_be_fixed: bool = False
    """The check failed on the target itself, and something has landed there since."""
    is_checked_unasked: bool = False
    """The settings and the order let its work be checked in the background."""
    sends_back_failures: bool = False

    @property
    def is_undone(self) -> bool:
        """Whether its merge was undone, with no turn since. Only the user lands it again."""
        return self.undone_at > (self.turn.started_at if self.turn else 0)


def next_step(view: TaskView) -> Step | None:
    if view.card.task.state not in STARTED:
        return None
    if _is_relaunch_due(view):
        return Step.RELAUNCH
    if _is_free(view):
        step = _for_finished_work(view)
        if step in (None, Step.REVIEW) and _needs_check(view):  # Reviewers get the evidence too.
            return Step.CHECK
        if step:
            return step
    return Step.RESUME if _was_interrupted(view) else None


def why_unfinished(turn: Turn | None) -> str | None:
    """Why the turn does not prove that the work is finished, or None."""
    if turn is None or turn.outcome is not Outcome.COMPLETED:
        return "its agent has not completed a turn"
    if turn.evidence is Source.SCREEN:
        return "only its screen says that it has finished"
    return "its last message is a question" if question_in(turn.last_message) else None


def _is_relaunch_due(view: TaskView) -> bool:
    run = view.card.run
    if not (run and run.remedy_at) or (view.landing and view.landing.is_queued):
        return False
    # A retry needs no new run: the observer sends it as a message.
    return run.remedy is not RecoveryAction.RETRY and run.remedy_at <= view.now


def _is_free(view: TaskView) -> bool:
    """Whether the work is finished, and neither its agent nor anyone else is acting on it."""
    card = view.card
    is_finished = card.task.state is State.REVIEW and card.task.worktree and not card.awaited
    return bool(is_finished and card.is_at_rest and not view.is_busy)


def _for_finished_work(view: TaskView) -> Step | None:
    card, last = view.card, view.landing
    if card.task.closes_automatically:
        return Step.COLLECT if _can_be_collected(view) else None
    if card.task.read_only:
        return None
    step = _towards_landing(view)
    is_only_checked = step is Step.QUEUE and last and last.is_sent_back and not last.lands
    if step is Step.SEND_BACK or is_only_checked:
        return step
    is_approved = approval.is_clear(card, view.panel)
    # Work that may be unfinished is not held for reviewers: the attempt to queue it flags it.
    is_held = step is Step.QUEUE and not is_approved and not why_unfinished(view.turn)
    is_in_loop = _is_reviewed_unasked(view) and (view.is_driven or not is_approved)
    if (is_held or is_in_loop) and not _findings_are_with_agent(view):
        return Step.REVIEW
    return None if is_held else step


def _needs_check(view: TaskView) -> bool:
    card, task = view.card, view.card.task
    if not (view.is_checked_unasked and task.files) or task.stranger or card.queued:
        return False
    if (flag := task.flag_of(FlagKind.LANDING_FAILED)) and view.landing:
        has_lapsed = view.landing.background and task.checked != task.tree
        if flag.landing == view.landing.id and view.landing.fault and not has_lapsed:
            return False
    if view.sends_back_failures and card.base_conflict not in (None, task.tried_conflict):
        return not (card.attention or card.waits_for_others)
    has_failed = card.verdict and not card.has_passed
    return task.checked != task.tree and not (has_failed or card.waits_for_others)


def _can_be_collected(view: TaskView) -> bool:
    task = view.card.task
    if task.flags or view.card.queued or view.parent_is_busy or view.is_undone:
        return False
    return view.parent_is_at_rest or task.read_only or not task.files


def _towards_landing(view: TaskView) -> Step | None:
    """Under `mux run --merge`, queue work and send failures back. In any mode, queue their fix."""
    card, last, flags = view.card, view.landing, view.card.task.flags
    order = view.order if view.order and view.order.merge else None
    failed = last if last and flags and flags[-1].landing == last.id else None
    if order and failed and failed.created_at >= order.since and not view.base_may_be_fixed:
        return Step.SEND_BACK if _is_for_agent(view, failed) else None
    if card.queued or (card.attention and not (order and failed)):
        return None
    began = view.turn.started_at if view.turn else 0
    if last and last.is_sent_back and last.returned_at:
        if began >= last.returned_at:
            return Step.QUEUE
        # mux was killed after recording the send-back, and before resuming the agent.
        was_never_told = card.run and not card.run.live and card.run.started_at < last.returned_at
        return Step.SEND_BACK if order and was_never_told else None
    # What is left after a landing is work that the user has added since.
    has_landed = last and last.lands and not last.has_failed and last.created_at > began
    return Step.QUEUE if order and not (has_landed or _is_for_user(view)) else None


def _is_for_user(view: TaskView) -> bool:
    """Whether only the user lands it. Adopting a pull request is no decision to merge it."""
    task = view.card.task
    return bool(task.is_racing or view.is_undone or task.pull_url)


def _is_for_agent(view: TaskView, failed: Landing) -> bool:
    if failed.actor != SUPERVISOR.name or not failed.fault or failed.rounds >= MAX_ROUNDS:
        return False
    if failed.background and (_is_for_user(view) or why_unfinished(view.turn)):
        return False
    return failed.fault is not Fault.MESSAGE or view.may_ask_for_message


def _is_reviewed_unasked(view: TaskView) -> bool:
    """Whether the reviewers look at this work although it is not about to land."""
    card, review = view.card, view.card.current_review
    if not (view.panel.voters and (view.panel.auto or view.is_driven)):
        return False
    if card.attention or card.queued or (review and review.overridden_by and not review.driven):
        return False
    # The screen's word is enough here, as nothing lands.
    return bool(view.turn and view.turn.outcome is Outcome.COMPLETED)


def _findings_are_with_agent(view: TaskView) -> bool:
    """Whether a running agent has the findings, and has yet to begin its turn."""
    review, turn = view.card.review, view.turn
    if not (review and review.returned_at and view.card.is_running):
        return False
    return not turn or turn.started_at < review.returned_at


def _was_interrupted(view: TaskView) -> bool:
    """Whether a kill, a reboot or `mux down` interrupted an agent that the order should resume.

    An agent is resumed at most once each time that the order is given, so restarts cannot loop.
    """
    card, run, order, turn = view.card, view.card.run, view.order, view.turn
    if not (order and order.is_unattended and run) or run.live or run.started_at >= order.given:
        return False
    if run.id in order.not_resumed or card.task.lease_until:
        return False
    if run.cause is Cause.SHUT_DOWN:
        was_at_work = turn is None or (turn.outcome is Outcome.INTERRUPTED and not card.attention)
        return bool(card.queued or (was_at_work and card.task.state is State.DOING))
    is_lost = run.remedy is RecoveryAction.REVIVE and not run.stopped
    return is_lost and bool(run.unfinished or card.queued)
