"""Follows a run's screen over time."""

import re
import time

from mux.agents.screen import Box, ScreenState, parse_screen
from mux.model import Source, Status
from mux.tmux.panes import Pane, Screen
from mux.watchdog.screen_status import SETTLED
from mux.watchdog.watch import View, Watch

_SPINNER_LINES = 8


def _above_spinner(look: ScreenState) -> str:
    """The text above the spinner. A hung CLI still animates its spinner, timer and bullets."""
    lines = [line for line in look.output.splitlines() if line.strip()]
    return re.sub(r"[^\w\n]+", "", "\n".join(lines[:-_SPINNER_LINES]))


class ScreenReader:
    """Tracks how long a screen has been unchanged. This is kept in memory only."""

    def __init__(self) -> None:
        self._look: ScreenState | None = None
        self._resized_at, self._scrolled = 0.0, 0
        self.seen_at = self.drafted_at = 0.0
        self.changed_at = self._progressed_at = time.time()

    def view(self, watch: Watch, pane: Pane, screen: Screen | None, at: float) -> View | None:
        """The current view. `screen` is None if the pane has had no output since the last one."""
        changed = screen is not None and self._take(watch, screen)
        self.seen_at = at if screen else self.seen_at
        if self._look is None:
            return None
        if self._look.box is Box.DRAFT and not watch.sending:
            self.drafted_at = watch.now
        quiet_for = watch.now - self._progressed_at
        reading = watch.run.source is Source.SCREEN and pane.awaits_input()
        still_for = watch.now - self.changed_at
        return View(
            self._look, still_for, changed, reading, quiet_for, watch.now - at, pane.attached
        )

    def _take(self, watch: Watch, screen: Screen) -> bool:
        """Store a screen; True if it shows new work. A redraw after a resize, or typing, is not."""
        old, new = self._look, parse_screen(screen, watch.agent.screen)
        self._look = new
        if old and old.width != new.width:
            self._resized_at = watch.now
        prompt_is_back = old and old.box is Box.UNSEEN and new.box is Box.EMPTY
        # A command that prints the same line again and again leaves the screen as it was.
        scrolled = screen.scrolled != self._scrolled and not watch.agent.screen.input
        self._scrolled = screen.scrolled
        if old and old.output == new.output and not (prompt_is_back or scrolled):
            return False
        self.changed_at = watch.now
        if not (old and old.busy and new.busy and _above_spinner(old) == _above_spinner(new)):
            self._progressed_at = watch.now
        typing = new.box is Box.DRAFT and watch.run.status is Status.IDLE
        return old is not None and not typing and watch.now - self._resized_at >= SETTLED
