"""The list beside an agent's terminal. The board runs it while it has given up the terminal."""

import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

from textual import events
from textual._xterm_parser import XTermParser
from textual.content import Content

from mux.commands.context import Context
from mux.commands.split_view import RESIZED, Key, SplitView, keys_of, switch
from mux.errors import TmuxFailed
from mux.tui.render import task_list
from mux.tui.render.cards import MUTED
from mux.tui.render.task_list import BACK, Row
from mux.tui.widgets import bars
from mux.util.text import one_line
from mux.views.background import in_thread
from mux.views.boards import Boards, after
from mux.views.overview import TaskRef

_SET_UP = "\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1006h"  # No cursor and no wrapping; report clicks.
_AGES_EVERY, _WHEEL_STEP = 20.0, 3
_LIST_FROM = 120
"""In a terminal with fewer columns, the list is hidden until the user asks for it."""


class Onward(Enum):
    """What the board does with the task that the view has closed on."""

    SELECT = auto()
    DIFF = auto()
    OPEN = auto()
    """The user chose it, but it has no terminal here as yet."""


class TaskList:
    """`paint` turns a line into text for a terminal, at that width."""

    def __init__(
        self,
        boards: Boards,
        view: SplitView,
        task: TaskRef,
        paint: Callable[[Content, int], str],
    ) -> None:
        self._boards, self._view, self._paint = boards, view, paint
        self._reading, ctx = boards.joined(), Context(task.ws)
        self._keys, self._back_keys = keys_of(ctx), ctx.settings.back_keys
        self.task, self.onward = task, Onward.SELECT
        self.is_hidden = False
        """Whether the user has hidden the list in a terminal that is wide enough for it."""
        self._is_wide: bool | None = None
        self._size, self._top, self._follows = (0, 0), 0, True
        self._rows: list[Row] = []
        self._painted: list[str] = []
        self._wakeup_lock = threading.Lock()
        self._wakeup: int | None = None

    def run(self, *, hidden: bool) -> None:
        """Return once the view has closed."""
        view, self.is_hidden = self._view, hidden
        with suppress(TmuxFailed, OSError):  # It has closed already, and says why below.
            self._fit()
        woken, self._wakeup = os.pipe()
        client = in_thread(None, view.attach)
        client.add_done_callback(lambda _: self._wake())
        self._boards.start(self._wake)
        try:
            with suppress(TmuxFailed, OSError):  # The view can close at any moment.
                self._serve(woken, client.done)
        finally:
            view.close()
            self._boards.stop()
            with self._wakeup_lock:
                os.close(woken)
                os.close(self._wakeup)
                self._wakeup = None
            problem = client.exception()  # This waits until the terminal is free again.
        view.require_shown()
        if problem:
            raise problem

    def _serve(self, woken: int, has_ended: Callable[[], bool]) -> None:
        terminal, parser = self._view.list_terminal, XTermParser()
        while not has_ended():
            self._draw()
            ready = select.select([terminal, woken], [], [], _AGES_EVERY)[0]
            if woken in ready:
                os.read(woken, 4096)
                self._reading = self._boards.joined()
            if terminal in ready:
                if not (data := os.read(terminal, 4096)):
                    return
                for event in parser.feed(data.decode("ascii", "replace")):
                    self._handle(event)

    def _wake(self) -> None:
        with self._wakeup_lock:
            if self._wakeup is not None:
                os.write(self._wakeup, b"!")

    # Keys and clicks

    def _handle(self, event: object) -> None:
        if isinstance(event, events.Key) and event.key == RESIZED:
            self._fit()
        elif isinstance(event, events.Key):
            self._act(event.key)
            self._view.finish_key()
        elif isinstance(event, events.MouseDown) and event.y < len(self._rows):
            self._act(self._rows[event.y].target)
        elif isinstance(event, events.MouseScrollDown | events.MouseScrollUp):
            self._top += _WHEEL_STEP * (1 if isinstance(event, events.MouseScrollDown) else -1)
            self._follows = False

    def _act(self, target: TaskRef | str | None) -> None:
        if isinstance(target, TaskRef):
            self._show(target)
        elif target in (Key.DOWN, Key.UP):
            self._step(1 if target == Key.DOWN else -1)
        elif target == Key.NEXT and (item := after(self._reading.inbox, self.task)):
            self._show(item.ref)
        elif target == Key.LIST:
            self._view.toggle_list(self._keys[Key.LIST])
            self.is_hidden = not self._view.shows_list if self._is_wide else self.is_hidden
            self._fit()
        elif target in (Key.DIFF, BACK):
            self._leave(Onward.DIFF if target == Key.DIFF else Onward.SELECT)

    def _step(self, step: int) -> None:
        """Go to the next running agent. Passing over a stopped one must not start it."""
        items = task_list.in_order(self._reading.items.values())
        ids = [item.ref for item in items if self._tag_of(item.ref) or item.ref == self.task]
        if self.task in ids:
            self._show(ids[(ids.index(self.task) + step) % len(ids)])

    def _show(self, task: TaskRef) -> None:
        if task == self.task:
            return
        self.task, self._follows = task, True
        if tag := self._tag_of(task):
            with suppress(TmuxFailed):  # Its pane has closed just now.
                switch(self._view, Context(task.ws), tag, self._back_keys)
                return
        self._leave(Onward.OPEN)

    def _tag_of(self, task: TaskRef) -> str | None:
        item = self._reading.items.get(task)
        if not (item and item.running and item.card.run):
            return None
        return None if task.ws.board.is_elsewhere(item.card.task) else item.card.run.token

    def _leave(self, onward: Onward) -> None:
        self.onward = onward
        self._view.close()

    # Drawing

    def _fit(self) -> None:
        view = self._view
        columns, rows = view.size()
        was_wide, self._is_wide = self._is_wide, columns >= _LIST_FROM
        if self._is_wide != was_wide and view.shows_list != (self._is_wide and not self.is_hidden):
            view.toggle_list(self._keys[Key.LIST])
        self._size, self._painted, self._follows = (view.fit_list(columns), rows), [], True

    def _draw(self) -> None:
        if not self._view.shows_list:
            return
        self._rows = self._lay_out()
        painted = [self._paint(row.text, self._size[0]) for row in self._rows]
        changed = (
            f"\x1b[{number + 1}H{line}"
            for number, line in enumerate(painted)
            if [line] != self._painted[number : number + 1]
        )
        text = _SET_UP * (not self._painted) + "".join(changed)
        self._painted = painted
        with open(self._view.list_terminal, "w", encoding="utf-8", closefd=False) as terminal:
            terminal.write(text)

    def _lay_out(self) -> list[Row]:
        (width, height), reading = self._size, self._reading
        waiting = sum(item.ref != self.task for item in reading.inbox)
        legend = task_list.legend(self._keys, self._back_keys, waiting)
        room = max(1, height - len(legend) - 2)
        items = task_list.in_order(reading.items.values())
        rows = task_list.of_tasks(items, self.task, width, room)
        here = [number for number, row in enumerate(rows) if row.target == self.task]
        if here and self._follows:
            self._top = min(here[0], max(self._top, here[-1] + 1 - room))
        top = self._top = max(0, min(self._top, len(rows) - room))
        in_sight = rows[top : top + room]
        hidden = len(items) - len({row.target for row in in_sight})
        trouble = reading.problem.message if reading.problem else "; ".join(reading.troubles)
        note = one_line(trouble) or f"{hidden} more" * bool(hidden)
        rule = Content.styled(f"─ {note} ".replace("  ", "─").ljust(width, "─"), MUTED)
        blanks = [Row(Content())] * (room - len(in_sight))
        heading = Row(bars.short_heading(reading, width))
        return [heading, *in_sight, *blanks, Row(rule), *legend][:height]
