"""Flags: the stored reasons why a card needs the user's attention."""

from dataclasses import dataclass
from enum import StrEnum


class FlagKind(StrEnum):
    """What raised a flag. A task has at most one flag of each kind."""

    QUESTION = "question"
    AGENT = "agent"
    """A turn ended without finished work, or the agent exited, was paused or cannot be heard."""
    COMPACTION_HUNG = "compaction hung"
    MESSAGE = "message"
    START_FAILED = "start failed"
    START_INTERRUPTED = "start interrupted"
    RECOVERY = "recovery"
    """An interrupted operation cannot be finished."""
    WORKTREE = "worktree"
    """A takeover could not build its worktree, or a restored backup is out of date about it."""
    UNPUSHED = "unpushed"
    NOT_MERGED = "not merged"
    NOT_REVIEWED = "not reviewed"
    NOT_COLLECTED = "not collected"
    LANDING_FAILED = "landing failed"
    CONFLICTS = "conflicts"
    REVIEW_STOPPED = "review stopped"
    UNDONE = "undone"
    PULL_OUTDATED = "pull outdated"
    PULL_CLOSED = "pull closed"
    TRY_STUCK = "try stuck"


ALL_FLAGS = frozenset(FlagKind)
TURN_FLAGS = ALL_FLAGS - {FlagKind.PULL_CLOSED, FlagKind.TRY_STUCK}
"""What a finished turn settles: everything but trouble on GitHub or in the user's checkout."""
RUN_FLAGS = TURN_FLAGS - {
    FlagKind.QUESTION,
    FlagKind.LANDING_FAILED,
    FlagKind.CONFLICTS,
    FlagKind.REVIEW_STOPPED,
    FlagKind.UNDONE,
    FlagKind.PULL_OUTDATED,
}
"""What a new run settles. It changes no work and answers no question, so those flags stay."""


@dataclass(frozen=True)
class Flag:
    """One reason. `text` is only ever shown. `landing` is the id of the landing that failed."""

    kind: FlagKind
    text: str
    landing: int | None = None
