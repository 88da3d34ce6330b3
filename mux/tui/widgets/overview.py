"""The upper half of the screen: the board or another view of the tasks, sharing one selection."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical

from mux.commands.context import Context
from mux.errors import MuxError
from mux.model.operations import Operation
from mux.tui.render import rows
from mux.tui.render.rows import Row
from mux.tui.ui_state import View
from mux.tui.widgets.feed import Feed
from mux.tui.widgets.grid import Grid
from mux.tui.widgets.kanban import Kanban
from mux.tui.widgets.picker import Picker
from mux.util import trace
from mux.views.overview import BoardOverview, Item
from mux.views.recap import Recap

_WHEN_EMPTY = {
    View.INBOX: "Nothing needs you.",
    View.LIST: "No tasks yet.",
    View.QUEUE: "Nothing waits to be merged.",
    View.RADAR: "No task conflicts with another, or with its base.",
    View.HISTORY: "Nothing has been merged or discarded yet.",
    View.COMMANDS: "mux has run no command that changes anything yet.",
}


class Overview(Vertical):
    def __init__(self, ctx: Context, recap: Recap | None) -> None:
        super().__init__()
        self._ctx, self.recap = ctx, recap
        self.view = View.INBOX if recap else View.BOARD
        self.kanban, self.picker, self.grid = Kanban(), Picker(), Grid(ctx)
        self._items: list[Item] = []
        self._reading, self._filter = BoardOverview(), ""
        self._log: list[trace.Ran] = []
        self._log_feed = Feed(self, ctx)
        self._is_watching = True

    def compose(self) -> ComposeResult:
        yield from (self.kanban, self.picker, self.grid)

    def on_unmount(self) -> None:
        self.watch_panes(False)

    @property
    def _rows(self) -> Picker | None:
        return {View.BOARD: None, View.GRID: self.grid}.get(self.view, self.picker)

    @property
    def selected(self) -> int | None:
        if self._rows is None:
            return self.kanban.selected
        return self._rows.current.task_id if self._rows.current else None

    @property
    def operation(self) -> Operation | None:
        return self.picker.current.operation if self.picker.current else None

    @property
    def listed(self) -> list[Item]:
        ids = None if self._rows is None else {row.task_id for row in self._rows.rows}
        return [item for item in self._items if ids is None or item.id in ids]

    @property
    def visible_rows(self) -> int:
        return self.picker.size.height if self._rows is self.picker else 3

    def hides_preview(self, *, low: bool) -> bool:
        """Whether the view leaves no room for a preview."""
        return self.view in (View.GRID, View.COMMANDS) or (low and self.view is View.LIST)

    def fill(self, items: list[Item], reading: BoardOverview, filter_: str) -> None:
        self._items, self._reading, self._filter = items, reading, filter_
        self._draw()

    def switch(self, view: View) -> None:
        """Switch to a view, keeping the selection if that view lists the task."""
        if view is not self.view:
            selected = self.selected or self.kanban.selected
            self.view = view
            self.picker.restart()
            self._draw()
            self.select(None if view in (View.INBOX, View.HISTORY) else selected)

    def select(self, task_id: int | None) -> bool:
        if found := any(item.id == task_id for item in self._items):
            self.kanban.select(task_id)
        return found if self._rows is None else self._rows.select(task_id)

    def move(self, right: int, down: int) -> None:
        if self._rows is None:
            self.kanban.select(self.kanban.neighbour(right, down))
        else:
            self._rows.move(right, down)

    def watch_panes(self, wanted: bool) -> None:
        """Turn polling of the grid and the command log on or off, as they are shown or hidden."""
        if wanted != self._is_watching:
            self._is_watching = wanted
            self._watch()

    def _watch(self) -> None:
        if self._is_watching and self.view is View.GRID:
            self.grid.follow(self._items)
        else:
            self.grid.feed.stop()
        if self._is_watching and self.view is View.COMMANDS:
            self._log_feed.start(partial(trace.recent, self._ctx.ws.state), self._receive, (0.5, 2))
        else:
            self._log_feed.stop()

    def _receive(self, log: list[trace.Ran] | MuxError) -> None:
        self._log = [] if isinstance(log, MuxError) else log
        self._draw()

    def _draw(self) -> None:
        self.set_class(self.view is View.LIST, "-list")
        self.set_class(self.view is View.BOARD, "-board")
        for body in (self.kanban, self.picker, self.grid):
            body.display = body is (self._rows or self.kanban)
        self._watch()
        if self._rows is None:
            self.kanban.fill(self._items)
        elif self._rows is self.picker:
            empty = "Nothing matches the filter." if self._filter else _WHEN_EMPTY[self.view]
            self.picker.fill(self._listing(), empty, flows=self.view is View.LIST)

    def _listing(self) -> list[Row]:
        items, reading = {item.id: item for item in self._items}, self._reading
        match self.view:
            case View.INBOX:
                return rows.inbox(items, reading.inbox, self.recap)
            case View.QUEUE:
                return rows.queue(items)
            case View.RADAR:
                return rows.radar(items)
            case View.HISTORY:
                wanted = (o for o in reading.operations if o.task_id in items or not self._filter)
                return rows.history(items, list(wanted))
            case View.COMMANDS:
                wanted_ = self._filter.lower()
                return rows.commands(
                    [r for r in self._log if wanted_ in f"{r.purpose} {r.command}".lower()]
                )
        return rows.dense_list(self._items)
