"""The columns, and the cursor that moves over their cards."""

from collections.abc import Iterable

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from mux.tui.render import cards
from mux.tui.render.page import Page
from mux.tui.widgets.lines import Lines
from mux.tui.widgets.picker import Picked
from mux.views import badges
from mux.views.overview import CLOSED_SHOWN, Item

_MIN_WIDTH, _WIDE, _EMPTY_WIDTH = 20, 28, 11
_CARD_LINES = 3
_WHEN_EMPTY = {
    "To do": "Queued tasks wait here.",
    "Doing": "Agents at work.",
    "Review": "Finished work comes here.",
    "Done": "Merged or discarded.",
}


class Column(Lines):
    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading, self._title = heading, ""
        self.items: list[Item] = []
        self.row: int | None = None
        self._rows: dict[int, int] = {}
        self._drawn: dict[int, list[Content]] = {}

    @property
    def _pitch(self) -> int:
        """The lines from one card to the next. A low column has no room for a gap."""
        return _CARD_LINES + (self.size.height >= 11)

    def fill(self, items: list[Item]) -> None:
        self.items = items
        self._rows = {item.id: row for row, item in enumerate(items)}
        waiting = sum(bool(item.problem) for item in items)
        more = "+" if self.heading == "Done" and len(items) >= CLOSED_SHOWN else ""
        look = badges.NEEDS_YOU
        for_you = f" {look.glyph} {waiting}" if waiting else "", cards.colour_of(look)
        title = Content.assemble((self.heading, "bold"), f" {len(items)}{more}", for_you)
        if title.plain != self._title:  # Setting it draws the whole column again.
            self._title, self.border_title = title.plain, title
        self._redraw()

    def select(self, task_id: int | None) -> None:
        """Put the cursor on that task, or take it away if the task is in another column."""
        if (row := self._rows.get(task_id or 0)) != self.row:
            self.row = row
            self.set_class(row is not None, "-current")
            self._redraw()
            self.call_after_refresh(self._reveal)

    def _redraw(self) -> None:
        self._drawn = {}
        if self.items:
            self.show(Page((len(self.items) - 1) * self._pitch + _CARD_LINES, self._line))
        else:
            hint = Content.styled(f" {_WHEN_EMPTY[self.heading]}", "$foreground 35%")
            self.show(Page.of([hint] if hint.cell_length <= self.size.width else []))

    def on_resize(self) -> None:
        self._redraw()
        self.call_after_refresh(self._reveal)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            row = (offset.y + self.scroll_offset.y) // self._pitch
            if row < len(self.items):
                self.post_message(Picked(self.items[row].id, event.chain == 2))

    def _reveal(self) -> None:
        if (row := self.row) is not None:
            self.reveal(row * self._pitch, _CARD_LINES)

    def _line(self, number: int) -> Content:
        row, line = divmod(number, self._pitch)
        if line >= _CARD_LINES or row >= len(self.items):
            return Content()
        if row not in self._drawn:
            self._drawn[row] = self._card(self.items[row], selected=row == self.row)
        return self._drawn[row][line]

    def _card(self, item: Item, *, selected: bool) -> list[Content]:
        colour = "$error" if item.failure else "$warning"
        if selected:
            edge, fill = (("▌", "$primary"), f"{colour} 28%" if item.problem else "$primary 24%")
        elif item.problem:
            edge, fill = ("▏", colour), f"{colour} 14%"
        else:
            edge, fill = ("▏", "$foreground 20%"), "$foreground 4%"
        width = self.scrollable_content_region.width - 1
        margin = " " * (width > _MIN_WIDTH)
        return [
            Content.assemble(edge, margin, line, margin).stylize_before(f"on {fill}")
            for line in cards.draw(item, width - 2 * len(margin))
        ]


class Kanban(Horizontal):
    """The board's columns. The selection follows its task from column to column."""

    def __init__(self) -> None:
        super().__init__()
        self.columns = [Column(heading) for heading in badges.COLUMNS]
        self.selected: int | None = None

    def compose(self) -> ComposeResult:
        yield from self.columns

    def show(self, items: Iterable[Item]) -> None:
        arranged = badges.arrange(items)
        todo, doing, review, done = arranged
        everything = [*review, *doing, *todo, *done]
        if not any(item.id == self.selected for item in everything):
            first = min(everything, key=lambda item: not item.problem, default=None)
            self.selected = first.id if first else None
        for column, its_items in zip(self.columns, arranged, strict=True):
            column.fill(its_items)
        self.select(self.selected)

    def select(self, task_id: int | None) -> None:
        self.selected = task_id
        for column in self.columns:
            column.select(task_id)
        self.on_resize()

    def neighbour(self, right: int, down: int) -> int | None:
        """Return the task in that direction from the cursor, skipping empty columns."""
        filled = [column for column in self.columns if column.items]
        for number, column in enumerate(filled):
            if (row := column.row) is not None:
                items = filled[max(0, min(number + right, len(filled) - 1))].items
                return items[max(0, min(row + down, len(items) - 1))].id
        return None

    def on_resize(self) -> None:
        """Fit the columns: shrink empty ones, then hide those farthest from the cursor."""
        width = self.size.width or self.app.size.width
        roomy = width >= _WIDE * len(self.columns) or self.selected is None
        current = next((n for n, c in enumerate(self.columns) if c.row is not None), 0)
        cramped = width < _MIN_WIDTH * len(self.columns) and not roomy
        nearest_first = sorted(
            enumerate(self.columns), key=lambda pair: (not pair[1].items, abs(pair[0] - current))
        )
        for _, column in nearest_first:
            width -= _MIN_WIDTH if column.items else _EMPTY_WIDTH
            column.display = not cramped or width >= 0
            column.styles.width = "1fr" if roomy or column.items else _EMPTY_WIDTH
