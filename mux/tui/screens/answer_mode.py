"""Answer mode: forward key presses to the agent's dialog."""

import asyncio
from collections.abc import Callable
from functools import partial

from mux.commands import panes
from mux.commands.context import Context
from mux.errors import DialogGone, MuxError
from mux.model.dialogs import NAMED_KEYS, Dialog
from mux.tui.keyboard import Keyboard
from mux.views.background import Jobs

_TMUX_NAMES = {name.lower(): name for name in NAMED_KEYS} | {
    "shift+tab": "BTab",
    "backspace": "BSpace",
    "space": " ",
}


class AnswerMode:
    """Stays on after the dialog closes, so that a late key is dropped and runs no action."""

    def __init__(
        self, ctx: Context, jobs: Jobs, keyboard: Keyboard, show_status: Callable[[str], None]
    ) -> None:
        self._ctx, self._jobs, self._keyboard, self._show_status = ctx, jobs, keyboard, show_status
        self._dialog: Dialog | None = None
        self._sending = asyncio.Lock()
        self.is_over = False

    @property
    def has_begun(self) -> bool:
        """Whether the preview has shown the dialog yet. Until then, keys are dropped."""
        return self._dialog is not None

    def observe(self, shown: Dialog | None) -> None:
        """Remember the first dialog that the preview shows, and notice when it has closed."""
        if self._dialog is None:
            self._dialog = shown
        elif not self._sending.locked() and not self._dialog.is_still(shown):
            self.is_over = True

    async def press(self, key: str) -> None:
        if self._sending.locked():
            self._show_status("The last key is still on its way, so this one was dropped.")
            return
        async with self._sending:
            if self.is_over or self._dialog is None:
                self._show_status("That dialog is not there, so the key was dropped.")
                return
            press = partial(panes.press, self._ctx, self._dialog, _TMUX_NAMES.get(key, key))
            try:
                self._dialog = await self._jobs.read(press)
                if self._dialog.unresponsive:
                    self._keyboard.forget()
                    self._show_status(
                        "The agent has not reacted to that key. Any typed since are dropped."
                    )
            except DialogGone:
                self.is_over = True
                self._show_status("That dialog has gone, so the key was dropped.")
            except MuxError as problem:
                self._show_status(f"Not sent: {problem.message}.")
