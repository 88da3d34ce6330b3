"""The records that all layers share. docs/dev/architecture.md defines the words."""

from mux.model.card import Card
from mux.model.journal import (
    SUPERVISOR,
    TRY,
    USER,
    WARNING,
    Action,
    Actor,
    Event,
    Operation,
    Progress,
)
from mux.model.landing import Checked, Ci, Clash, Fault, Landing, Pull, PullState, Strategy, Verdict
from mux.model.messages import Delivery, Message, Purpose, Thread
from mux.model.notes import PROJECT, Handoff, Note
from mux.model.plans import Plan
from mux.model.reviews import Finding, Review, Severity, Stance, Vote
from mux.model.runs import (
    STALLED,
    Outcome,
    Remedy,
    Run,
    Source,
    Spent,
    Status,
    Turn,
    Usage,
)
from mux.model.tasks import CLOSED, MAX_PROMPT_BYTES, STARTED, UNSTARTED, Comment, Spec, State, Task
from mux.model.texts import Hit, Kind
from mux.model.work import BlockerKind, LeftOut, MergeBlocker

__all__ = [
    "CLOSED",
    "MAX_PROMPT_BYTES",
    "PROJECT",
    "STALLED",
    "STARTED",
    "SUPERVISOR",
    "TRY",
    "UNSTARTED",
    "USER",
    "WARNING",
    "Action",
    "Actor",
    "BlockerKind",
    "Card",
    "Checked",
    "Ci",
    "Clash",
    "Comment",
    "Delivery",
    "Event",
    "Fault",
    "Finding",
    "Handoff",
    "Hit",
    "Kind",
    "Landing",
    "LeftOut",
    "MergeBlocker",
    "Message",
    "Note",
    "Operation",
    "Outcome",
    "Plan",
    "Progress",
    "Pull",
    "PullState",
    "Purpose",
    "Remedy",
    "Review",
    "Run",
    "Severity",
    "Source",
    "Spec",
    "Spent",
    "Stance",
    "State",
    "Status",
    "Strategy",
    "Task",
    "Thread",
    "Turn",
    "Usage",
    "Verdict",
    "Vote",
]  # fmt: skip
