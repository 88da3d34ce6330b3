"""Asks a new agent for a second opinion in the background, since it may outlast a tool call."""

import threading
import time
from concurrent.futures import Future, wait

from mux.commands.ask import ask_fresh
from mux.mcp.calls import Call
from mux.model import Actor

_TIME_LIMIT, _POLL = 1800.0, 0.2
_pending: dict[tuple[Actor, str, str], Future[str]] = {}
_lock = threading.Lock()


def answer(call: Call, agent: str, text: str, timeout: float) -> str | None:
    """The agent's answer, or None if not ready. Asking again waits for the same agent."""
    key = call.actor, agent, text
    with _lock:
        future = _pending[key] = _pending.get(key) or _begin(call, agent, text)
    deadline = time.monotonic() + timeout
    while not wait([future], _POLL).done:
        if call.cancelled() or time.monotonic() >= deadline:
            return None
    _pending.pop(key, None)
    return future.result()


def _begin(call: Call, agent: str, text: str) -> Future[str]:
    ctx = call.context(call.env)
    future: Future[str] = Future()

    def work() -> None:
        try:
            future.set_result(ask_fresh(ctx, agent, None, text, _TIME_LIMIT))
        except Exception as error:  # Raised again for whoever asks.
            future.set_exception(error)
        finally:
            ctx.ws.board.close()

    threading.Thread(target=work, daemon=True).start()
    return future
