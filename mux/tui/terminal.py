"""Turns what a pane shows into lines for a preview that is smaller than the pane."""

import re

from rich.ansi import AnsiDecoder
from rich.text import Text
from textual.content import Content

from mux.agents import catalog
from mux.agents.screen import Box, look_at
from mux.config.profile import ScreenPatterns
from mux.errors import BadInput
from mux.text import plain
from mux.tmux.panes import WIDTH, Screen
from mux.tui.lines import Page, fold
from mux.workspace import Workspace

_COLOUR = re.compile(r"(\x1b\[[0-9;:]*m)")
_FILLER = re.compile(r"([ ─━═╌┄▔▁_=·.-])\1{3,}")
_LONGEST_LINE = 4000


class Decoder:
    """Decodes a run's screen again only when it has changed."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._patterns: dict[str, ScreenPatterns] = {}
        self._last: dict[int, tuple[str, list[Text]]] = {}

    def lines(self, key: int, agent: str, screen: str) -> list[Text]:
        if agent not in self._patterns:
            try:
                self._patterns[agent] = catalog.profile(self._ws.sources.load(), agent).screen
            except BadInput:  # The screen is worth showing even while a setting is wrong.
                self._patterns[agent] = ScreenPatterns()
        if key not in self._last or self._last[key][0] != screen:
            self._last[key] = screen, decode(above_empty_box(screen, self._patterns[agent]))
        return self._last[key][1]


def above_empty_box(screen: str, patterns: ScreenPatterns) -> str:
    """An empty input box and the hints below it would fill half of a small preview."""
    lines = screen.split("\n")
    look = look_at(Screen(lines, None, WIDTH), patterns)
    hidden = patterns.is_boxed and look.box is Box.EMPTY
    return "\n".join(lines[: max(look.box_row - 1, 0)]) if hidden else screen


def decode(screen: str) -> list[Text]:
    """Colours stay, and every other sequence goes. A gap of blank lines shrinks to one."""
    parts = _COLOUR.split(screen)
    parts[::2] = map(plain, parts[::2])
    decoder = AnsiDecoder()
    lines: list[Text] = []
    for source in "".join(parts).split("\n"):
        line = decoder.decode_line(source)[:_LONGEST_LINE]
        line.expand_tabs()
        line.rstrip()
        if line or (lines and lines[-1]):
            lines.append(line)
    return lines if not lines or lines[-1] else lines[:-1]


def page(lines: list[Text], width: int) -> Page:
    fitted = (_squeeze(Content.from_rich_text(line), width) for line in lines)
    return Page.of([part for line in fitted for part in fold(line, width)])


def _squeeze(line: Content, width: int) -> Content:
    """Shorten rules and padding, so that a box or a right-aligned hint stays on its line."""
    while (excess := line.cell_length - width) > 0:
        runs = [found.span() for found in _FILLER.finditer(line.plain)]
        if not runs:
            break
        start, end = max(runs, key=lambda span: span[1] - span[0])
        line = line[: max(start + 2, end - excess)] + line[end:]
    return line
