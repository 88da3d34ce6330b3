"""The running agents' terminals side by side. Only the visible tiles are polled."""

from functools import partial
from math import ceil

from rich.text import Text
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip

from mux.commands import panes
from mux.commands.context import Context
from mux.errors import MuxError
from mux.tui.render import rows, terminal
from mux.tui.render.page import Page
from mux.tui.render.rows import Row
from mux.tui.widgets.feed import Feed
from mux.tui.widgets.picker import Picker
from mux.views.overview import Item, TaskRef
from mux.views.repositories import Repository
from mux.views.screens import Decoder

_SMALLEST_TILE = (38, 7)
_PAUSES = (0.5, 2)


class Grid(Picker):
    def __init__(self) -> None:
        super().__init__()
        self.feed = Feed(self)
        self._items: list[Item] = []
        self._screens: dict[TaskRef, list[Text]] = {}
        self._pages: dict[tuple[TaskRef, int], Page] = {}
        self._visible: list[Item] = []

    def follow(self, items: list[Item]) -> None:
        """Show the running tasks, sorted by id so that a change of status moves no tile."""
        self._items = sorted((item for item in items if item.running), key=lambda item: item.ref)
        tiles = [Row(i.ref, partial(rows.title_bar, i), i.ref) for i in self._items]
        self.fill(tiles, "No agent is running.")
        self.feed.start(None, partial(self._read, {}), self._receive, _PAUSES)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._pages.clear())

    def on_unmount(self) -> None:
        self.feed.stop()

    def move(self, right: int, down: int) -> None:
        self._put(self.cursor + right + down * self._shape[0], backwards=right + down < 0)

    def render_lines(self, crop: Region) -> list[Strip]:
        top, across = self.scroll_offset.y, self._shape[0]
        first, last = top // self._pitch, ceil((top + self.size.height) / self._pitch)
        before, self._visible = self._visible, self._items[first * across : last * across]
        if [i.ref for i in before] != [i.ref for i in self._visible]:
            self.feed.poke()
        return super().render_lines(crop)

    def _read(self, decoders: dict[Repository, Decoder]) -> dict[TaskRef, list[Text]]:
        screens, visible = dict[TaskRef, list[Text]](), self._visible
        for ws in dict.fromkeys(item.ref.ws for item in visible):
            runs = (run for item in visible if item.ws is ws and (run := item.card.run))
            decoder = decoders[ws] = decoders.get(ws) or Decoder(ws)
            tiles = decoder.tiles(runs, partial(panes.screen, Context(ws)))
            screens |= {TaskRef(ws, task_id): lines for task_id, lines in tiles.items()}
        return screens

    def _receive(self, screens: dict[TaskRef, list[Text]] | MuxError) -> None:
        if not isinstance(screens, MuxError):  # A pane just closed; the next poll will succeed.
            same = {i for i, lines in screens.items() if lines is self._screens.get(i)}
            self._pages = {key: page for key, page in self._pages.items() if key[0] in same}
            self._screens = screens
            self.refresh()

    @property
    def _shape(self) -> tuple[int, int]:
        width, height = self.scrollable_content_region.size
        number = max(1, len(self.rows))
        for_shape = round((number * width / max(1, 4 * height)) ** 0.5)
        to_fit = ceil(number / max(1, height // _SMALLEST_TILE[1]))
        across = max(1, min(max(for_shape, to_fit), number, width // _SMALLEST_TILE[0]))
        return across, ceil(number / across)

    @property
    def _pitch(self) -> int:
        height = self.scrollable_content_region.height
        return max(2, height // max(1, min(self._shape[1], height // _SMALLEST_TILE[1])))

    def _index_at(self, column: int, row: int) -> int:
        return row * self._shape[0] + column

    def _row_of(self, index: int) -> int:
        return index // self._shape[0]

    def _cell(self, index: int, line: int) -> Content:
        item, room = self._items[index], self._cell_width - 2
        colour = "$warning" if item.problem else "$foreground 20%"
        edge = ("▌", "$primary") if index == self.cursor else ("▏", colour)
        if line == 0:
            fill = "$needs-you" if item.problem else "$foreground 10%"
            fill = "$selected" if index == self.cursor else fill
            bar = Content.assemble(edge, self.rows[index].draw(room))
            return Content.assemble(bar.stylize_before(f"on {fill}"), " ")
        if (item.ref, room) not in self._pages:
            self._pages[item.ref, room] = terminal.page(self._screens.get(item.ref, []), room)
        page = self._pages[item.ref, room]
        shown = line - 1 + max(0, page.height - self._pitch + 1)
        text = page.line(shown) if shown < page.height else Content()
        return Content.assemble(edge, text.truncate(room, pad=True), " ")
