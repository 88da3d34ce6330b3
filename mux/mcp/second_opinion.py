"""Asks a new agent for a second opinion in the background, since it may outlast a tool call."""

import threading
import time
from concurrent.futures import Future, wait
from functools import partial

from mux.commands.ask import ask_fresh
from mux.commands.clients import Call
from mux.model import Actor
from mux.views.background import in_thread

_TIME_LIMIT, _POLL = 1800.0, 0.2
_pending: dict[tuple[Actor, str, str], Future[str]] = {}
_lock = threading.Lock()


def answer(call: Call, agent: str, text: str, timeout: float) -> str | None:
    """The agent's answer, or None if not ready. Asking again waits for the same agent."""
    key = call.actor, agent, text
    ask = partial(ask_fresh, call, agent, None, text, _TIME_LIMIT)
    with _lock:
        future = _pending[key] = _pending.get(key) or in_thread(call.ws, ask)
    deadline = time.monotonic() + timeout
    while not wait([future], _POLL).done:
        if call.cancelled() or time.monotonic() >= deadline:
            return None
    _pending.pop(key, None)
    return future.result()
