"""The Textual app: connects the screen and the keymap, and finishes jobs on exit."""

import gc
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import BindingType

from mux.commands import repositories
from mux.commands.context import Context
from mux.errors import MuxError
from mux.tui import theme
from mux.tui.actions import ACTIONS
from mux.tui.driver import QuietDriver
from mux.tui.keyboard import Keyboard
from mux.tui.keymap import Keymap
from mux.tui.screens.board import BoardScreen
from mux.util.text import plain
from mux.views.background import Job, in_thread
from mux.views.boards import Boards
from mux.views.overview import read_board

_OBJECTS_BETWEEN_COLLECTIONS = 2000
_NEEDED_SOON = ("mux.commands.start", "mux.tui.dialogs.task_form", "mux.merge.submit")
"""What the first frame does without, and the first keys should not wait for."""


# Drop Textual's Ctrl-q (quit). It is also the detach key, so a double press would close the board.
class MuxApp(App[None], inherit_bindings=False):
    TITLE = "mux"
    CSS_PATH = "mux.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, ctx: Context, banner: str = "", *, everywhere: bool = False) -> None:
        # With ANSI colours, NO_COLOR removes colour instead of turning it into shades of grey.
        super().__init__(QuietDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        home = repositories.home_of(ctx) if everywhere else ctx.ws
        may_reach = repositories.are_within_reach()
        boards = Boards(home, with_others=may_reach, show_all=everywhere, is_visit=True)
        config = repositories.settings_to_draw(home)
        if boards.alone:
            with suppress(MuxError, OSError):  # The poll reports a board that cannot be read.
                boards.put(boards.alone, read_board(boards.alone, settings=config))
        dark, light = theme.pair_for(self.console.color_system)
        self.register_theme(dark)
        self.register_theme(light)
        # Setting the theme applies these two. A normal assignment would parse all the CSS again.
        self.set_reactive(App.ansi_theme_dark, theme.terminal_colours(dark))
        self.set_reactive(App.ansi_theme_light, theme.terminal_colours(light))
        self.theme = theme.chosen(config.theme, os.environ)
        self.animation_level = "none"
        self.keyboard = Keyboard(self, super().on_event)
        keys = Keymap(ACTIONS, config.keys, config.back_keys)
        self._make_board = partial(BoardScreen, boards, self.keyboard, keys, banner)

    def get_default_screen(self) -> BoardScreen:
        self.board = self._make_board()
        return self.board

    def on_mount(self) -> None:
        self.run_worker(self.keyboard.run())

    def on_ready(self) -> None:
        if not gc.isenabled():  # `mux` turns it off until the first frame.
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # Drawing leaves cycles all the time.
            gc.enable()
        in_thread(None, lambda: [*map(import_module, _NEEDED_SOON)])

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.keyboard.put(event)
        else:
            await super().on_event(event)


def run(ctx: Context, *, banner: str = "", everywhere: bool = False) -> None:
    """Show the board until the user quits."""
    app = MuxApp(ctx, banner, everywhere=everywhere)
    app.run()
    for job in app.board.jobs.changes:
        _wait_for(job)
    if app.return_code:
        raise MuxError("the board closed on an error", "The agents go on; `mux` opens it again.")


def _wait_for(job: Job) -> None:
    """Wait for a job that was still running when the board closed, and print its error."""
    if not job.outcome.done():
        what = f"{job.doing} task {job.task}" if job.task else job.doing
        print(f"still {what}; Ctrl-C leaves now, and loses no work", file=sys.stderr)
    if isinstance(problem := job.outcome.exception(), MuxError):
        lines = (f"error: {problem.message}", problem.output, problem.hint)
        print(plain("\n".join(filter(None, lines))), file=sys.stderr)
