"""Runs the board under Textual's Pilot, for tests that read as plain, synchronous stories.

The application lives in a thread of its own, so it goes on while a test waits for an agent.
"""

import asyncio
import contextvars
import inspect
import re
import threading
from concurrent.futures import Future

import pytest
from textual import events

from mux.commands.context import Context
from mux.tui.app import MuxApp
from mux.views.badges import COLUMNS
from mux.workspace import Workspace
from tests.support.waiting import DEADLINE, until


class Driver:
    def __init__(self, box, size=(120, 40), banner="", everywhere=False):
        self.ws, self._everywhere = Workspace.open(box.repo), everywhere
        self._ready, self._ended = Future(), Future()
        threading.Thread(target=self._run, args=(size, banner), daemon=True).start()
        self._ready.result(DEADLINE)
        until(lambda: self.app.board.reading.is_read, "the first reading of the board")

    def _run(self, size, banner):
        async def main():
            self.app = MuxApp(Context(self.ws), banner, everywhere=self._everywhere)
            self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
            async with self.app.run_test(size=size, notifications=True) as self.pilot:
                self._context = contextvars.copy_context()
                self._ready.set_result(None)
                await self._closing.wait()

        try:
            self._ended.set_result(asyncio.run(main()))
        except BaseException as error:
            (self._ended if self._ready.done() else self._ready).set_exception(error)

    def close(self):
        """Raises whatever made the application crash."""
        if not self._ended.done():
            self._loop.call_soon_threadsafe(self._closing.set)
        self._ended.result(DEADLINE)

    def call(self, function, *args, **options):
        """Run a function, or a coroutine function, in the application's thread."""

        async def run():
            result = function(*args, **options)
            return await result if inspect.isawaitable(result) else result

        schedule = asyncio.run_coroutine_threadsafe
        return self._context.copy().run(schedule, run(), self._loop).result(DEADLINE)

    # The user's hands

    def _send(self, typed):
        """All at once, as a fast typist's keys arrive over a slow link."""

        async def send():
            for event in typed:
                await self.app.on_event(event)
            await self.app.keyboard.settled()

        self.call(send)

    def press(self, *keys):
        """Press keys by Textual's names. Any other text is typed: `press("n", Text("Fix it"))`."""
        typed = []
        for key in keys:
            if isinstance(key, Text):
                typed += [events.Key(_NAMES.get(letter, letter), letter) for letter in key]
            elif isinstance(key, Pasted):
                typed.append(events.Paste(str(key)))
            else:
                typed.append(events.Key(_NAMES.get(key, key), key if len(key) == 1 else None))
        self._send(typed)

    def click(self, text, times=1):
        """Click where that text is."""
        lines = self.wait_for(text).split("\n")
        y = next(number for number, line in enumerate(lines) if text in line)
        self.call(self.pilot.click, offset=(lines[y].index(text), y), times=times)

    def resize(self, columns, rows):
        self.call(self.pilot.resize_terminal, columns, rows)

    # The user's eyes

    def strips(self):
        return self.call(self.app.screen._compositor.render_strips)

    def screen(self):
        """The topmost screen as text."""
        return "\n".join(strip.text.rstrip() for strip in self.strips())

    def style_of(self, text):
        return next(part.style for strip in self.strips() for part in strip if text in part.text)

    def wait_for(self, *texts):
        __tracebackhide__ = True

        def showing():
            screen = self.screen()
            return all(text in screen for text in texts) and screen

        return until(showing, f"{texts} on screen", explain=self.screen)

    def wait_for_field(self, label, value):
        __tracebackhide__ = True
        field = re.compile(rf"{label} +{re.escape(value)}(?!\S)")
        until(lambda: field.search(self.screen()), f"{value!r} in {label}", explain=self.screen)

    def wait_gone(self, text):
        until(lambda: text not in self.screen(), f"{text!r} to go", explain=self.screen)

    def footer(self):
        self.call(self.pilot.pause)
        return self.screen().split("\n")[-1]

    def columns(self):
        """The ids in each column, from the top."""
        columns = zip(COLUMNS, self.app.board.overview.kanban.columns, strict=True)
        return {heading: [_named(item.ref) for item in items] for heading, items in columns}

    @property
    def selected(self):
        task = self.app.board.selected
        return task and _named(task)

    def item(self, task):
        """The card of an id or, while all repositories are shown, of one like "shop:3"."""
        board = self.app.board
        return next((board.item(ref) for ref in board.reading.items if _named(ref) == task), None)

    def wait_in(self, column, task):
        """Wait until the card is in that column, and nothing is being done to it."""
        __tracebackhide__ = True

        def there():
            item = self.call(self.item, task)
            is_there = item and item.card.task.state in COLUMNS[column]
            return is_there and not (item.busy or item.landing)

        until(there, f"task {task} to be in {column}", explain=self.screen)

    def card(self, task):
        return self.ws.board.card(task)


def _named(task):
    return f"{task.ws.name}:{task.id}" if task.prefix else task.id


class Text(str):
    """Typed letter by letter."""


class Pasted(str):
    """Arrives as one bracketed paste."""


_NAMES = {" ": "space", "?": "question_mark"}


@pytest.fixture
def tui(box):
    """Opens the board on the box's repository: `ui = tui(size=(80, 24))`."""
    opened = []

    def open_board(**options):
        opened.append(Driver(box, **options))
        return opened[-1]

    yield open_board
    for driver in opened:
        driver.close()
