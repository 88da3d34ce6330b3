"""Answer mode: forward key presses to the agent's dialog, and then to the next one."""

import asyncio
from collections.abc import Callable
from functools import partial

from mux.commands import panes
from mux.commands.context import Context
from mux.errors import DialogGone, MuxError
from mux.model.dialogs import NAMED_KEYS, Dialog
from mux.tui.keyboard import Keyboard, now
from mux.views.background import Jobs
from mux.views.overview import TaskRef

TIME_TO_READ = 0.7
"""Seconds without a key before a further dialog takes one. A held key repeats sooner."""
_TMUX_NAMES = {name.lower(): name for name in NAMED_KEYS} | {
    "shift+tab": "BTab",
    "backspace": "BSpace",
    "space": " ",
}


class AnswerMode:
    """Stays on between dialogs, so that a late key is dropped and runs no action."""

    def __init__(
        self,
        jobs: Jobs,
        keyboard: Keyboard,
        show_status: Callable[[str], None],
        task: TaskRef,
    ) -> None:
        self._jobs, self._keyboard, self._show_status = jobs, keyboard, show_status
        self.task = task
        self.dialog: Dialog | None = None
        self.has_begun = False
        """Whether the preview has shown the first dialog yet. Until then, keys are dropped."""
        self._ready_at = 0.0
        self._sending = asyncio.Lock()

    @property
    def takes_keys(self) -> bool:
        return self.dialog is not None and now() >= self._ready_at

    def observe(self, shown: Dialog | None) -> bool:
        """Follow what the preview shows. True if a dialog has closed, or another has opened."""
        is_same = self.dialog.is_still(shown) if self.dialog else shown is None
        if is_same or self._sending.locked():
            return False
        self._ready_at = now() + TIME_TO_READ * self.has_begun
        self.dialog, self.has_begun = shown, True
        return True

    async def press(self, key: str, typed_at: float) -> None:
        if self._sending.locked():
            self._show_status("The last key is still on its way, so this one was dropped.")
        elif self.dialog is None:
            self._show_status("That dialog is not there, so the key was dropped.")
        elif typed_at < self._ready_at:
            self._ready_at = max(self._ready_at, typed_at + TIME_TO_READ)
            self._show_status("This dialog has only just opened, so the key was dropped.")
        else:
            async with self._sending:
                await self._send(self.dialog, _TMUX_NAMES.get(key, key))

    async def _send(self, dialog: Dialog, key: str) -> None:
        self._show_status("")
        try:
            ws = self.task.ws
            self.dialog = await self._jobs.read(ws, partial(panes.press, Context(ws), dialog, key))
            if self.dialog.unresponsive:
                self._keyboard.forget()
                self._show_status(
                    "The agent has not reacted to that key. Any typed since are dropped."
                )
        except DialogGone:
            self._show_status("That dialog has gone, so the key was dropped.")
        except MuxError as problem:
            self._show_status(f"Not sent: {problem.message}.")
