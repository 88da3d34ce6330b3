"""The narrow list of tasks that stands beside an agent's terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from textual.content import Content

from mux.commands.split_view import Key
from mux.model import CLOSED, UNSTARTED
from mux.tui.render import cards
from mux.tui.render.cards import MUTED
from mux.util.text import key_name
from mux.views import badges
from mux.views.boards import in_trees
from mux.views.overview import Item, TaskRef

BACK = "back"


class Row(NamedTuple):
    """A line, and what a click on it stands for: a task, a key of the view, or `BACK`."""

    text: Content
    target: TaskRef | str | None = None


def in_order(items: Iterable[Item]) -> list[Item]:
    """The open tasks, started ones first. A change of status moves none of them."""
    open_ = (item for item in items if item.card.task.state not in CLOSED)
    ordered = sorted(open_, key=lambda item: (item.card.task.state in UNSTARTED, item.ref))
    by_id = {item.ref: item for item in ordered}
    return [by_id[task] for task in in_trees(ordered)]


def legend(keys: Mapping[Key, str], back_keys: Sequence[str], waiting: int) -> list[Row]:
    def row(target: str, names: Iterable[str], label: str) -> Row:
        shown = " ".join(map(key_name, names))
        return Row(Content.assemble((f" {shown:<13} ", "bold $primary"), (label, MUTED)), target)

    return [
        row(Key.DOWN, [keys[Key.DOWN], keys[Key.UP]], "next agent"),
        row(Key.NEXT, [keys[Key.NEXT]], f"{waiting} more for you" if waiting else "next for you"),
        row(Key.DIFF, [keys[Key.DIFF]], "its diff"),
        row(Key.LIST, [keys[Key.LIST]], "hide this list"),
        row(BACK, back_keys, "board"),
    ]


def of_tasks(items: Sequence[Item], shown: TaskRef, width: int, height: int) -> list[Row]:
    """A started task has two lines if there is room for that, and one otherwise."""
    is_roomy = sum(item.card.task.state not in UNSTARTED for item in items) * 2 <= height
    rows: list[Row] = []
    for item in items:
        if is_roomy and item.card.task.state not in UNSTARTED:
            lines = cards.draw(item, width - 2, 2)
        else:
            lines = [_one_line(item, width - 2)]
        rows += (
            Row(cards.framed(item, text, is_selected=item.ref == shown), item.ref) for text in lines
        )
    return rows


def _one_line(item: Item, width: int) -> Content:
    look = badges.badge_of(item)
    word = Content.styled(look.word * look.strong, cards.colour_of(look))
    name = Content.assemble((f"{look.glyph} ", cards.colour_of(look)), cards.title_of(item))
    return cards.spread(name, word, width)
