"""The application: wiring, and what is left to do once the screen has closed."""

import sys
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import BindingType

from mux.errors import MuxError
from mux.text import plain
from mux.tui.background import Job, Jobs
from mux.tui.board import BoardScreen
from mux.tui.keyboard import Keyboard
from mux.tui.theme import THEME, terminal_colours
from mux.workspace import Workspace


# Textual's own Ctrl-q would quit, and that key, pressed once too often, is how one comes back here.
class MuxApp(App[None], inherit_bindings=False):
    TITLE = "mux"
    CSS_PATH = "mux.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, ws: Workspace, banner: str = "") -> None:
        super().__init__()
        self.register_theme(THEME)
        self.theme = THEME.name
        self.ansi_theme_dark = terminal_colours(THEME)
        self.animation_level = "none"
        self.jobs = Jobs(ws)
        self.keyboard = Keyboard(self, super().on_event)
        self._ws, self._banner = ws, banner

    def get_default_screen(self) -> BoardScreen:
        self.board = BoardScreen(self._ws, self.jobs, self.keyboard, self._banner)
        return self.board

    def on_mount(self) -> None:
        self.run_worker(self.keyboard.run())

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
        _see_out(job)
    if app.return_code:
        raise MuxError("the board closed on an error", "The agents go on; `mux` opens it again.")


def _see_out(job: Job) -> None:
    """Closing the board stops nothing, so a change that is under way is waited for."""
    if not job.outcome.done():
        what = f"{job.doing} task {job.task_id}" if job.task_id else job.doing
        print(f"still {what}; Ctrl-C leaves now, and loses no work", file=sys.stderr)
    if isinstance(problem := job.outcome.exception(), MuxError):
        lines = (f"error: {problem.message}", problem.output, problem.hint)
        print(plain("\n".join(filter(None, lines))), file=sys.stderr)
