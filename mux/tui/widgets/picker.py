"""Rows or tiles with a cursor: all views but the board and the review."""

from math import ceil

from textual import events
from textual.content import Content
from textual.message import Message

from mux.tui.render.cards import MUTED
from mux.tui.render.page import Page
from mux.tui.render.rows import Row
from mux.tui.widgets.lines import Lines
from mux.views.overview import TaskRef

_MIN_WIDTH = 26


class Picked(Message):
    """A click on a task, or on a row."""

    def __init__(self, task: TaskRef | None, twice: bool) -> None:
        super().__init__()
        self.task, self.twice = task, twice


class Picker(Lines):
    """A list whose cursor follows its row, or keeps its position if that row disappears."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.cursor = 0
        self._when_empty, self._flows = "", False

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def fill(self, rows: list[Row], when_empty: str, *, flows: bool = False) -> None:
        """Replace the rows. With `flows`, they continue in further columns, to fit on screen."""
        keys, key = [row.key for row in rows], self.current and self.current.key
        self.rows, self._when_empty, self._flows = rows, when_empty, flows
        self._put(keys.index(key) if key and key in keys else self.cursor, reveal=False)

    def select(self, task: TaskRef | None) -> bool:
        ids = [row.task for row in self.rows]
        if found := task is not None and task in ids:
            self._put(self.cursor if ids[self.cursor] == task else ids.index(task))
        return found

    def restart(self) -> None:
        self.rows, self.cursor = [], 0
        self.scroll_to(0, 0, animate=False, immediate=True)

    def move(self, right: int, down: int) -> None:
        across, deep = self._shape
        self._put(self.cursor + down + right * deep * (across > 1), backwards=down < 0)

    def on_resize(self) -> None:
        self._put(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            across, _ = self._shape
            column = min(offset.x // self._cell_width, across - 1)
            index = self._index_at(column, (offset.y + self.scroll_offset.y) // self._pitch)
            if index < len(self.rows) and self.rows[index].key:
                self._put(index)
                self.post_message(Picked(self.rows[index].task, event.chain == 2))

    def _put(self, index: int, *, backwards: bool = False, reveal: bool = True) -> None:
        stops = [number for number, row in enumerate(self.rows) if row.key]
        before = self.cursor
        if backwards:
            self.cursor = max((n for n in stops if n <= index), default=min(stops, default=0))
        else:
            self.cursor = min((n for n in stops if n >= index), default=max(stops, default=0))
        hint = Page.of([Content(), Content.styled(f"  {self._when_empty}", MUTED)])
        self.show(Page(self._shape[1] * self._pitch, self._line) if self.rows else hint)
        if self.rows and (reveal or before != self.cursor):
            top = self._row_of(self.cursor) * self._pitch
            self.reveal(0 if self.cursor == stops[0] else top)
            self.reveal(top, self._pitch)

    # The layout, which `Grid` overrides

    @property
    def _pitch(self) -> int:
        return 1

    @property
    def _shape(self) -> tuple[int, int]:
        """How many columns there are, and how many rows each holds."""
        width, height = self.scrollable_content_region.size
        needed = ceil(len(self.rows) / max(1, height)) if self._flows else 1
        across = max(1, min(needed, width // _MIN_WIDTH))
        return across, max(1, ceil(len(self.rows) / across))

    @property
    def _cell_width(self) -> int:
        return max(4, self.scrollable_content_region.width // self._shape[0])

    def _index_at(self, column: int, row: int) -> int:
        return column * self._shape[1] + row if row < self._shape[1] else len(self.rows)

    def _row_of(self, index: int) -> int:
        return index % self._shape[1]

    def _line(self, number: int) -> Content:
        row, line = divmod(number, self._pitch)
        indexes = (self._index_at(column, row) for column in range(self._shape[0]))
        return Content().join(self._cell(i, line) for i in indexes if i < len(self.rows))

    def _cell(self, index: int, line: int) -> Content:
        room = self._cell_width - 2
        text = self.rows[index].draw(room).truncate(room, ellipsis=True, pad=True)
        if index != self.cursor:
            return Content.assemble(" ", text, " ")
        return Content.assemble(("▌", "$primary"), text, " ").stylize_before("on $selected")
