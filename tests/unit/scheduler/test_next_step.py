"""`next_step` as a table. Each row changes a finished task with an idle agent, at time 100."""

from dataclasses import replace

import pytest

from mux.config.schema import ReviewSettings
from mux.model import (
    Card,
    Cause,
    Fault,
    Flag,
    FlagKind,
    Landing,
    LandingState,
    Outcome,
    RecoveryAction,
    Review,
    Run,
    RunOrder,
    Source,
    State,
    Status,
    Task,
    Turn,
    Vote,
    VoteResult,
)
from mux.model.reviews import requirements_digest
from mux.scheduler.next_step import Step, TaskView, next_step

TASK = Task(
    id=1, state=State.REVIEW, created_at=0, state_at=0, worktree="w", files=1, tree="t",
    measured_from="f",
)  # fmt: skip
RUN = Run(
    id=1, task_id=1, agent="a", host="", token="", started_at=10, status=Status.IDLE, status_at=0
)
TURN = Turn(
    id=1, task_id=1, run_id=1, started_at=20, outcome=Outcome.COMPLETED, evidence=Source.HOOKS
)
LANDING = Landing(
    id=7, task_id=1, actor="supervisor", target="main", fork="f", snapshot="s", message="",
    created_at=30, state=LandingState.FAILED, fault=Fault.CHECK,
)  # fmt: skip
REVIEW = Review(
    id=1, task_id=1, tree="t", fork="f", snapshot="s", asked=requirements_digest(TASK),
    reviewers=["r"], quorum=1, binding=True, started_at=30, ended_at=31,
)  # fmt: skip
ORDER = RunOrder(slots=1, merge=True, since=15, given=15)


def view(*changes):
    """Each change is a dict with keys such as `task.state`, `run.live` or `is_busy`."""
    parts = {"task": TASK, "run": RUN, "turn": TURN, "landing": None, "order": None, "review": None}
    defaults, card, rest = {"landing": LANDING, "order": ORDER, "review": REVIEW}, {}, {}
    for key, value in (item for change in changes for item in change.items()):
        part, _, name = key.rpartition(".")
        if part in ("turn", "order"):
            parts[part] = (parts[part] or defaults[part])._replace(**{name: value})
        elif part in parts:
            parts[part] = replace(parts[part] or defaults[part], **{name: value})
        else:
            (card if part else rest)[name] = value
    card = {"after": {}, "queued": 0, "review": parts.pop("review")} | card
    rest = {"now": 100, "panel": ReviewSettings()} | rest
    return TaskView(card=Card(parts.pop("task"), parts.pop("run"), **card), **parts, **rest)


def voted(verdict):
    vote = Vote(review_id=1, reviewer="r", verdict=verdict, cached=False, reason="", reported=[])
    return {"review.votes": [vote]}


MERGING = {"order.merge": True}
FAILED = {"landing.id": 7, "task.flags": [Flag(FlagKind.LANDING_FAILED, "failed", 7)]}
SENT_BACK = {"landing.state": LandingState.SENT_BACK, "landing.returned_at": 40}
ANSWERED = {"turn.started_at": 50}
FLAGGED = {"task.flags": [Flag(FlagKind.AGENT, "look")]}
ENDED = {"run.ended_at": 25, "run.status": Status.EXITED}
DOING = {"task.state": State.DOING}
SUBTASK = {"task.parent": 9}
PANEL = {"panel": ReviewSettings(reviewers=["r"])}
AUTO = {"panel": ReviewSettings(reviewers=["r"], auto=True)}
APPROVED, REFUSED = voted(VoteResult.APPROVE), voted(VoteResult.REQUEST_CHANGES)
CRASHED = ENDED | DOING | {"run.remedy": RecoveryAction.RESTART, "run.remedy_at": 99}
LOST = ENDED | DOING | {"run.remedy": RecoveryAction.REVIVE, "run.unfinished": True}
SHUT_DOWN = ENDED | DOING | {"run.cause": Cause.SHUT_DOWN, "run.stopped": True}
CHECKED_UNASKED, IN_BACKGROUND = {"is_checked_unasked": True}, {"landing.background": True}
ROWS = {
    "no order": (None,),
    "an order that does not merge": (None, {"order.merge": False}),
    "finished work": (Step.QUEUE, MERGING),
    "its agent has gone": (Step.QUEUE, MERGING, ENDED),
    "flagged": (None, MERGING, FLAGGED),
    "read-only": (None, MERGING, {"task.read_only": True}),
    "racing": (None, MERGING, {"task.race": 1}),
    "picked": (Step.QUEUE, MERGING, {"task.race": 1, "task.picked": True}),
    "landed and undone": (None, MERGING, {"landing.state": LandingState.LANDED}),
    "undone after its last turn": (None, MERGING, {"undone_at": 40}),
    "undone before its last turn": (Step.QUEUE, MERGING, {"undone_at": 40}, ANSWERED),
    "landed and changed": (Step.QUEUE, MERGING, {"landing.state": LandingState.LANDED}, ANSWERED),
    "failed": (Step.SEND_BACK, MERGING, FAILED),
    "failed with no order": (None, FAILED),
    "failed before the order": (Step.QUEUE, MERGING, FAILED, {"order.since": 35}),
    "failed for the user": (None, MERGING, FAILED, {"landing.actor": "user"}),
    "failed by no fault": (None, MERGING, FAILED, {"landing.fault": None}),
    "failed in the last round": (Step.SEND_BACK, MERGING, FAILED, {"landing.rounds": 2}),
    "failed after all rounds": (None, MERGING, FAILED, {"landing.rounds": 3}),
    "failed on a base since fixed": (Step.QUEUE, MERGING, FAILED, {"base_may_be_fixed": True}),
    "failed, then flagged": (
        None, MERGING, FAILED, {"task.flags": FAILED["task.flags"] + FLAGGED["task.flags"]},
    ),
    "a message was asked for": (None, MERGING, FAILED, {"landing.fault": Fault.MESSAGE}),
    "a message may be asked for": (
        Step.SEND_BACK, MERGING, FAILED, {"landing.fault": Fault.MESSAGE},
        {"may_ask_for_message": True},
    ),
    "sent back": (None, MERGING, SENT_BACK),
    "sent back and answered": (Step.QUEUE, SENT_BACK, ANSWERED),
    "sent back but never told": (Step.SEND_BACK, MERGING, SENT_BACK, ENDED),
    "not yet approved": (Step.REVIEW, MERGING, PANEL),
    "approved": (Step.QUEUE, MERGING, PANEL, APPROVED),
    "refused": (Step.REVIEW, MERGING, PANEL, REFUSED),
    "findings with the agent": (None, MERGING, PANEL, REFUSED, {"review.returned_at": 40}),
    "findings answered": (Step.REVIEW, MERGING, PANEL, {"review.returned_at": 40}, ANSWERED),
    "only to be checked": (Step.QUEUE, AUTO, SENT_BACK, ANSWERED, {"landing.lands": False}),
    "perhaps unfinished": (Step.QUEUE, MERGING, PANEL, {"turn.evidence": Source.SCREEN}),
    "reviewers, unasked": (None, PANEL),
    "automatic review": (Step.REVIEW, AUTO, {"turn.evidence": Source.SCREEN}),
    "automatic review of half a turn": (None, AUTO, {"turn.outcome": Outcome.INTERRUPTED}),
    "automatic review, overridden": (None, AUTO, {"review.overridden_by": "user"}),
    "a loop that has yet to end": (Step.REVIEW, PANEL, APPROVED, {"is_driven": True}),
    "to be checked": (Step.CHECK, CHECKED_UNASKED),
    "checked already": (None, CHECKED_UNASKED, {"task.checked": "t"}),
    "checked before its reviewers": (Step.CHECK, CHECKED_UNASKED, MERGING, PANEL),
    "checked by its merge": (Step.QUEUE, CHECKED_UNASKED, MERGING),
    "left to the user, and checked": (Step.CHECK, CHECKED_UNASKED, MERGING, FLAGGED),
    "a stranger's is not checked": (None, CHECKED_UNASKED, {"task.stranger": "a"}),
    "its merge has failed, so no check": (None, CHECKED_UNASKED, FAILED),
    "edited since its check failed": (Step.CHECK, CHECKED_UNASKED, FAILED, IN_BACKGROUND),
    "failed in the background": (Step.SEND_BACK, MERGING, FAILED, IN_BACKGROUND),
    "undone, and failed there": (None, MERGING, FAILED, IN_BACKGROUND, {"undone_at": 40}),
    "a subtask": (Step.COLLECT, SUBTASK),
    "a subtask whose merge was undone": (None, SUBTASK, {"undone_at": 40}),
    "a subtask under an order": (Step.COLLECT, SUBTASK, MERGING, AUTO),
    "a flagged subtask": (None, SUBTASK, FLAGGED),
    "its parent is busy": (None, SUBTASK, {"parent_is_busy": True}),
    "its parent works": (None, SUBTASK, {"parent_is_at_rest": False}),
    "it has no work": (Step.COLLECT, SUBTASK, {"parent_is_at_rest": False, "task.files": 0}),
    "crashed": (Step.RELAUNCH, CRASHED, FLAGGED),
    "crashed just now": (None, CRASHED, {"run.remedy_at": 101}),
    "crashed while landing": (None, CRASHED, {"landing.state": LandingState.QUEUED}),
    "crashed and discarded": (None, CRASHED, {"task.state": State.DISCARDED}),
    "a retry": (None, CRASHED, {"run.remedy": RecoveryAction.RETRY}),
    "lost": (Step.RESUME, MERGING, LOST),
    "lost, on a worker": (Step.RESUME, LOST, {"order.merge": False, "order.labels": []}),
    "lost, with the user there": (None, LOST, {"order.merge": False}),
    "lost again": (None, MERGING, LOST, {"run.started_at": 16}),
    "lost, and did not come back": (None, LOST, {"order.not_resumed": [1]}),
    "shut down at work": (Step.RESUME, MERGING, SHUT_DOWN, {"turn.outcome": Outcome.INTERRUPTED}),
    "shut down at rest": (None, MERGING, SHUT_DOWN),
    "shut down with mail": (Step.RESUME, MERGING, SHUT_DOWN, {"card.queued": 1}),
}  # fmt: skip
NOT_FREE = {
    "in doing": DOING,
    "no worktree": {"task.worktree": None},
    "working": {"run.status": Status.WORKING},
    "in a turn": {"run.turn_id": 1},
    "background work": {"run.cause": Cause.BACKGROUND},
    "a queued message": {"card.queued": 1},
    "an awaited subtask": {"card.awaited": [2]},
    "busy": {"is_busy": True},
}


@pytest.mark.parametrize("row", ROWS)
def test_the_next_step(row):
    step, *changes = ROWS[row]
    assert next_step(view(*changes)) is step


@pytest.mark.parametrize("why", NOT_FREE)
def test_no_feature_acts_on_a_task_that_is_not_free(why):
    for row in ("finished work", "failed", "automatic review", "a subtask", "to be checked"):
        assert next_step(view(*ROWS[row][1:], NOT_FREE[why])) is None
