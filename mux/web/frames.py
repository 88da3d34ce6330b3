"""Builds the stream's events (frames). Each is encoded once and shared by all clients."""

from functools import lru_cache
from typing import Any

from rich.color import Color, ColorType
from rich.style import Style
from rich.text import Span, Text

from mux.commands import discard, interrupt, merge, panes, resume, send, start, stop, sync
from mux.commands.base import Command
from mux.commands.context import Context
from mux.model import USER
from mux.model.operations import default_undo
from mux.util.text import one_line
from mux.views import availability as can
from mux.views import badges, notifications, schema, screens
from mux.views.overview import BoardOverview, Follower, Item
from mux.views.remarks import remark_of
from mux.web.responses import encode

Frames = dict[tuple[str, int], bytes]
"""The latest event of each kind about each task."""
_ACTIONS: tuple[Command[..., Any], ...] = (
    start.start, send.send, panes.compact, stop.stop, resume.resume, sync.sync, merge.merge,
    discard.discard, interrupt.interrupt, sync.send_back,
)  # fmt: skip
_LONG_FIELDS = ("prompt", "accept", "last_message", "commit_message", "result", "review")
_EFFECTS = ("bold", "dim", "italic", "underline", "strike", "reverse", "conceal")


def frame(kind: str, data: bytes, event_id: int | None = None) -> bytes:
    number = b"" if event_id is None else b"id: %d\n" % event_id
    return b"%sevent: %s\ndata: %s\n\n" % (number, kind.encode(), data)


class Board:
    """Reads the cursor of the log, and the frames of the board."""

    def __init__(self, ctx: Context) -> None:
        self._ws = ctx.ws
        self._follow = Follower(ctx.ws, is_visit=False)  # A tab can stay open with nobody there.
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
        last = default_undo(reading.undoable)
        return {
            "columns": [{"name": name, "tasks": [i.id for i in items]} for name, items in columns],
            "inbox": schema.InboxEntry.each(reading.inbox),
            "undoable": schema.Operation.each(reading.undoable),
            "default_undo": last and last.id,
            "notice": {"at": told.at, "text": told.text},
        }


def _card(item: Item) -> dict[str, Any]:
    card, look = item.card, badges.badge_of(item)
    facts = {key: value for key, value in schema.Task.of(card).items() if key not in _LONG_FIELDS}
    return facts | {
        "look": {"glyph": look.glyph, "word": look.word, "tone": look.tone},
        "remark": remark_of(card).text,
        "is_mid_turn": card.is_mid_turn,
        "open_children": card.open_children,
        "queued_messages": [
            schema.Message.of(message, text=one_line(message.body))
            | schema.Receipt.of(message)
            | {"is_yours": message.is_written_by(USER)}
            for message in card.queued_messages
        ],
        "offers": can.remedy_for(item),
        "problem": item.problem and schema.Problem.of(item.problem),
        "since": item.entry.since if item.entry else card.task.state_at,
        "running": item.running,
        "snapshot": card.task.snapshot,
        "can": [action.name for action in _ACTIONS if not action.guard(item)],
    }


def terminal(task_id: int, lines: list[Text], dialog: str | None) -> bytes:
    drawn = b",".join(_pieces(line.plain, tuple(line.spans)) for line in lines)
    return frame(
        "terminal", b'{"id":%d,"dialog":%s,"lines":[%s]}' % (task_id, encode(dialog), drawn)
    )


@lru_cache(screens.LINES_KEPT)
def _pieces(text: str, spans: tuple[Span, ...]) -> bytes:
    """A line as a list of texts, each with its style if it has one."""
    pieces: list[list[object]] = []
    done = 0
    for begin, end, style in sorted(spans, key=lambda span: span.start):
        if between := text[done:begin]:
            pieces.append([between])
        if styled := text[max(begin, done) : end]:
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
