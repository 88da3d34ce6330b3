"""Builds the stream's events (frames). Each is encoded once and shared by all clients."""

from functools import lru_cache
from typing import Any

from rich.color import Color, ColorType
from rich.style import Style
from rich.text import Span, Text

from mux.commands import dev, discard, interrupt, merge, panes, resume, send, start, stop, sync
from mux.commands.base import Command
from mux.model import USER
from mux.util.text import one_line
from mux.views import availability as can
from mux.views import badges, notifications, schema, screens
from mux.views.boards import Joined
from mux.views.notifications import LastNotification
from mux.views.overview import Item
from mux.views.remarks import evidence_of, remark_of
from mux.views.repositories import Repository, aimed_at
from mux.web.responses import encode

Frames = dict[tuple[str, str, int], bytes]
"""The latest event of each kind about each task of each repository."""
_ACTIONS: tuple[Command[..., Any], ...] = (
    start.start, send.send, panes.compact, stop.stop, resume.resume, sync.sync, merge.merge,
    discard.discard, interrupt.interrupt, sync.send_back, dev.start,
)  # fmt: skip
_LONG_FIELDS = ("prompt", "accept", "last_message", "commit_message", "result", "review")
_EFFECTS = ("bold", "dim", "italic", "underline", "strike", "reverse", "conceal")


def frame(kind: str, data: bytes, event_id: int | None = None) -> bytes:
    number = b"" if event_id is None else b"id: %d\n" % event_id
    return b"%sevent: %s\ndata: %s\n\n" % (number, kind.encode(), data)


class Board:
    """Makes the frames of the boards. Those of a board that has not changed are kept."""

    def __init__(self) -> None:
        self._cards: dict[Repository, tuple[object, str, Frames]] = {}

    def __call__(self, joined: Joined) -> Frames:
        before, self._cards, frames = self._cards, {}, Frames()
        for ws, reading in joined.boards.items():
            if not ((kept := before.get(ws)) and kept[0] is reading and kept[1] == ws.name):
                cards = {i: frame("card", encode(_card(c))) for i, c in reading.items.items()}
                kept = reading, ws.name, {("card", ws.name, i): made for i, made in cards.items()}
            self._cards[ws] = kept
            frames |= kept[2]
        if joined.boards or (joined.is_all and joined.is_read):
            frames["board", "", 0] = frame("board", encode(_layout(joined)))
        return frames


def _layout(joined: Joined) -> dict[str, Any]:
    """Tasks are named by their ids or, if all repositories are covered, like "shop:3"."""
    columns = zip(badges.COLUMNS, badges.arrange(joined.items.values()), strict=True)
    notices = [(notifications.last_notification(ws), ws) for ws in joined.boards]
    told, teller = max(notices, key=lambda each: each[0].at, default=(LastNotification(), None))
    last = joined.default_undo()
    return {
        "columns": [
            {"name": name, "tasks": [i.name if joined.is_all else i.id for i in items]}
            for name, items in columns
        ],
        "inbox": [schema.InboxEntry.of(item.entry, repo=item.ref.ws.name) for item in joined.inbox],
        "undoable": [
            schema.Operation.of(each) | {"repo": ws.name}
            for ws, reading in joined.boards.items()
            for each in reading.undoable
        ],
        "default_undo": last and last[1].id,
        "default_undo_repo": last and last[0].ws.name,
        "notice": {"at": told.at, "text": told.text, "repo": teller and teller.name},
        "repositories": [ws.name for ws in joined.boards],
        "quotas": schema.Quota.each(joined.accounts),
        "troubles": joined.troubles,
    }


def _card(item: Item) -> dict[str, Any]:
    card, look, problem = item.card, badges.badge_of(item), item.problem
    facts = {key: value for key, value in schema.Task.of(card).items() if key not in _LONG_FIELDS}
    return facts | {
        "repo": item.ref.ws.name,
        "look": {"glyph": look.glyph, "word": look.word, "tone": look.tone},
        "remark": remark_of(card).text,
        "evidence_tone": (found := evidence_of(card)) and found.tone,
        "is_mid_turn": card.is_mid_turn,
        "open_children": card.open_children,
        "queued_messages": [
            schema.Message.of(message, text=one_line(message.body))
            | schema.Receipt.of(message)
            | {"is_yours": message.is_written_by(USER)}
            for message in card.queued_messages
        ],
        "offers": can.remedy_for(item),
        "problem": problem and schema.Problem.of(problem, hint=aimed_at(item.ref.ws, problem.hint)),
        "since": item.entry.since if item.entry else card.task.state_at,
        "running": item.running,
        "snapshot": card.task.snapshot,
        "can": [action.name for action in _ACTIONS if not action.guard(item)],
    }


def terminal(repository: str, task_id: int, lines: list[Text], dialog: str | None) -> bytes:
    drawn = b",".join(_pieces(line.plain, tuple(line.spans)) for line in lines)
    facts = task_id, encode(repository), encode(dialog), drawn
    return frame("terminal", b'{"id":%d,"repo":%s,"dialog":%s,"lines":[%s]}' % facts)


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
