"""The columns, and the cursor that moves over their cards."""

from collections.abc import Iterable
from functools import cache

from textual import events
from textual.content import Content

from mux.model import Need
from mux.tui.render import cards
from mux.tui.render.board_layout import DOING, DONE, REVIEW, TODO, Slot, arrange
from mux.tui.render.cards import MUTED
from mux.tui.render.page import Page
from mux.tui.widgets.lines import Lines
from mux.tui.widgets.picker import Picked
from mux.views import badges
from mux.views.overview import CLOSED_SHOWN, Item, TaskRef

_HEADINGS = list(badges.COLUMNS)
_WHEN_EMPTY = {
    TODO: "Tasks that wait to start.",
    DOING: "Agents at work.",
    REVIEW: "Finished work comes here.",
    DONE: "Merged or discarded.",
}


def heights_in(screen_height: int) -> tuple[int, int]:
    """The lines that the board takes, and the most that it may. The preview has the rest."""
    return max(4, int(screen_height * 0.42)), max(4, int(screen_height * 0.62))


def _urgency(item: Item) -> int:
    return [*Need].index(item.entry.need) if item.problem and item.entry else len(Need)


class Kanban(Lines):
    """The board. The selection follows its task from column to column.

    A column with more cards than fit shows a stretch of them, which follows the cursor.
    """

    def __init__(self) -> None:
        super().__init__()
        self.columns: list[list[Item]] = [[] for _ in _HEADINGS]
        self.selected: TaskRef | None = None
        self._first = [0] * len(_HEADINGS)
        self._layout = arrange((0,) * len(_HEADINGS), 80, 4, 4)
        self._at: dict[tuple[int, int], Slot] = {}
        self._drawn: dict[tuple[TaskRef, int, int, bool], list[Content]] = {}

    def fill(self, items: Iterable[Item]) -> None:
        before = self._position
        self.columns, self._drawn = badges.arrange(items), {}
        everything = [item for c in (REVIEW, DOING, TODO, DONE) for item in self.columns[c]]
        if not any(item.ref == self.selected for item in everything):
            first = min(everything, key=_urgency, default=None)
            self.selected = first.ref if first else None
        self._lay_out(reveal=self._position != before)

    def select(self, task: TaskRef | None) -> None:
        self.selected = task
        self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def neighbour(self, right: int, down: int) -> TaskRef | None:
        """Return the task in that direction from the cursor."""
        if not (position := self._position):
            return None
        self._arrange(reveal=True)
        (column, row), slots = position, [s for s in self._layout.slots if s.place is not None]
        here = next(slot for slot in slots if self._item_in(slot).ref == self.selected)
        if right and (beside := [slot for slot in slots if (slot.lane - here.lane) * right > 0]):
            nearest = min(beside, key=lambda s: (abs(s.lane - here.lane), abs(s.y - here.y)))
            return self._item_in(nearest).ref
        step, items = right or down, self.columns[column]
        if down and 0 <= row + down < len(items):
            return items[row + down].ref
        # From its end, a column leads on to one that shares its lane.
        others = [s for s in slots if s.lane == here.lane and (s.column - column) * step > 0]
        if others and abs(step) == 1:
            return self._item_in(others[0 if step > 0 else -1]).ref
        return items[max(0, min(row + down, len(items) - 1))].ref

    def on_click(self, event: events.Click) -> None:
        if (slot := self._slot_under(event)) and slot.place is not None:
            self.post_message(Picked(self._item_in(slot).ref, event.chain == 2))

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        self._scroll_column(event, 1)

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self._scroll_column(event, -1)

    def _scroll_column(self, event: events.MouseEvent, step: int) -> None:
        if slot := self._slot_under(event):
            self._first[slot.column] += step
            self._lay_out(reveal=False)

    def _slot_under(self, event: events.MouseEvent) -> Slot | None:
        x, y = event.x, event.y + self.scroll_offset.y
        for lane, width in enumerate(self._layout.widths):
            if (x := x - width) < 0:
                return self._at.get((lane, y))
        return None

    @property
    def _position(self) -> tuple[int, int] | None:
        """The column and the row of the selected card."""
        for column, items in enumerate(self.columns):
            for row, item in enumerate(items):
                if item.ref == self.selected:
                    return column, row
        return None

    def _item_in(self, slot: Slot) -> Item:
        return self.columns[slot.column][self._first[slot.column] + (slot.place or 0)]

    def _arrange(self, *, reveal: bool) -> None:
        """Choose the layout, and the stretch of each column that it shows."""
        width, height = self.app.size
        low, high = heights_in(height)
        layout = self._layout = arrange(tuple(map(len, self.columns)), width, low, high)
        if reveal and (position := self._position):
            column, row = position
            self._first[column] = min(row, max(self._first[column], row + 1 - layout.shown(column)))
        for column, items in enumerate(self.columns):
            self._first[column] = max(
                0, min(self._first[column], len(items) - layout.shown(column))
            )

    def _lay_out(self, *, reveal: bool = True) -> None:
        self._arrange(reveal=reveal)
        layout, high, self._at = self._layout, heights_in(self.app.size.height)[1], {}
        for slot in layout.slots:
            lines = 1 if slot.place is None else layout.style.lines_in(slot.column)
            self._at |= {(slot.lane, slot.y + line): slot for line in range(lines)}
            if reveal and slot.place is not None and self._item_in(slot).ref == self.selected:
                self.call_after_refresh(self.reveal, slot.y, lines)
        self.styles.height = min(layout.height, high) if any(self.columns) else 4
        self.show(Page(layout.height if any(self.columns) else 4, cache(self._line)))

    def _line(self, y: int) -> Content:
        widths = enumerate(self._layout.widths)
        return Content().join(self._cell(i, y, w - 1).truncate(w, pad=True) for i, w in widths)

    def _cell(self, lane: int, y: int, width: int) -> Content:
        if (slot := self._at.get((lane, y))) is None:
            above = self._at.get((lane, y - 1))
            hint = (
                f" {_WHEN_EMPTY[above.column]}" if above and not self.columns[above.column] else ""
            )
            return Content.styled(hint if len(hint) <= width else "", "$foreground 35%")
        if slot.place is None:
            return self._heading(slot, width)
        item, height = self._item_in(slot), self._layout.style.lines_in(slot.column)
        is_selected = item.ref == self.selected
        if (key := (item.ref, width, height, is_selected)) not in self._drawn:
            lines = cards.draw(item, width - 2, height)
            self._drawn[key] = [cards.framed(item, s, is_selected=is_selected) for s in lines]
        return self._drawn[key][y - slot.y]

    def _heading(self, slot: Slot, width: int) -> Content:
        """A rule with the column's name and counts. Where the column goes on, a bare rule."""
        column, items = slot.column, self.columns[slot.column]
        is_current = any(item.ref == self.selected for item in items)
        rule, title = "$primary" if is_current else "$foreground 30%", Content()
        if slot == next(other for other in self._layout.slots if other.column == column):
            waiting, look = sum(bool(item.problem) for item in items), badges.NEEDS_YOU
            more = "+" if column == DONE and len(items) >= CLOSED_SHOWN else ""
            above = self._first[column]
            below = len(items) - above - self._layout.shown(column)
            title = Content.assemble(
                (f" {_HEADINGS[column]}", "bold"),
                f" {len(items)}{more} ",
                (f"{look.glyph} {waiting} " * bool(waiting), cards.colour_of(look)),
                (f"↑{above} " * bool(above) + f"↓{below} " * bool(below), MUTED),
            ).stylize_before("$primary" if is_current else "$foreground 80%")
        return Content.assemble(("─", rule), title, ("─" * width, rule)).truncate(width)
