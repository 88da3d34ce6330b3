"""What agents' panes show, as lines of coloured text that hold no control character."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from rich.ansi import AnsiDecoder
from rich.style import Style
from rich.text import Text

from mux.agents import catalog
from mux.agents.screen import Box, parse_screen
from mux.errors import TmuxFailed
from mux.model import Run
from mux.model.dialogs import Dialog
from mux.runs import dialog_keys
from mux.runs.dialog_keys import Peek
from mux.tmux.panes import WIDTH, Pane, Screen
from mux.util.text import plain
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.profile import ScreenPatterns


LINES_KEPT = 8192
_COLOUR = re.compile(r"(\x1b\[[0-9;:]*m)")
_LONGEST_LINE = 4000
_LOOK_ANYWAY_AFTER = 60.0
_MAX_FAILED_CAPTURES = 3


class Decoder:
    """Decodes a run's screen again only when it has changed."""

    def __init__(self, ws: Workspace) -> None:
        from mux.config.profile import ScreenPatterns

        self._ws = ws
        self._patterns: dict[str, ScreenPatterns] = {}
        self._last: dict[int, tuple[str, list[Text]]] = {}

    def tiles(self, runs: Iterable[Run], peek: Peek) -> dict[int, list[Text]]:
        """The screens of these runs by task, from one listing and one batch of captures.

        A run with no live pane here is on another machine, or is being started or stopped. Its
        screen is read by itself: tmux 3.2 scrolls the top line off a pane that dies.
        """
        ws, by_tag = self._ws, {run.token: run for run in runs}
        live = [pane for tag, pane in ws.panes.all().items() if tag in by_tag and not pane.dead]
        local = ws.panes.screens(live)
        tiles = {}
        for tag, run in by_tag.items():
            shown = "\n".join(local[tag].lines) if tag in local else peek(run.task_id, 0)
            tiles[run.task_id] = self.lines(run.id, run.agent, shown)
        return tiles

    def lines(self, key: int, agent: str, screen: str) -> list[Text]:
        if agent not in self._patterns:
            self._patterns[agent] = catalog.screen_patterns(self._ws, agent)
        if key not in self._last or self._last[key][0] != screen:
            self._last[key] = screen, decode(above_empty_box(screen, self._patterns[agent]))
        return self._last[key][1]


@dataclass(frozen=True)
class AgentScreen:
    """An agent's screen, and the dialog that is on it."""

    lines: list[Text]
    dialog: Dialog | None


class ScreenReader:
    """Reads an agent's screen. It skips tmux while neither the board nor the pane has changed."""

    def __init__(self, ws: Workspace, task_id: int, peek: Peek) -> None:
        self._ws, self._task_id, self._peek, self._decoder = ws, task_id, peek, Decoder(ws)
        self._shown, self._cursor, self._read_at = AgentScreen([], None), -1, 0.0
        self._pane: Pane | None = None

    def __call__(self) -> AgentScreen:
        ws, task_id = self._ws, self._task_id
        now, cursor = time.time(), ws.board.events.cursor()
        is_recent = cursor == self._cursor and 0 <= now - self._read_at < _LOOK_ANYWAY_AFTER
        if is_recent and self._pane and self._pane.is_silent_since(self._read_at):
            return self._shown
        screen, dialog = dialog_keys.look(ws, task_id, self._peek)
        task = ws.board.tasks.get(task_id)
        lines = self._decoder.lines(task_id, task.agent, screen) if task.agent else []
        shown, run = AgentScreen(lines, dialog), ws.board.runs.find(task.run_id)
        if shown != self._shown or cursor != self._cursor:
            self._pane = None
        elif run and run.live and not self._pane:
            self._pane = ws.panes.find(run.token)
        self._shown, self._cursor, self._read_at = shown, cursor, now
        return shown


class Terminals:
    """Reads the `wanted` tasks' terminals for the web page, all from one batch of captures.

    `draw` gets the task, its lines and its dialog's mark, and is called only when they change.
    """

    def __init__(
        self, ws: Workspace, peek: Peek, draw: Callable[[int, list[Text], str | None], bytes]
    ) -> None:
        self._ws, self._peek, self._draw = ws, peek, draw
        self.wanted: frozenset[int] = frozenset()
        self._decoder = Decoder(ws)
        self._made: dict[int, tuple[object, bytes]] = {}
        self._misses = 0

    def __call__(self) -> dict[int, bytes]:
        try:
            self._made, self._misses = self._read(self.wanted), 0
        except TmuxFailed:  # A pane that closes makes one batch fail.
            self._misses += 1
            if self._misses > _MAX_FAILED_CAPTURES:
                raise
        return {task_id: made for task_id, (_, made) in self._made.items()}

    def _read(self, wanted: frozenset[int]) -> dict[int, tuple[object, bytes]]:
        ws, made = self._ws, {}
        live = {
            run.task_id: run for run in ws.board.runs.live(anywhere=True) if run.task_id in wanted
        }
        tiles = self._decoder.tiles(live.values(), self._peek) if live else {}
        for task_id in wanted:
            if run := live.get(task_id):
                lines = tiles[task_id]
                source: object = (run.id, run.status_at, run.status, lines)
            else:
                task = ws.board.tasks.find(task_id)
                lines, source = [], task and task.run_id
            if task_id in self._made and self._made[task_id][0] == source:
                made[task_id] = self._made[task_id]
                continue
            dialog = None
            if run and run.shows_dialog:  # Show the dialog that keys will go to.
                screen, dialog = dialog_keys.look(ws, task_id, self._peek)
                lines = decode(screen)
            elif source and not run:
                lines = decode(self._peek(task_id, 0))
            made[task_id] = source, self._draw(task_id, lines, dialog.mark if dialog else None)
        return made


def has_gone(ws: Workspace, task_id: int) -> bool:
    """Whether the task's agent has exited, even if the watchdog has not noticed yet."""
    card = ws.board.card(task_id)
    if card.run and card.run.live and not ws.board.is_elsewhere(card.task):
        return (pane := ws.panes.find(card.run.token)) is None or pane.dead
    return not (card.run and card.run.live)


def above_empty_box(screen: str, patterns: "ScreenPatterns") -> str:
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
