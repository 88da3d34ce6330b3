"""A card's status badge and its position on the board, shared by all front ends."""

from collections.abc import Iterable
from dataclasses import dataclass

from mux.errors import Conflict
from mux.model import CLOSED, UNSTARTED, CheckStatus, Need, State, Status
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
REVIEWING = Badge("◔", "reviewing", "secondary")
UNAPPROVED = Badge("✗", "unapproved", "error", strong=True)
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
    State.TODO: Badge("○", "queued", "foreground"),
    State.DONE: Badge("✓", "done", "success"),
    State.DISCARDED: Badge("×", "discarded", "muted"),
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
        return HEALING
    if card.is_under_review and task.state is State.REVIEW:
        return REVIEWING
    if card.waits_for_others:
        return PUBLISHED
    if item.failure:
        return CONFLICT if item.failure.exit_code == Conflict.exit_code else FAILED
    if card.attention and card.status is not Status.LIMITED:
        return NEEDS_YOU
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
