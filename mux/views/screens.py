"""What agents' panes show, as lines of coloured text that hold no control character."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rich.ansi import AnsiDecoder
from rich.style import Style
from rich.text import Text

from mux.agents import catalog
from mux.agents.screen import Box, parse_screen
from mux.config.profile import ScreenPatterns
from mux.errors import BadInput
from mux.model import Run
from mux.runs import interact
from mux.tmux.panes import WIDTH, Screen
from mux.util.text import plain
from mux.workspace import Workspace

LINES_KEPT = 8192
_COLOUR = re.compile(r"(\x1b\[[0-9;:]*m)")
_LONGEST_LINE = 4000


class Decoder:
    """Decodes a run's screen again only when it has changed."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._patterns: dict[str, ScreenPatterns] = {}
        self._last: dict[int, tuple[str, list[Text]]] = {}

    def tiles(self, runs: Iterable[Run]) -> dict[int, list[Text]]:
        """The screens of these runs by task, from one listing and one batch of captures.

        A run with no pane here is on another machine, or is being started or stopped.
        """
        ws, by_tag = self._ws, {run.token: run for run in runs}
        local = ws.panes.screens([pane for tag, pane in ws.panes.all().items() if tag in by_tag])
        tiles = {}
        for tag, run in by_tag.items():
            shown = "\n".join(local[tag].lines) if tag in local else interact.peek(ws, run.task_id)
            tiles[run.task_id] = self.lines(run.id, run.agent, shown)
        return tiles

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
    """Cut off an empty input box and the hints below it, which would fill half a small preview."""
    if not patterns.is_boxed:
        return screen
    lines = screen.split("\n")
    look = parse_screen(Screen(lines, None, WIDTH), patterns)
    return "\n".join(lines[: max(look.box_row - 1, 0)]) if look.box is Box.EMPTY else screen


def decode(screen: str) -> list[Text]:
    """Parse a screen into coloured lines. Drops other escape codes and repeated blank lines.

    The lines are cached and shared between callers, so do not modify them.
    """
    lines: list[Text] = []
    style = Style.null()
    for source in screen.replace("\r\n", "\n").replace("\r", "\n").split("\n"):
        line, style = _decode_line(source, style)
        if line or (lines and lines[-1]):
            lines.append(line)
    return lines if not lines or lines[-1] else lines[:-1]


@lru_cache(LINES_KEPT)
def _decode_line(source: str, style: Style) -> tuple[Text, Style]:
    """Decode a line; also return the style at its end. Cached, as most lines only scroll."""
    parts = _COLOUR.split(source)
    parts[::2] = map(plain, parts[::2])
    decoder = AnsiDecoder()
    decoder.style = style
    line = decoder.decode_line("".join(parts))
    if len(line) > _LONGEST_LINE:
        line = line[:_LONGEST_LINE]
    line.expand_tabs()
    line.rstrip()
    return line, decoder.style
