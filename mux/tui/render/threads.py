"""How a task's threads are drawn."""

import time

from textual.content import Content

from mux.model import Delivery, Message, Thread
from mux.tui.render.cards import MUTED
from mux.tui.render.page import Page, fold
from mux.util.text import one_line, plain

_MAX_CHARS = 5000
_COLOURS = {Delivery.IN_DOUBT: "$error", Delivery.PAUSED: "$warning", Delivery.UNREAD: "$warning"}


def for_user(threads: list[Thread]) -> list[Message]:
    """Return the messages that are unread or wait for the user's answer."""
    return [m for thread in threads for m in thread.messages if m.state is Delivery.UNREAD]


def page(threads: list[Thread], width: int) -> Page:
    """Draw the threads. Those that wait for the user come last, where the view opens."""
    lines: list[Content] = []
    for thread in sorted(threads, key=lambda thread: bool(thread.paused or for_user([thread]))):
        lines += [Content(), Content.styled(thread.title.capitalize(), "bold $primary")]
        for message in thread.messages:
            lines += _drawn(message, width)
    return Page.of(lines[1:])


def _drawn(message: Message, width: int) -> list[Content]:
    """Draw a message. Each line of its body starts with a bar, so none can pass for a heading."""
    moment = time.strftime("%m-%d %H:%M ", time.localtime(message.created_at))
    delivery = f"  {one_line(message.standing)}", _COLOURS.get(message.state, MUTED)
    head = Content.assemble((moment, MUTED), (one_line(message.route), "bold"), delivery)
    text = plain(message.body[:_MAX_CHARS]).expandtabs(4)
    if len(message.body) > _MAX_CHARS:
        text += f"\n… `mux messages {message.task_id}` prints the rest."
    parts = (part for line in text.split("\n") for part in fold(Content(line), width - 2))
    return [*fold(head, width), *(Content.assemble(("│ ", MUTED), part) for part in parts)]
