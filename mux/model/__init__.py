"""The records that all layers share. docs/dev/architecture.md defines the words.

Every command loads these, and a dataclass takes five times as long to define as a NamedTuple. So a
plain value is a NamedTuple, unless it is stored or sent as JSON, where a tuple would be an array.
"""

from mux.model.card import Card, Need
from mux.model.dev_servers import DevServer
from mux.model.evidence import Checking, Evidence, NewTests
from mux.model.flags import ALL_FLAGS, RUN_FLAGS, Flag, FlagKind
from mux.model.imports import ImportedItem
from mux.model.journal import SUPERVISOR, USER, WARNING, Action, Actor, Event, OperationState
from mux.model.landing import (
    CheckStatus,
    Ci,
    Fault,
    Landing,
    LandingState,
    PredictedConflict,
    Pull,
    PullState,
    Route,
    Strategy,
    Verdict,
)
from mux.model.messages import Delivery, Message, NoteKind, Purpose, Thread
from mux.model.notes import PROJECT, Handoff, Note
from mux.model.orders import RunOrder, TryOrder
from mux.model.plans import Plan
from mux.model.reviews import Finding, Review, Severity, Vote, VoteResult
from mux.model.runs import (
    Call,
    Cause,
    Drift,
    Outcome,
    RecoveryAction,
    RecoveryAttempt,
    Run,
    Source,
    Status,
    Turn,
    Usage,
    UsageReport,
)
from mux.model.states import LandingEvent, TaskEvent
from mux.model.tasks import (
    CLOSED,
    MAX_PROMPT_BYTES,
    OPEN,
    STARTED,
    UNSTARTED,
    Comment,
    FeedbackKind,
    LockedTask,
    Spec,
    State,
    Task,
)
from mux.model.texts import Hit, Kind
from mux.model.work import BlockerKind, LeftOut, MergeBlocker
