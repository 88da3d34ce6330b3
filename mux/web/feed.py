"""The event stream. One reader serves all clients, and runs only while there are some.

Nothing is queued for a client. When it is ready, it gets what changed since its last send, and the
log from its own cursor. So a slow client skips intermediate states, misses no log event, and delays
no other client.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mux.commands import panes
from mux.commands.context import Context
from mux.errors import MuxError
from mux.views import lookup, schema
from mux.views.background import Jobs, Poll
from mux.views.screens import Terminals
from mux.web import frames
from mux.web.frames import Frames, frame
from mux.web.responses import encode

HEARTBEAT = 5.0
"""Seconds between heartbeats, which let the page tell a quiet board from a lost connection."""
STALLED_AFTER = 30.0
_BOARD_PACE, _TERMINAL_PACE = (0.05, 0.1), (0.1, 0.15)
_PAGE = 200


@dataclass(eq=False)
class Client:
    cursor: int
    board: bool
    terminals: frozenset[int]
    news: asyncio.Event = field(default_factory=asyncio.Event)


class Source:
    """A reader that polls in a thread while it is needed, and its latest result."""

    def __init__(
        self,
        ctx: Context,
        read: Callable[[], Any],
        pace: tuple[float, float],
        tell: Callable[[], None],
    ) -> None:
        self.last: Any = None
        self.problem: MuxError | None = None
        loop = asyncio.get_running_loop()

        def take(reading: object) -> None:
            self.problem = reading if isinstance(reading, MuxError) else None
            self.last = self.last if self.problem else reading
            tell()

        def deliver(reading: object) -> None:
            with suppress(RuntimeError):  # The server has just ended.
                loop.call_soon_threadsafe(take, reading)

        self.poll = Poll(ctx.ws, read, deliver, *pace)


class Feed:
    def __init__(self, ctx: Context, jobs: Jobs) -> None:
        self._ctx, self._jobs = ctx, jobs
        self.clients: set[Client] = set()
        self._board: Source | None = None
        self._terminals: tuple[Source, Terminals] | None = None
        self._closed = False

    def close(self) -> None:
        """End all streams."""
        self._closed = True
        self._wake_clients()

    async def follow(self, client: Client) -> AsyncGenerator[bytes, None]:
        sent: Frames = {}
        self.clients.add(client)
        self._update_readers()
        try:
            yield frame("ready", b"{}", client.cursor)
            while not self._closed:
                client.news.clear()
                cursor, now = self._current_frames(client)
                parts = [made for key, made in now.items() if sent.get(key) != made]
                sent = now
                if cursor > client.cursor:
                    read = partial(lookup.events_after, self._ctx.ws, client.cursor, _PAGE)
                    events = await self._jobs.read(read)
                    parts += [frame("log", encode(schema.Event.of(e)), e.id) for e in events]
                    client.cursor = events[-1].id if events else cursor
                if parts:
                    yield b"".join(parts)
                    continue
                try:
                    await asyncio.wait_for(client.news.wait(), HEARTBEAT)
                except TimeoutError:
                    yield b":\n\n"
        finally:
            self.clients.remove(client)
            self._update_readers()

    def _current_frames(self, client: Client) -> tuple[int, Frames]:
        board, terminals = self._board, self._terminals and self._terminals[0]
        cursor, cards = (board and board.last) or (0, {})
        drawn = (terminals and terminals.last) or {}
        now: Frames = dict(cards) if client.board else {}
        now |= {("terminal", i): made for i, made in drawn.items() if i in client.terminals}
        if client.board:
            problem = (board and board.problem) or (terminals and terminals.problem)
            now["trouble", 0] = frame("trouble", encode(problem and schema.Problem.of(problem)))
        return cursor, now

    def _wake_clients(self) -> None:
        for client in self.clients:
            client.news.set()

    def _update_readers(self) -> None:
        ctx = self._ctx
        if self.clients and not self._board:
            self._board = Source(ctx, frames.Board(ctx), _BOARD_PACE, self._wake_clients)
        elif self._board and not self.clients:
            self._board.poll.stop()
            self._board = None
        wanted = frozenset(task_id for client in self.clients for task_id in client.terminals)
        if wanted and not self._terminals:
            reader = Terminals(ctx.ws, partial(panes.screen, ctx), frames.terminal)
            self._terminals = Source(ctx, reader, _TERMINAL_PACE, self._wake_clients), reader
        if self._terminals:
            source, reader = self._terminals
            reader.wanted = wanted
            if not wanted:
                source.poll.stop()
                self._terminals = None


class Stream(Response):
    """An event stream that ends when the client disconnects or stops reading for a while."""

    def __init__(self, feed: Feed, client: Client) -> None:
        super().__init__()
        self._follow = partial(feed.follow, client)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        tasks = (
            asyncio.create_task(self._send_chunks(send)),
            asyncio.create_task(_wait_for_disconnect(receive)),
        )
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        # The board cannot be read, or the client has stalled. It resumes from its last id.
        with suppress(MuxError, TimeoutError):
            done.pop().result()
        await send({"type": "http.response.body", "body": b""})

    async def _send_chunks(self, send: Send) -> None:
        async with aclosing(self._follow()) as chunks:
            async for chunk in chunks:
                async with asyncio.timeout(STALLED_AFTER):
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})


async def _wait_for_disconnect(receive: Receive) -> None:
    with suppress(MuxError):  # The client exceeded the request size limit.
        while (await receive())["type"] != "http.disconnect":
            pass
