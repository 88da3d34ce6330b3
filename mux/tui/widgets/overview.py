"""The upper half of the screen: the board or another view of the tasks, sharing one selection."""

from textual.app import ComposeResult
from textual.containers import Vertical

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
from mux.views.boards import Joined
from mux.views.overview import Item, TaskRef

_WHEN_EMPTY = {
    View.INBOX: "Nothing needs you.",
    View.LIST: "No tasks yet.",
    View.QUEUE: "Nothing waits to be merged.",
    View.RADAR: "No task conflicts with another, or with its base.",
    View.HISTORY: "Nothing has been merged or discarded yet.",
    View.COMMANDS: "mux has run no command that changes anything yet.",
}


class Overview(Vertical):
    def __init__(self, view: View) -> None:
        super().__init__(classes="-board" if view is View.BOARD else "")
        self.view = view
        self.kanban, self.picker, self.grid = Kanban(), Picker(), Grid()
        self._items: list[Item] = []
        self._reading, self._filter = Joined(), ""
        self._log: list[tuple[str, trace.Ran]] = []
        self._log_feed = Feed(self)
        self._is_watching = True

    def compose(self) -> ComposeResult:
        yield from (self.kanban, self.picker, self.grid)

    def on_unmount(self) -> None:
        self.watch_panes(False)

    @property
    def _rows(self) -> Picker | None:
        return {View.BOARD: None, View.GRID: self.grid}.get(self.view, self.picker)

    @property
    def selected(self) -> TaskRef | None:
        if self._rows is None:
            return self.kanban.selected
        return self._rows.current.task if self._rows.current else None

    @property
    def operation(self) -> tuple[TaskRef, Operation] | None:
        row = self.picker.current
        return (row.task, row.operation) if row and row.task and row.operation else None

    @property
    def listed(self) -> list[Item]:
        ids = None if self._rows is None else {row.task for row in self._rows.rows}
        return [item for item in self._items if ids is None or item.ref in ids]

    @property
    def visible_rows(self) -> int:
        return self.picker.size.height if self._rows is self.picker else 3

    def hides_preview(self, *, low: bool) -> bool:
        """Whether the view leaves no room for a preview."""
        return self.view in (View.GRID, View.COMMANDS) or (low and self.view is View.LIST)

    def fill(self, items: list[Item], reading: Joined, filter_: str) -> None:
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

    def select(self, task: TaskRef | None) -> bool:
        if found := any(item.ref == task for item in self._items):
            self.kanban.select(task)
        return found if self._rows is None else self._rows.select(task)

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
            self._log_feed.start(None, self._read_log, self._receive, (0.5, 2))
        else:
            self._log_feed.stop()

    def _read_log(self) -> list[tuple[str, trace.Ran]]:
        """The commands that mux ran, each with the name of its repository if several are shown."""
        reading = self._reading
        logs = [(ws.name * reading.is_all, trace.recent(ws.state)) for ws in reading.boards]
        found = [(name, ran) for name, log in logs for ran in log]
        return sorted(found, key=lambda each: -each[1].at) if reading.is_all else found

    def _receive(self, log: list[tuple[str, trace.Ran]] | MuxError) -> None:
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
        items, reading = {item.ref: item for item in self._items}, self._reading
        match self.view:
            case View.INBOX:
                return rows.inbox(items, reading)
            case View.QUEUE:
                return rows.queue(items)
            case View.RADAR:
                return rows.radar(items)
            case View.HISTORY:
                wanted = (
                    each for each in reading.operations() if each[0] in items or not self._filter
                )
                return rows.history(items, list(wanted))
            case View.COMMANDS:
                wanted_ = self._filter.lower()
                return rows.commands(
                    [
                        (n, r)
                        for n, r in self._log
                        if wanted_ in f"{n} {r.purpose} {r.command}".lower()
                    ]
                )
        return rows.dense_list(self._items)
