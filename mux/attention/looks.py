"""A card's status badge and its position on the board, shared by all front ends."""

from collections.abc import Iterable
from dataclasses import dataclass

from mux.attention import inbox
from mux.attention.inbox import Need
from mux.attention.overview import Item
from mux.errors import Conflict
from mux.model import CLOSED, UNSTARTED, Checked, State, Status

COLUMNS = {
    "To do": UNSTARTED,
    "Doing": (State.DOING,),
    "Review": (State.REVIEW,),
    "Done": CLOSED,
}


@dataclass(frozen=True)
class Look:
    """A status badge. `tone` is a theme colour's name. A `strong` badge is drawn to stand out."""

    glyph: str
    word: str
    tone: str
    strong: bool = False


NEEDS_YOU = Look("◆", "needs you", "warning", strong=True)
CONFLICT = Look("✗", "conflict", "error", strong=True)
FAILED = Look("✗", "failed", "error", strong=True)
READY = Look("★", "ready", "success", strong=True)
HEALING = Look("◔", "healing", "secondary")
REVIEWING = Look("◔", "reviewing", "secondary")
UNAPPROVED = Look("✗", "unapproved", "error", strong=True)
MERGE_BLOCKED = Look("◆", "blocked", "warning", strong=True)
PUBLISHED = Look("↗", "published", "primary")
STOPPED = Look("■", "stopped", "muted")
BLOCKED = Look("◌", "blocked", "muted")
CLAIMED = Look("●", "claimed", "primary")
BY_STATUS = {
    Status.STARTING: Look("◔", "starting", "primary"),
    Status.WORKING: Look("●", "working", "primary"),
    Status.WAITING: NEEDS_YOU,
    Status.IDLE: Look("○", "idle", "foreground"),
    Status.COMPACTING: Look("◐", "compacting", "secondary"),
    Status.LIMITED: Look("◆", "limited", "warning", strong=True),
    Status.EXITED: Look("■", "exited", "muted"),
    Status.UNKNOWN: Look("?", "unknown", "warning"),
}
BY_STATE = {
    State.BACKLOG: Look("◌", "backlog", "muted"),
    State.TODO: Look("○", "queued", "foreground"),
    State.DONE: Look("✓", "done", "success"),
    State.DISCARDED: Look("×", "discarded", "muted"),
}


def look_of(item: Item) -> Look:
    card, task = item.card, item.card.task
    if item.busy:
        return Look("◔", item.busy, "secondary")
    if row := item.landing:
        doing = "reverting" if row.undoes else "merging" if row.lands else "checking"
        doing = "pushing" if row.publishes else doing
        return Look("◔", doing, "secondary")
    if inbox.is_healing(card):
        return HEALING
    if card.is_with_reviewers and task.state is State.REVIEW:
        return REVIEWING
    if card.waits_for_others:
        return PUBLISHED
    if item.failure:
        return CONFLICT if item.failure.exit_code == Conflict.exit_code else FAILED
    if card.attention and card.status is not Status.LIMITED:
        return NEEDS_YOU
    if item.entry and item.entry.need is Need.FAILURE:
        return FAILED if card.verdict and card.verdict.result is Checked.FAILED else CONFLICT
    if card.blocked:
        return BLOCKED
    if task.state in BY_STATE:
        return BY_STATE[task.state]
    if task.state is State.REVIEW and card.status in (None, Status.IDLE, Status.EXITED):
        if card.merge_blockers:
            return MERGE_BLOCKED
        review = card.current_review
        return UNAPPROVED if review and review.votes and not review.passes else READY
    if card.status is Status.EXITED and card.run and card.run.stopped:
        return STOPPED
    return BY_STATUS[card.status] if card.status else CLAIMED


def arrange(items: Iterable[Item]) -> list[list[Item]]:
    """Sort cards into columns. Those needing attention come first; in Done, the newest do."""

    def place(item: Item) -> tuple[float, ...]:
        task = item.card.task
        if task.state in CLOSED:
            return (-task.state_at, -task.id)
        priority = task.priority if task.state in UNSTARTED else 0
        return (not item.card.attention, task.state is State.BACKLOG, -priority, task.id)

    ordered = sorted(items, key=place)
    return [[i for i in ordered if i.card.task.state in states] for states in COLUMNS.values()]
