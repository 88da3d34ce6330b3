"""A card's status badge and its position on the board, shared by all front ends."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mux.errors import Conflict
from mux.model import (
    CLOSED,
    UNSTARTED,
    Card,
    Cause,
    Checking,
    CheckStatus,
    FlagKind,
    Need,
    Outcome,
    State,
    Status,
)
from mux.views import inbox
from mux.views.overview import Item

COLUMNS = {
    "To do": UNSTARTED,
    "Doing": (State.DOING,),
    "Review": (State.REVIEW,),
    "Done": CLOSED,
}


@dataclass(frozen=True)
class Badge:
    """A status badge. `tone` is a theme colour's name. A `strong` badge is drawn to stand out."""

    glyph: str
    word: str
    tone: str
    strong: bool = False


NEEDS_YOU = Badge("◆", "needs you", "warning", strong=True)
CONFLICT = Badge("✗", "conflict", "error", strong=True)
FAILED = Badge("✗", "failed", "error", strong=True)
READY = Badge("★", "ready", "success", strong=True)
HEALING = Badge("◔", "healing", "secondary")
WAITS_OUT_LIMIT = Badge("◔", "limited", "secondary")
VOTING = Badge("◔", "voting", "secondary")
CHECKING = Badge("◔", "checking", "secondary")
UNCHECKED = Badge("◔", "to check", "secondary")
UNAPPROVED = Badge("✗", "unapproved", "error", strong=True)
NEEDS_VOTES = Badge("◆", "no votes", "warning", strong=True)
MERGE_BLOCKED = Badge("◆", "blocked", "warning", strong=True)
PUBLISHED = Badge("↗", "published", "primary")
STOPPED = Badge("■", "stopped", "muted")
BLOCKED = Badge("◌", "blocked", "muted")
CLAIMED = Badge("●", "claimed", "primary")
BY_STATUS = {
    Status.STARTING: Badge("◔", "starting", "primary"),
    Status.WORKING: Badge("●", "working", "primary"),
    Status.WAITING: NEEDS_YOU,
    Status.IDLE: Badge("○", "idle", "foreground"),
    Status.COMPACTING: Badge("◐", "compacting", "secondary"),
    Status.LIMITED: Badge("◆", "limited", "warning", strong=True),
    Status.EXITED: Badge("■", "exited", "muted"),
    Status.UNKNOWN: Badge("?", "unknown", "warning"),
}
BY_STATE = {
    State.BACKLOG: Badge("◌", "backlog", "muted"),
    State.TODO: Badge("○", "to do", "foreground"),
    State.DONE: Badge("✓", "done", "success"),
    State.DISCARDED: Badge("×", "discarded", "muted"),
}
_DIALOGS: dict[Cause | None, str] = {Cause.APPROVAL: "approval", Cause.QUESTION: "question"}
_TURN_ENDS: dict[Outcome | None, str] = {
    Outcome.INTERRUPTED: "interrupted",
    Outcome.FAILED: "error",
    Outcome.PAUSED: "paused",
}
_FLAGS = {
    FlagKind.QUESTION: "question",
    FlagKind.COMPACTION_HUNG: "stalled",
    FlagKind.MESSAGE: "undelivered",
    FlagKind.START_FAILED: "not started",
    FlagKind.START_INTERRUPTED: "not started",
    FlagKind.RECOVERY: "stuck",
    FlagKind.WORKTREE: "worktree",
    FlagKind.UNPUSHED: "not pushed",
    FlagKind.NOT_MERGED: "not merged",
    FlagKind.NOT_REVIEWED: "no votes",
    FlagKind.NOT_COLLECTED: "not merged",
    FlagKind.LANDING_FAILED: "not merged",
    FlagKind.CONFLICTS: "conflict",
    FlagKind.REVIEW_STOPPED: "unapproved",
    FlagKind.UNDONE: "undone",
    FlagKind.PULL_OUTDATED: "not pushed",
    FlagKind.PULL_CLOSED: "closed",
    FlagKind.TRY_STUCK: "stuck",
}


def badge_of(item: Item) -> Badge:
    card, task = item.card, item.card.task
    if item.busy:
        return Badge("◔", item.busy, "secondary")
    if row := item.landing:
        doing = "reverting" if row.undoes else "merging" if row.lands else "checking"
        doing = "pushing" if row.publishes else doing
        return Badge("◔", doing, "secondary")
    if inbox.is_healing(card):
        return WAITS_OUT_LIMIT if card.status is Status.LIMITED else HEALING
    if card.is_under_review and task.state is State.REVIEW:
        return VOTING
    if card.waits_for_others:
        return PUBLISHED
    if item.failure:
        return CONFLICT if item.failure.exit_code == Conflict.exit_code else FAILED
    if card.attention and card.status is not Status.LIMITED:
        return replace(NEEDS_YOU, word=_kind_of_need(card))
    if card.checking and not card.conflicts_with_base:
        return CHECKING if card.checking is Checking.RUNNING else UNCHECKED
    if item.entry and item.entry.need is Need.FAILURE:
        return FAILED if card.verdict and card.verdict.result is CheckStatus.FAILED else CONFLICT
    if card.blocked:
        return BLOCKED
    if task.state in BY_STATE:
        return BY_STATE[task.state]
    if task.state is State.REVIEW and card.status in (None, Status.IDLE, Status.EXITED):
        if card.merge_blockers:
            return MERGE_BLOCKED
        review = card.current_review
        if review and review.votes and not review.passes:
            return UNAPPROVED
        return NEEDS_VOTES if item.needs_approval and not (review and review.is_approved) else READY
    if card.status is Status.EXITED and card.run and card.run.stopped:
        return STOPPED
    return BY_STATUS[card.status] if card.status else CLAIMED


def _kind_of_need(card: Card) -> str:
    """What a card that needs the user wants, in a word or two."""
    run, flag = card.run, card.shown_flag
    if card.task.stranger:
        return "untrusted"
    if card.is_lost:
        return "unreachable"
    if run and card.status is Status.WAITING:
        return _DIALOGS.get(run.cause, "dialog")
    if run and card.status and run.stalled:
        return "stalled"
    if flag and flag.kind is FlagKind.AGENT and run and card.status:
        if not run.live:
            return "stopped" if run.stopped else "exited"
        is_empty = run.outcome is Outcome.COMPLETED and not card.task.files
        return "no changes" if is_empty else _TURN_ENDS.get(run.outcome, NEEDS_YOU.word)
    if flag:
        return _FLAGS.get(flag.kind, NEEDS_YOU.word)
    if card.question or card.paused_with:
        return "question" if card.question else "paused"
    return "blocked" if card.blocked else "feedback"


def arrange(items: Iterable[Item]) -> list[list[Item]]:
    """Sort cards into columns. The inbox's order comes first; in Done, the newest do."""

    def place(item: Item) -> tuple[float, ...]:
        task = item.card.task
        if task.state in CLOSED:
            return (-task.state_at, -task.id)
        priority = task.priority if task.state in UNSTARTED else 0
        entry = item.entry
        urgency = entry.urgency[:4] if entry else (len(Need), 0, 0, 0)
        return (*urgency, task.state is State.BACKLOG, -priority, task.id)

    ordered = sorted(items, key=place)
    return [[i for i in ordered if i.card.task.state in states] for states in COLUMNS.values()]
