"""Keeps keys in the order in which they were typed.

Textual routes each key to whatever has the focus when it arrives, and runs bindings later. So the
text typed quickly after `n` would reach the board as commands, and Backspace would overtake
letters. Here a key is routed only once the one before it has had its effect.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.message import Message

from mux.util.text import plain

Typed = events.Key | events.Paste
_HOLD_TIMEOUT = 3.0


def now() -> float:
    """The time by the clock of Textual's events."""
    return Message().time


class Keyboard:
    def __init__(self, app: App[Any], route: Callable[[Typed], Awaitable[None]]) -> None:
        self._app, self._route = app, route
        self._typed: asyncio.Queue[Typed] = asyncio.Queue()
        self._held_for: list[asyncio.Future[Any]] = []
        self._since = 0.0
        self.last_key_at = 0.0

    def put(self, event: Typed) -> None:
        if isinstance(event, events.Paste):
            event.text = plain(event.text)  # An input box would draw escape sequences as they are.
        self._typed.put_nowait(event)

    def hold(self, work: asyncio.Future[Any]) -> None:
        """Delay later keys until `work` is done or times out, since it decides where they go."""
        self._held_for.append(work)

    def forget(self) -> None:
        """Drop what has been typed so far: it was meant for another program."""
        self._since = now()

    async def settled(self) -> None:
        """Wait until all that was typed has had its effect."""
        await self._typed.join()

    async def run(self) -> None:
        app = self._app
        while True:
            event = await self._typed.get()
            await self._wait_for_held()  # Work that no key began, such as a return from an agent.
            path = (app.focused or app.screen).ancestors_with_self
            self.last_key_at = event.time
            if event.time >= self._since:
                await self._route(event)
            for node in path:
                await _drain(node)
            await self._wait_for_held()
            await _drain(app.screen)
            await _drain(app)
            self._typed.task_done()

    async def _wait_for_held(self) -> None:
        while self._held_for:
            await asyncio.wait([self._held_for.pop()], timeout=_HOLD_TIMEOUT)


async def _drain(node: DOMNode) -> None:
    """Wait until the node has handled the messages in its queue, or has closed."""
    reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if node.is_running and node.call_later(reached.set_result, None):
        closed = [] if isinstance(node, App) else [node.task]  # This worker ends with the app.
        await asyncio.wait([reached, *closed], return_when=asyncio.FIRST_COMPLETED)
