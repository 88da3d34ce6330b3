"""The transition tables of tasks and landings. docs/dev/states.md is generated from them."""

from collections.abc import Collection
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from mux.model.flags import ALL_FLAGS, TURN_FLAGS, FlagKind
from mux.model.landing import LandingState
from mux.model.tasks import CLOSED, OPEN, STARTED, UNSTARTED, State

S = TypeVar("S", State, LandingState)


class Transition(NamedTuple, Generic[S]):
    """An event leads from any of `sources` to the one of `targets` that its caller names."""

    sources: tuple[S, ...]
    targets: tuple[S, ...]
    clears: Collection[FlagKind] = ()


class TaskEvent(StrEnum):
    """What can move a card."""

    CLAIM = "claim"
    START_BY_HAND = "start by hand"
    ROLL_BACK_START = "roll back a start"
    RELEASE = "release or lease expiry"
    FINISH_WITHOUT_WORKTREE = "done, with no worktree"
    BEGIN_TURN = "a turn begins"
    FINISH_TURN = "a turn ends with work"
    END_LAST_SUBTASK = "its last subtask ends"
    DECLARE_FINISHED = "done, with a worktree"
    PUBLISH = "publish"
    MERGE = "merge"
    MERGE_AND_KEEP = "merge and keep"
    DISCARD = "discard"
    UNDO = "undo"
    REOPEN = "reopen"
    MOVE_TO_WORK = "move between doing and review"
    MOVE_ASIDE = "move elsewhere"
    PARK = "restore a backup"


_NOT_DISCARDED = (*OPEN, State.DONE)
TASK_TRANSITIONS: dict[TaskEvent, Transition[State]] = {
    TaskEvent.CLAIM: Transition((State.TODO,), (State.DOING,), ALL_FLAGS),
    TaskEvent.START_BY_HAND: Transition(UNSTARTED, (State.DOING,), ALL_FLAGS),
    TaskEvent.ROLL_BACK_START: Transition(STARTED, _NOT_DISCARDED),
    TaskEvent.RELEASE: Transition((State.DOING,), (State.TODO,)),
    TaskEvent.FINISH_WITHOUT_WORKTREE: Transition((*UNSTARTED, State.DOING), (State.DONE,)),
    TaskEvent.BEGIN_TURN: Transition((State.REVIEW,), (State.DOING,)),
    TaskEvent.FINISH_TURN: Transition((State.DOING,), (State.REVIEW,), TURN_FLAGS),
    TaskEvent.END_LAST_SUBTASK: Transition((State.DOING,), (State.REVIEW,)),
    TaskEvent.DECLARE_FINISHED: Transition(OPEN, (State.REVIEW,), ALL_FLAGS),
    TaskEvent.PUBLISH: Transition(OPEN, (State.REVIEW,)),
    # An outside worker takes no lock, so it may finish a card that is being merged or discarded.
    TaskEvent.MERGE: Transition(_NOT_DISCARDED, (State.DONE,), ALL_FLAGS),
    TaskEvent.DISCARD: Transition(_NOT_DISCARDED, (State.DISCARDED,), ALL_FLAGS),
    TaskEvent.MERGE_AND_KEEP: Transition((State.REVIEW,), (State.DOING,)),
    TaskEvent.UNDO: Transition(CLOSED, OPEN, ALL_FLAGS),
    TaskEvent.REOPEN: Transition((State.DONE,), (State.DOING,)),
    TaskEvent.MOVE_TO_WORK: Transition(STARTED, STARTED, ALL_FLAGS),
    TaskEvent.MOVE_ASIDE: Transition(tuple(State), (*UNSTARTED, State.DONE), ALL_FLAGS),
    TaskEvent.PARK: Transition(UNSTARTED, (State.BACKLOG,)),
}


class LandingEvent(StrEnum):
    """What can happen to a row of the merge queue."""

    LAND = "land"
    PASS_CHECK = "pass, when only checked"
    FAIL = "fail"
    CANCEL = "cancel"
    SEND_BACK = "send back"
    STOP_WAITING = "stop waiting for the agent"


_QUEUED, _FAILED, _SENT_BACK = LandingState.QUEUED, LandingState.FAILED, LandingState.SENT_BACK
LANDING_TRANSITIONS: dict[LandingEvent, Transition[LandingState]] = {
    # Recovery may find that the target did move, after the row has failed or been cancelled.
    LandingEvent.LAND: Transition(
        (_QUEUED, _FAILED, LandingState.CANCELLED), (LandingState.LANDED,)
    ),
    LandingEvent.PASS_CHECK: Transition((_QUEUED,), (LandingState.CHECKED,)),
    LandingEvent.FAIL: Transition((_QUEUED,), (_FAILED,)),
    LandingEvent.CANCEL: Transition((_QUEUED,), (LandingState.CANCELLED,)),
    LandingEvent.SEND_BACK: Transition((_FAILED, _SENT_BACK), (_SENT_BACK,)),
    LandingEvent.STOP_WAITING: Transition((_SENT_BACK,), (_FAILED,)),
}
