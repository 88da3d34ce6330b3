"""An agent's dialog as the user saw it, and the keys that can be sent to one."""

import hashlib
import re
from dataclasses import dataclass

NAMED_KEYS = ("Enter", "Escape", "Tab", "BTab", "BSpace", "Up", "Down", "Left", "Right")
_STOPWATCH = re.compile(r"\((\d+[hm] ?)*\d+s\b|, (\d+[hm] ?)*\d+s\)")
_DECORATION = re.compile(r"(?m)^ *>|[^\w!-~]")
"""Spacing, borders, spinners and the selection marker. ASCII symbols may be part of a command."""


@dataclass(frozen=True)
class Dialog:
    """A dialog as the user saw it. `typed` holds each successive state of the text typed into it.

    It is `unresponsive` if the last key may have answered it but the screen has not changed.
    """

    task_id: int
    run_id: int
    opened_at: float
    words: str
    typed: tuple[str, ...] = ("",)
    unresponsive: bool = False

    @property
    def mark(self) -> str:
        """A hash that identifies this dialog, for a front end in another process."""
        return hashlib.sha256(repr((self.run_id, self.opened_at, self.words)).encode()).hexdigest()

    def is_still(self, now: "Dialog | None") -> bool:
        """Whether `now` is the same dialog, ignoring the selection and any typed text."""
        if now is None or (now.run_id, now.opened_at) != (self.run_id, self.opened_at):
            return False
        return now.words == self.words or any(
            now.words[: echo.start()] + now.words[echo.start() + len(text) :] == self.words
            for text in filter(None, map(words_of, self.typed))
            for echo in re.finditer(f"(?={re.escape(text)})", now.words)
        )


def words_of(text: str) -> str:
    return _DECORATION.sub("", _STOPWATCH.sub("", text))
