"""Builds the stream's events (frames). Each is encoded once and shared by all clients."""

from functools import lru_cache
from typing import Any

from rich.color import Color, ColorType
from rich.style import Style
from rich.text import Span

from mux.errors import TmuxFailed
from mux.model import Status
from mux.runs import dialog_keys, interact
from mux.util.text import one_line
from mux.views import availability, badges, notifications, schema, screens
from mux.views.overview import BoardOverview, Follower, Item
from mux.web.responses import encode
from mux.workspace import Workspace

Frames = dict[tuple[str, int], bytes]
"""The latest event of each kind about each task."""
_ACTIONS = {
    "start": availability.startable,
    "send": availability.started,
    "compact": availability.running,
    "stop": availability.running,
    "resume": availability.resumable,
    "sync": availability.started,
    "merge": availability.mergeable,
    "discard": availability.is_open,
}
_LONG_FIELDS = ("prompt", "accept", "last_message", "commit_message", "result", "review")
_EFFECTS = ("bold", "dim", "italic", "underline", "strike", "reverse", "conceal")
_MAX_FAILED_CAPTURES = 3


def frame(kind: str, data: bytes, event_id: int | None = None) -> bytes:
    number = b"" if event_id is None else b"id: %d\n" % event_id
    return b"%sevent: %s\ndata: %s\n\n" % (number, kind.encode(), data)


class Board:
    """Reads the cursor of the log, and the frames of the board."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._follow = Follower(ws, is_visit=False)  # A tab can stay open with nobody there.
        self._reading = BoardOverview()
        self._last: tuple[int, Frames] = (-1, {})

    def __call__(self) -> tuple[int, Frames]:
        if (reading := self._follow()) is not self._reading:
            frames = {
                ("card", i): frame("card", encode(_card(c))) for i, c in reading.items.items()
            }
            frames["board", 0] = frame("board", encode(self._layout(reading)))
            self._reading, self._last = reading, (reading.cursor, frames)
        return self._last

    def _layout(self, reading: BoardOverview) -> dict[str, Any]:
        columns = zip(badges.COLUMNS, badges.arrange(reading.items.values()), strict=True)
        told = notifications.last_notification(self._ws)
        return {
            "columns": [{"name": name, "tasks": [i.id for i in items]} for name, items in columns],
            "inbox": schema.InboxEntry.each(reading.inbox),
            "undoable": schema.Operation.each(reading.undoable),
            "notice": {"at": told.at, "text": told.text},
        }


def _card(item: Item) -> dict[str, Any]:
    card, look = item.card, badges.badge_of(item)
    facts = {key: value for key, value in schema.Task.of(card).items() if key not in _LONG_FIELDS}
    remark = card.attention or card.blocked or card.held or card.outlook or facts["reason"]
    return facts | {
        "look": {"glyph": look.glyph, "word": look.word, "tone": look.tone},
        "remark": one_line(remark or ""),
        "problem": item.problem and schema.Problem.of(item.problem),
        "since": item.entry.since if item.entry else card.task.state_at,
        "running": item.running,
        "snapshot": card.task.snapshot,
        "can": [name for name, obstacle in _ACTIONS.items() if not obstacle(item)],
    }


class Terminals:
    """Reads the frames of the `wanted` tasks' terminals, all from one batch of captures."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self.wanted: frozenset[int] = frozenset()
        self._decoder = screens.Decoder(ws)
        self._made: dict[int, tuple[object, bytes]] = {}
        self._misses = 0

    def __call__(self) -> Frames:
        try:
            self._made, self._misses = self._read(self.wanted), 0
        except TmuxFailed:  # A pane that closes makes one batch fail.
            self._misses += 1
            if self._misses > _MAX_FAILED_CAPTURES:
                raise
        return {("terminal", task_id): made for task_id, (_, made) in self._made.items()}

    def _read(self, wanted: frozenset[int]) -> dict[int, tuple[object, bytes]]:
        ws, made = self._ws, {}
        live = {
            run.task_id: run for run in ws.board.runs.live(anywhere=True) if run.task_id in wanted
        }
        tiles = self._decoder.tiles(live.values()) if live else {}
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
            if run and run.status is Status.WAITING:  # Show the dialog that keys will go to.
                screen, dialog = dialog_keys.look(ws, task_id)
                lines = screens.decode(screen)
            elif source and not run:
                lines = screens.decode(interact.peek(ws, task_id))
            drawn = b",".join(_pieces(line.plain, tuple(line.spans)) for line in lines)
            mark = encode(dialog and dialog.mark)
            data = b'{"id":%d,"dialog":%s,"lines":[%s]}' % (task_id, mark, drawn)
            made[task_id] = source, frame("terminal", data)
        return made


@lru_cache(screens.LINES_KEPT)
def _pieces(text: str, spans: tuple[Span, ...]) -> bytes:
    """A line as a list of texts, each with its style if it has one."""
    pieces: list[list[object]] = []
    done = 0
    for start, end, style in sorted(spans, key=lambda span: span.start):
        if between := text[done:start]:
            pieces.append([between])
        if styled := text[max(start, done) : end]:
            look = isinstance(style, Style) and _style(style)
            pieces.append([styled, look] if look else [styled])
        done = max(done, end)
    return encode([*pieces, [text[done:]]] if text[done:] else pieces)


def _style(style: Style) -> dict[str, object]:
    colours = {"fg": style.color, "bg": style.bgcolor}
    return {name: True for name in _EFFECTS if getattr(style, name)} | {
        name: _colour(colour)
        for name, colour in colours.items()
        if colour and not colour.is_default
    }


def _colour(colour: Color) -> int | str:
    """An ANSI colour's number (0-15), so that the page picks the shade, or else #rrggbb."""
    if colour.type is ColorType.STANDARD and colour.number is not None:
        return colour.number
    return colour.get_truecolor().hex
