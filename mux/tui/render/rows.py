"""The rows of the inbox, the list, the queue, the radar, the history and the log of commands."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from textual.content import Content

from mux.model import CLOSED, Need, OperationState
from mux.model.operations import Move, Operation
from mux.tui.render import cards
from mux.tui.render.cards import MUTED
from mux.util.text import age, listing, one_line
from mux.util.trace import Ran
from mux.views import badges
from mux.views.boards import Joined, in_trees
from mux.views.overview import Item, TaskRef
from mux.views.recap import Recap

Items = Mapping[TaskRef, Item]
_NEEDS = {
    Need.ANSWER: "Questions and dialogs",
    Need.ESCALATION: "Escalations",
    Need.FAILURE: "Conflicts and failed checks",
    Need.MESSAGE: "Unread messages",
    Need.REVIEW: "Ready to review",
}
_WIDEST, _WIDE, _MEDIUM = 110, 72, 44


@dataclass(frozen=True)
class Row:
    """A list row; `draw` takes the width. With no `key` it is a heading; the cursor skips it."""

    key: Hashable
    draw: Callable[[int], Content]
    task: TaskRef | None = None
    operation: Operation | None = None


def _fit(text: Content, width: int) -> Content:
    return text.truncate(max(1, width - 1), ellipsis=True, pad=True) + " "


def _heading(text: str) -> Row:
    return Row(None, lambda _: Content.styled(text, "bold $primary"))


def _line(lead: Content, name: Content, text: str, at: float, width: int) -> Content:
    """Draw a row with a task's name, a text about it, and how long ago that was."""
    name = _fit(name, min(44, (width - lead.cell_length) * 2 // 5))
    return cards.spread(Content.assemble(lead, name, one_line(text, 500)), cards.ago(at), width)


def _name(items: Items, task: TaskRef) -> Content:
    if task in items:
        return cards.title_of(items[task], 3)
    return Content(cards.padded_name(task.prefix, task.id, 3))


def title_bar(item: Item, width: int) -> Content:
    return cards.spread(cards.title_of(item), cards.label_of(badges.badge_of(item)) + " ", width)


def _task(item: Item, tree: str, width: int) -> Content:
    """Draw a task's row in the dense list, with as many columns as fit."""
    look, task = badges.badge_of(item), item.card.task
    name = Content.assemble((look.glyph, cards.colour_of(look)), cards.title_of(item, 3, tree))
    if width < _MEDIUM:
        return name
    word = _fit(Content.styled(look.word, cards.colour_of(look)), 12)
    when = cards.ago(task.state_at)
    if width < _WIDE:
        return cards.spread(name, word + when, width)
    agent = _fit(Content.styled(one_line(task.agent or ""), MUTED), 9)
    facts = [_fit(cards.context(item), 9), _fit(cards.size_of(item), 11)]
    facts = [agent, *facts] if width >= _WIDEST else facts[:1]
    room = width - sum(fact.cell_length for fact in [word, *facts, when])
    left = min(_MEDIUM, room // 2)
    said = _fit(cards.remark(item), room - left)
    return Content.assemble(_fit(name, left), word, said, *facts, when)


def dense_list(items: Iterable[Item]) -> list[Row]:
    todo, doing, review, done = badges.arrange(items)
    open_ = sorted([*review, *doing, *todo], key=lambda item: not item.problem)
    by_id = {item.ref: item for item in [*open_, *done]}
    trees = in_trees(by_id.values())
    return [Row(i, partial(_task, by_id[i], tree), i) for i, tree in trees.items()]


def inbox(items: Items, reading: Joined) -> list[Row]:
    def row(key: Hashable, task: TaskRef, text: str, at: float) -> Row:
        look = badges.badge_of(items[task])
        lead = Content.styled(look.glyph, cards.colour_of(look))
        return Row(key, partial(_line, lead, _name(items, task), text, at), task)

    rows = []
    waiting = {item.ref: item.entry for item in reading.inbox if item.entry and item.ref in items}
    for need, group in groupby(waiting, lambda task: waiting[task].need):
        rows.append(_heading(_NEEDS[need]))
        rows += (row(task, task, waiting[task].why, waiting[task].since) for task in group)
    news = [
        (task, event)
        for ws, recap in reading.recaps.items()
        for event in recap.events
        if (task := reading.ref(ws, event.task_id or 0)) in items and task not in waiting
    ]
    if news:
        rows.append(_heading("Meanwhile"))
    for task, event in sorted(news, key=lambda each: -each[1].at):
        said = event.text if event.text.startswith(event.kind) else f"{event.kind}: {event.text}"
        rows.append(row(("news", task), task, said, event.at))
    return rows


def queue(items: Items) -> list[Row]:
    rows, places = [], Counter[object]()
    queued = sorted((i.prefix, i.landing.id, i.ref, i.landing) for i in items.values() if i.landing)
    for *_, task, landing in queued:
        places[task.ws] += 1  # Each repository has its own queue.
        place = places[task.ws]
        look = badges.badge_of(items[task])
        lead = Content.assemble((f"{place:>2}. ", MUTED), _fit(cards.label_of(look), 12))
        said = f"{landing.strategy} into {landing.target}"
        said += ", if the check passes" if landing.check_command and landing.lands else ""
        draw = partial(_line, lead, _name(items, task), said, landing.created_at)
        rows.append(Row(task, draw, task))
    failed = [(item, item.failure) for item in items.values() if item.failure and not item.landing]
    rows = [_heading("In the merge queue"), *rows] if rows else []
    rows += [_heading("Did not land")] if failed else []
    for item, landing in failed:
        lead = Content.assemble("    ", _fit(cards.label_of(badges.badge_of(item)), 12))
        draw = partial(_line, lead, _name(items, item.ref), landing.result, landing.created_at)
        rows.append(Row(item.ref, draw, item.ref))
    return rows


def radar(items: Items) -> list[Row]:
    def draw(item: Item, against: Content, files: list[str], width: int) -> Content:
        room = min(44, (width - 15) // 3)
        name = _fit(_name(items, item.ref), room)
        return Content.assemble(
            name, ("conflicts with ", "$error"), _fit(against, room), listing(files)
        )

    rows = []
    for item in (item for item in items.values() if item.card.task.state not in CLOSED):
        for clash in item.card.clashes:
            if clash.task_id == item.id or item.ref.beside(clash.task_id) not in items:
                other = next((i for i in clash.tasks if i != item.id), None)
                base = Content(f"    {one_line(item.card.task.base or '')}")
                against = _name(items, item.ref.beside(other)) if other else base
                line = partial(draw, item, against, clash.files)
                rows.append(Row((item.ref, other), line, item.ref))
    return [_heading("These will conflict"), *rows] if rows else []


def _summary(operation: Operation) -> str:
    if isinstance(operation, Move):
        return f"{operation.target} at {operation.after[:10]}"
    return operation.subject or operation.result


def history(items: Items, operations: Sequence[tuple[TaskRef, Operation]]) -> list[Row]:
    rows = []
    for task, operation in operations:
        is_done = operation.state is OperationState.DONE
        lead = Content.styled(f"{operation.action:<8}", "$primary" if is_done else MUTED)
        said = ", ".join(filter(None, ["" if is_done else operation.state, _summary(operation)]))
        draw = partial(_line, lead, _name(items, task), said, operation.created_at)
        rows.append(Row((task, operation.id), draw, task, operation))
    return rows


def commands(log: Sequence[tuple[str, Ran]]) -> list[Row]:
    def draw(name: str, ran: Ran, _: int) -> Content:
        moment = time.strftime("%H:%M:%S ", time.localtime(ran.at))
        where = _fit(Content(one_line(name)), 15) if name else ""
        purpose = _fit(Content.styled(one_line(ran.purpose), "$primary"), 15)
        return Content.assemble((moment, MUTED), where, purpose, one_line(ran.command, 500))

    return [Row(("ran", number), partial(draw, *each)) for number, each in enumerate(log)]


def away(recap: Recap) -> str:
    return f"You were away for {age(time.time() - recap.left_at)}. This is what happened."
