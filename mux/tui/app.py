"""The Textual app: connects the screen, the keymap and the handlers, and finishes jobs on exit."""

import os
import sys
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import BindingType

from mux.config.schema import Config
from mux.errors import BadInput, MuxError
from mux.tmux.server import load_library
from mux.tui import theme
from mux.tui.actions import ACTIONS, Handlers
from mux.tui.driver import QuietDriver
from mux.tui.keyboard import Keyboard
from mux.tui.keymap import Keymap
from mux.tui.screens.board import BoardScreen
from mux.tui.widgets.review import ReviewView
from mux.util.text import plain
from mux.views import recap
from mux.views.background import Job, Jobs
from mux.workspace import Workspace


# Drop Textual's Ctrl-q (quit). It is also the detach key, so a double press would close the board.
class MuxApp(App[None], inherit_bindings=False):
    TITLE = "mux"
    CSS_PATH = "mux.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, ws: Workspace, banner: str = "") -> None:
        # With ANSI colours, NO_COLOR removes colour instead of turning it into shades of grey.
        super().__init__(QuietDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        load_library()
        try:
            config = ws.sources.load()
        except BadInput:  # Each command that needs the settings says what is wrong with them.
            config = Config()
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        # Setting the theme applies these two. A normal assignment would parse all the CSS again.
        self.set_reactive(App.ansi_theme_dark, theme.terminal_colours(theme.DARK))
        self.set_reactive(App.ansi_theme_light, theme.terminal_colours(theme.LIGHT))
        self.theme = theme.chosen(config.theme, os.environ).name
        self.animation_level = "none"
        self.jobs = Jobs(ws)
        self.keyboard = Keyboard(self, super().on_event)
        self._ws, self._config, self._banner = ws, config, banner
        self._keys, self._recap = Keymap(config, ACTIONS), recap.since_last_visit(ws)

    def get_default_screen(self) -> BoardScreen:
        self.board = BoardScreen(
            self._ws,
            self._config,
            self.jobs,
            self.keyboard,
            self._keys,
            lambda action, now: action.run(self._handlers, now),
            self._banner,
            self._recap,
        )
        self._handlers: Handlers = Handlers(self.board)
        return self.board

    def on_mount(self) -> None:
        self.run_worker(self.keyboard.run())

    def on_review_view_shown(self, event: ReviewView.Shown) -> None:
        self._handlers.review.note_shown(event.review, again=event.again)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.keyboard.put(event)
        else:
            await super().on_event(event)


def run(ws: Workspace, *, banner: str = "") -> None:
    """Show the board until the user quits."""
    app = MuxApp(ws, banner)
    app.run()
    for job in app.jobs.changes:
        _wait_for(job)
    if app.return_code:
        raise MuxError("the board closed on an error", "The agents go on; `mux` opens it again.")


def _wait_for(job: Job) -> None:
    """Wait for a job that was still running when the board closed, and print its error."""
    if not job.outcome.done():
        what = f"{job.doing} task {job.task_id}" if job.task_id else job.doing
        print(f"still {what}; Ctrl-C leaves now, and loses no work", file=sys.stderr)
    if isinstance(problem := job.outcome.exception(), MuxError):
        lines = (f"error: {problem.message}", problem.output, problem.hint)
        print(plain("\n".join(filter(None, lines))), file=sys.stderr)
