"""One-line bars: of keys, of tabs, and of the board's totals. What they list can be clicked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from textual import events
from textual.content import Content
from textual.widget import Widget

from mux.model import State, Status
from mux.text import one_line
from mux.tui import cards
from mux.tui.state import Item
from mux.tui.tabs import TABS, Tab


@dataclass(frozen=True)
class Entry:
    """`action` is the Textual action that a click runs. An `elastic` one is cut to fit."""

    label: Content
    action: str = ""
    elastic: bool = False


def key_entry(key: str, label: str, action: str = "") -> Entry:
    return Entry(Content.assemble(" ", (key, "bold $primary"), f" {label} "), action)


class Bar(Widget):
    """Entries from the left, as many as fit, and at the right those that always stay."""

    ALLOW_SELECT = False

    def __init__(self, left: Sequence[Entry] = (), id: str | None = None) -> None:
        super().__init__(id=id)
        self._left = left
        self._right: Sequence[Entry] = ()

    def show(self, left: Sequence[Entry], right: Sequence[Entry] = ()) -> None:
        self._left, self._right = left, right
        self.refresh()

    def placed(self) -> list[Entry]:
        room = self.size.width - sum(entry.label.cell_length for entry in self._right)
        shown = []
        for entry in self._left:
            if entry.label.cell_length > room:
                if entry.elastic and room > 1:
                    shown.append(Entry(entry.label.truncate(room - 1, ellipsis=True) + " "))
                    room = 0
                break
            shown.append(entry)
            room -= entry.label.cell_length
        return [*shown, Entry(Content(" " * room)), *self._right]

    def render(self) -> Content:
        return Content().join(entry.label for entry in self.placed())

    async def on_click(self, event: events.Click) -> None:
        x = event.x
        for entry in self.placed():
            if 0 <= x < entry.label.cell_length and entry.action:
                self.app.call_later(self.app.run_action, entry.action, self.screen)
            x -= entry.label.cell_length


def heading(project: str) -> list[Entry]:
    name = Content.assemble((" mux ", "bold $background on $primary"), f" {one_line(project)}  ")
    return [Entry(name, elastic=True)]


def totals(items: Iterable[Item]) -> list[Entry]:
    waiting = ready = working = 0
    for item in items:
        waiting += bool(item.problem)
        ready += item.card.task.state is State.REVIEW and not (item.problem or item.landing)
        working += item.card.status in (Status.STARTING, Status.WORKING, Status.COMPACTING)
    counts = [
        (waiting, cards.NEEDS_YOU, "for you"),
        (ready, cards.READY, "to review"),
        (working, cards.BY_STATUS[Status.WORKING], "working"),
    ]
    return [
        Entry(Content.styled(f" {look.glyph} {number} {words} ", look.colour))
        for number, look, words in counts
        if number
    ]


def tab_entries(current: Tab[Any]) -> list[Entry]:
    return [
        Entry(
            Content.styled(
                f" {tab.name} ", "bold $background on $primary" if tab is current else cards.MUTED
            ),
            f"tab({number})",
        )
        for number, tab in enumerate(TABS)
    ]


def subject(item: Item) -> Entry:
    title = one_line(item.card.task.title)
    return Entry(Content.assemble((f"  {item.id} ", cards.MUTED), (title, "bold")), elastic=True)
