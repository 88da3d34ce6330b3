"""Stops endless exchanges between agents: duplicates, echoes and long chains of messages."""

import re
import time

from mux.db import Board
from mux.model import Delivery, Message
from mux.util.text import LABEL, plain

DUPLICATE, ECHO = "a duplicate of message", "an echo of the message just received"
DUPLICATE_WITHIN = 600.0
_PENDING = (Delivery.PAUSED, Delivery.QUEUED, Delivery.SENDING, Delivery.UNREAD)
_WRAPPING = re.compile(
    rf"{re.escape(LABEL)} (?:(?:From|Question from|Answer from) the [^:\n]*:"
    r"|With its line breaks: .*)|^(?:[ \t]*>)+",
    re.MULTILINE,
)


def normalized(text: str) -> str:
    """Normalize a text for comparison: drop mux's labels, quote marks, spacing and case."""
    return " ".join(_WRAPPING.sub(" ", plain(text)).casefold().split())


def duplicate_of(thread: list[Message], source: int, text: str) -> Message | None:
    """An earlier message with the same text and sender that is still pending or recent."""
    wanted, since = normalized(text), time.time() - DUPLICATE_WITHIN
    for message in reversed(thread):
        counts = message.state in _PENDING or message.created_at > since
        if message.source == source and counts and normalized(message.body) == wanted:
            return message
    return None


def is_echo(heard: Message | None, text: str) -> bool:
    return heard is not None and normalized(heard.body) == normalized(text)


def hops(board: Board, source: int, thread: list[Message], heard: Message | None) -> int:
    """The hop count of the next message that `source` sends in the thread.

    Each message adds a hop, unless it only continues the sender's last one. A forwarded message
    keeps its count, so a cycle of agents is stopped as early as a pair. An answer does not pass its
    count on, so a lead can consult one task after another.
    """
    last = thread[-1] if thread else None
    adds = last is not None and last.source == source and last.cause == (heard and heard.id)
    count = max(1, max((message.hops for message in thread), default=0) + (not adds))
    if heard and heard.peer and board.outbox.first_sender(source, heard.peer) != source:
        return max(count, heard.hops + 1)
    return count
