"""An agent's dialog as the user saw it, and the keys that can be sent to one."""

import hashlib
import re
from dataclasses import dataclass

NAMED_KEYS = ("Enter", "Escape", "Tab", "BTab", "BSpace", "Up", "Down", "Left", "Right")
_SPAN = r"(\d+[hm] ?)*\d+s"
_STOPWATCH = re.compile(rf"(?m)\({_SPAN}\b|, {_SPAN}\)|(?<= {{8}})(\d+[hms] ?)+\W*?$")
"""In brackets, or alone at the right edge."""
_DECORATION = re.compile(r"(?m)^ *>|[^\w!-~]")
"""Spacing, borders, spinners and the selection marker. ASCII symbols may be part of a command."""
_FIRST_OPTION = re.compile(r"[^\w]*1[.)] ")
_SELECTED_OPTION = re.compile(r"[\s│┃]*[❯›>●→]\s*\d[.)] ")
_MOST_OPTION_LINES = 40


@dataclass(frozen=True)
class Dialog:
    """A dialog as the user saw it. `typed` holds each successive state of the text typed into it.

    `options` are the last of its `words`, by line, from a numbered list with a cursor on. A key
    that only moves in it makes it `navigated`. It is `unresponsive` if the last key may have
    answered it but the screen has not changed.
    """

    task_id: int
    run_id: int
    opened_at: float
    words: str
    options: tuple[str, ...] = ()
    typed: tuple[str, ...] = ("",)
    navigated: bool = False
    unresponsive: bool = False

    @property
    def mark(self) -> str:
        """A hash that identifies this dialog, for a front end in another process."""
        return hashlib.sha256(repr((self.run_id, self.opened_at, self.words)).encode()).hexdigest()

    def is_still(self, now: "Dialog | None") -> bool:
        """Whether `now` is the same dialog, but for what the user's own keys have done to it.

        A CLI rewords an option and the key hints as the cursor moves, and typed text replaces a
        placeholder. The question above the options never changes.
        """
        if now is None or (now.run_id, now.opened_at) != (self.run_id, self.opened_at):
            return False
        texts = tuple(filter(None, map(words_of, self.typed)))
        if self.options and now.options and now._question == self._question:
            is_echoed = any(line.endswith(texts) for line in {*now.options} - {*self.options})
            if self.navigated or is_echoed:
                return True
        return now.words == self.words or any(
            now.words[: echo.start()] + now.words[echo.start() + len(text) :] == self.words
            for text in texts
            for echo in re.finditer(f"(?={re.escape(text)})", now.words)
        )

    @property
    def _question(self) -> str:
        return self.words.removesuffix("".join(self.options))


def words_of(text: str) -> str:
    return _DECORATION.sub("", _STOPWATCH.sub("", text))


def options_in(screen: str) -> tuple[str, ...]:
    lines = screen.split("\n")[-_MOST_OPTION_LINES:]
    starts = [number for number, line in enumerate(lines) if _FIRST_OPTION.match(line)]
    listed = lines[starts[-1] :] if starts else []
    return tuple(map(words_of, listed)) if any(map(_SELECTED_OPTION.match, listed)) else ()
