"""How a card is drawn.

Outside text enters the screen only as `Content(text)` or a part of `Content.assemble`, which parse
no markup, and only once `mux.util.text` has taken its control characters out.
"""

import time

from textual.content import Content

from mux.model import CLOSED, State
from mux.util.text import age, one_line
from mux.views import badges
from mux.views.badges import Badge, badge_of
from mux.views.overview import Item
from mux.views.remarks import remark_of

MUTED = "$foreground 55%"
_FULL_CONTEXT, _FILLING_CONTEXT = 80, 60
_SHORTEST_TITLE, _LONGEST_PREFIX = 24, 19


def colour_of(look: Badge) -> str:
    return "bold " * look.strong + colour_of_tone(look.tone)


def colour_of_tone(tone: str) -> str:
    return MUTED if tone == "muted" else f"${tone}"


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
    facts += [item.prefix, task.machine, item.card.attention and badges.NEEDS_YOU.word]
    text = " ".join(filter(None, [*facts, *task.labels])).casefold()
    return all(
        w.lstrip("#") in (str(task.id), item.name.casefold()) or w in text
        for w in wanted.casefold().split()
    )


def counts(added: int, removed: int) -> Content:
    if not (added or removed):
        return Content()
    more, fewer = (f"{n // 1000}k" if n > 9999 else n for n in (added, removed))
    return Content.assemble((f"+{more}", "$success"), " ", (f"-{fewer}", "$error"))


def size_of(item: Item) -> Content:
    task = item.card.task
    return counts(task.added, task.removed) if task.files else Content()


def short_name(prefix: str, task_id: int) -> str:
    """A task's id, with a long repository name cut in the middle: either end may tell it apart."""
    name = one_line(prefix, 1000)
    return f"{name[:9]}…{name[-9:]}{task_id}" if len(name) > _LONGEST_PREFIX else f"{name}{task_id}"


def padded_name(prefix: str, task_id: int, digits: int) -> str:
    """The id in a column of that width. One with a repository is too long, and only set off."""
    name = short_name(prefix, task_id)
    return f" {name}" if prefix and digits else name.rjust(digits)


def title_of(item: Item, digits: int = 0, tree: str = "") -> Content:
    """Return the task's id and title. A subtask gets the `tree` prefix, or else its parent's id."""
    task = item.card.task
    parent = tree or (f"↳{task.parent} " if task.parent else ""), "$secondary"
    mail = "✉ " * bool(item.card.unread), "bold $warning"
    title = f"{task.member}: {task.title}" if task.member else task.title
    style = MUTED if task.state in CLOSED else "bold"
    mark = ("✚ " * item.marked, "bold $accent")
    number = f"{padded_name(item.prefix, task.id, digits)} ", mark[1] if item.marked else MUTED
    return Content.assemble(number, mark, parent, mail, (one_line(title), style))


def ago(moment: float) -> Content:
    waited = time.time() - moment
    return Content.styled(f"{age(waited) if waited >= 60 else 'now':>3}", MUTED)


def draw(item: Item, width: int, lines: int) -> list[Content]:
    """A card of one, two or three lines. Facts are left out as the room runs short."""
    task, look = item.card.task, badge_of(item)
    title, when = title_of(item), ago(item.entry.since if item.entry else task.state_at)
    if lines == 1:
        note = remark(item) if look is badges.BLOCKED or item.card.overlaps else Content()
        is_plain = look in (badges.BY_STATE[State.TODO], badges.BY_STATE[State.DONE])
        mark = Content.styled(f"{look.glyph} ", colour_of(look))
        note = note or Content.styled(look.word * (not is_plain), colour_of(look))
        return [spread(mark + title, note if width > _SHORTEST_TITLE + 4 else Content(), width)]
    # Once the work is finished, its size matters more than the context.
    facts = [context(item), size_of(item)][:: -1 if task.state is State.REVIEW else 1]
    facts = [_subtasks(item), *facts]
    label = label_of(look)
    if lines == 2:
        room = width - min(title.cell_length, _SHORTEST_TITLE) - 1
        # The title is cut for the facts, but not for the agent's name or the age.
        more = _fitting([*facts, _who(item), when], width - title.cell_length - 1)
        shown = max(_fitting(facts, room), more, key=len)
        said = remark(item)
        is_repeated = said.plain.startswith(look.word)  # As in "conflicts with 2".
        said = Content.assemble(label[:1] if is_repeated else label, " ", said)
        return [
            spread(title, shown, width),
            spread(said, Content(), width),
        ]
    return [
        spread(title, when, width),
        spread(label, _fitting([*facts, _who(item)], width - label.cell_length - 1), width),
        spread(remark(item), Content(), width),
    ]


def framed(item: Item, line: Content, *, is_selected: bool) -> Content:
    """A card's line with its edge and background, which add two cells."""
    if is_selected:
        edge, fill = ("▌", "$primary"), "on $selected"
    elif item.problem:
        edge = ("▏", "$error" if item.failure else "$warning")
        fill = "on $fails" if item.failure else "on $needs-you"
    else:
        edge, fill = ("▏", "$foreground 20%"), "on $foreground 4%"
    return Content.assemble(edge, line, " ").stylize_before(fill)


def _fitting(facts: list[Content], room: int) -> Content:
    """The first facts that fit."""
    shown = Content()
    for fact in filter(None, facts):
        if (more := Content("  ").join(filter(None, [shown, fact]))).cell_length > room:
            break
        shown = more
    return shown


def _who(item: Item) -> Content:
    task = item.card.task
    who = one_line((task.claimed_by if task.lease_until else task.agent) or "", 16)
    who += f"@{one_line(task.machine, 16)}" if task.machine and task.worktree else ""
    return Content.styled(who, MUTED)


def _subtasks(item: Item) -> Content:
    ids = ",".join(map(str, item.card.open_children))
    return Content.styled(ids and f"↳ {ids}", "$secondary").truncate(11, ellipsis=True)


def context(item: Item) -> Content:
    """How much of the context window is in use."""
    percent = item.card.run.percent if item.card.run and item.card.status else None
    if percent is None:
        return Content()
    colour = "$warning" if percent >= _FILLING_CONTEXT else MUTED
    return Content.styled(f"ctx {percent:.0f}%", "$error" if percent >= _FULL_CONTEXT else colour)


def remark(item: Item) -> Content:
    text, tone = remark_of(item.card)
    tried = "in your checkout" + "; " * bool(text) if item.card.tried else ""
    if (server := item.card.task.running_dev) and server.url:
        tried = f"{server.url}{' ' * bool(tried or text)}{tried}"
    return Content.assemble((tried, "$secondary"), (text, colour_of_tone(tone)))
