"""How a card is drawn.

Outside text enters the screen only as `Content(text)` or a part of `Content.assemble`, which parse
no markup, and only once `mux.util.text` has taken its control characters out.
"""

import time

from textual.content import Content

from mux.model import CLOSED, CheckStatus, State, VoteResult
from mux.util.text import age, one_line
from mux.views import inbox
from mux.views.badges import Badge, badge_of
from mux.views.overview import Item

MUTED = "$foreground 55%"
_CHECKS = {
    CheckStatus.PASSED: ("✓ check", "$success"),
    CheckStatus.FLAKY: ("✓ flaky", "$warning"),
    CheckStatus.FAILED: ("✗ check", "$error"),
    CheckStatus.RED_BASE: ("base fails", "$warning"),
}
_FULL_CONTEXT, _FILLING_CONTEXT = 80, 60


def colour_of(look: Badge) -> str:
    return "bold " * look.strong + (MUTED if look.tone == "muted" else f"${look.tone}")


def label_of(look: Badge) -> Content:
    return Content.styled(f"{look.glyph} {look.word}", colour_of(look))


def spread(left: Content, right: Content, width: int) -> Content:
    """Return a line with `left` and `right` at its two ends. `left` is cut if they do not fit."""
    room = max(0, width - right.cell_length - bool(right))
    return Content.assemble(left.truncate(room, ellipsis=True, pad=True), " " * bool(right), right)


def matches(item: Item, wanted: str) -> bool:
    """Whether each word is the card's id, or occurs in what describes it."""
    if not wanted:
        return True
    task = item.card.task
    facts = [task.title, task.state, badge_of(item).word, item.card.status, task.agent, task.role]
    facts.append(task.machine)
    text = " ".join(filter(None, [*facts, *task.labels])).casefold()
    return all(w.lstrip("#") == str(task.id) or w in text for w in wanted.casefold().split())


def counts(added: int, removed: int) -> Content:
    if not (added or removed):
        return Content()
    more, fewer = (f"{n // 1000}k" if n > 9999 else n for n in (added, removed))
    return Content.assemble((f"+{more}", "$success"), " ", (f"-{fewer}", "$error"))


def size_of(item: Item) -> Content:
    task = item.card.task
    return counts(task.added, task.removed) if task.files else Content()


def title_of(item: Item, digits: int = 0, tree: str = "") -> Content:
    """Return the task's id and title. A subtask gets the `tree` prefix, or else its parent's id."""
    task = item.card.task
    parent = tree or (f"↳{task.parent} " if task.parent else ""), "$secondary"
    mail = "✉ " * bool(item.card.unread), "bold $warning"
    title = f"{task.member}: {task.title}" if task.member else task.title
    style = MUTED if task.state in CLOSED else "bold"
    mark = ("✚ " * item.marked, "bold $accent")
    number = (f"{task.id:>{digits}} ", "bold $accent" if item.marked else MUTED)
    return Content.assemble(number, mark, parent, mail, (one_line(title), style))


def ago(moment: float) -> Content:
    waited = time.time() - moment
    return Content.styled(f"{age(waited) if waited >= 60 else 'now':>3}", MUTED)


def draw(item: Item, width: int) -> list[Content]:
    """The card's three lines."""
    task, look = item.card.task, badge_of(item)
    who = (
        "in your checkout"
        if item.card.tried
        else one_line((task.claimed_by if task.lease_until else task.agent) or "")
    )
    who += f"@{one_line(task.machine)}" if task.machine and task.worktree else ""
    agent = Content.styled(who, MUTED).truncate(max(4, width - len(look.word) - 3), ellipsis=True)
    when = ago(item.entry.since if item.entry else task.state_at)
    size = size_of(item)
    # Once the work waits for a review, how a merge would go matters more than the context.
    first = _merge_status(item) if task.state is State.REVIEW else Content()
    first = (
        first or _subtasks(item) or context(item, width - when.cell_length - size.cell_length - 2)
    )
    facts = [part for part in (first, size) if part] or [remark(item)]
    return [
        spread(title_of(item), Content(), width),
        spread(label_of(look), agent, width),
        spread(Content(" ").join(facts), when, width),
    ]


def _subtasks(item: Item) -> Content:
    ids = ",".join(map(str, item.card.open_children))
    return Content.styled(ids and f"↳ {ids}", "$secondary").truncate(11, ellipsis=True)


def _merge_status(item: Item) -> Content:
    card = item.card
    if card.clashes:
        return Content.styled(f"✗ with {one_line(','.join(card.rivals))}", "$error")
    if card.pull and card.pull.url:
        return Content.styled(f"#{card.pull.number} {card.pull.standing}", MUTED)
    if card.task.is_racing and card.racers:
        return Content.styled(f"vs {','.join(map(str, card.racers))}", "$secondary")
    review = card.current_review
    if review and not (review.passes and card.verdict):
        colour = "$success" if review.is_approved else "$error" if review.ended_at else MUTED
        approvals = len(review.who(VoteResult.APPROVE))
        return Content.styled(f"{approvals}/{len(review.reviewers)} approve", colour)
    if card.verdict is None:
        return Content.styled(f"{card.task.behind:,} behind" if card.task.behind else "", MUTED)
    return Content.styled(*_CHECKS[card.verdict.result])


def context(item: Item, room: int) -> Content:
    """Draw a bar for the context window in use. The percentage is left out if room is short."""
    percent = item.card.run.percent if item.card.run and item.card.status else None
    if percent is None:
        return Content()
    number = f" {percent:.0f}%" if room >= 8 else ""
    cells = max(3, min(10, room - len(number)))
    full = min(cells, max(1, round(cells * percent / 100)))
    colour = "$warning" if percent >= _FILLING_CONTEXT else "$primary"
    colour = "$error" if percent >= _FULL_CONTEXT else colour
    bar = ("━" * full, colour), ("─" * (cells - full), "$foreground 25%")
    return Content.assemble(*bar, (number, MUTED))


def remark(item: Item) -> Content:
    card = item.card
    if card.waits_for:
        return Content.styled(f"after {', '.join(map(str, card.waits_for))}", MUTED)
    if card.overlaps:
        return Content.styled(f"overlaps {', '.join(map(str, card.overlaps))}", MUTED)
    if card.run and inbox.is_healing(card):
        return Content.styled(one_line(card.run.healing), MUTED)
    reason = card.run.reason if card.run and item.running else ""
    return Content.styled(one_line(card.attention or card.outlook or reason), MUTED)
