"""The event stream. One reader serves all clients, and runs only while there are some.

Nothing is queued for a client. When it is ready, it gets what changed since its last send, and the
log from its own cursor. So a slow client skips intermediate states, misses no log event, and delays
no other client.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mux.commands import panes
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import USER
from mux.views import lookup, schema
from mux.views.background import Jobs, Poll
from mux.views.boards import Joined
from mux.views.repositories import Repository
from mux.views.screens import Terminals
from mux.web import frames
from mux.web.frames import Frames, frame
from mux.web.responses import encode
from mux.web.served import Served

T = TypeVar("T")
HEARTBEAT = 5.0
"""Seconds between heartbeats, which let the page tell a quiet board from a lost connection."""
STALLED_AFTER = 30.0
_TERMINAL_PACE = (0.1, 0.15)
_PAGE = 200


@dataclass(eq=False)
class Client:
    """`cursors` has the last event that it got of each repository, by its state folder.

    Unless it `covers_all`, that is one, and its events have ids by which it can resume.
    """

    cursors: dict[Path, int]
    board: bool
    terminals: frozenset[tuple[str, int]]
    covers_all: bool = False
    news: asyncio.Event = field(default_factory=asyncio.Event)


def _in_this_loop(take: Callable[[T], None]) -> Callable[[T], None]:
    """Let a thread hand a value to `take`."""
    loop = asyncio.get_running_loop()

    def deliver(value: T) -> None:
        with suppress(RuntimeError):  # The server has just ended.
            loop.call_soon_threadsafe(take, value)

    return deliver


class BoardSource:
    """Follows the boards, and has their latest reading with its frames."""

    def __init__(self, served: Served, tell: Callable[[], None]) -> None:
        self.boards, self.joined, self.frames = served.boards(), Joined(), Frames()
        draw, drawing = frames.Board(), threading.Lock()

        def take(made: tuple[Joined, Frames]) -> None:
            self.joined, self.frames = made
            tell()

        def changed() -> None:
            with drawing:
                deliver((joined := self.boards.joined(), draw(joined)))

        deliver = _in_this_loop(take)
        self.boards.start(changed)


class TerminalSource:
    """Polls the wanted terminals of one repository, and has their latest frames."""

    def __init__(self, ws: Repository, tell: Callable[[], None]) -> None:
        self.frames: dict[int, bytes] = {}
        self.problem: MuxError | None = None
        draw = partial(frames.terminal, ws.name)
        self.reader = Terminals(ws, partial(panes.screen, Context(ws, USER)), draw)

        def take(reading: dict[int, bytes] | MuxError) -> None:
            self.problem = reading if isinstance(reading, MuxError) else None
            self.frames = self.frames if isinstance(reading, MuxError) else reading
            tell()

        self.poll = Poll(ws, self.reader, _in_this_loop(take), *_TERMINAL_PACE)


class Feed:
    def __init__(self, served: Served, jobs: Jobs) -> None:
        self._served, self._jobs = served, jobs
        self.clients: set[Client] = set()
        self._board: BoardSource | None = None
        self._terminals: dict[tuple[Repository, str], TerminalSource] = {}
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
            yield frame("ready", b"{}", next(iter(client.cursors.values()), None))
            while not self._closed:
                client.news.clear()
                joined, now = self._current_frames(client)
                parts = [made for key, made in now.items() if sent.get(key) != made]
                sent = now
                for ws, reading in joined.boards.items():
                    parts += await self._log_frames(client, ws, reading.cursor)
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

    async def _log_frames(self, client: Client, ws: Repository, newest: int) -> list[bytes]:
        if client.covers_all:
            client.cursors.setdefault(ws.state, newest)
        if (cursor := client.cursors.get(ws.state, newest)) >= newest:
            return []
        events = await self._jobs.read(ws, partial(lookup.events_after, ws, cursor, _PAGE))
        client.cursors[ws.state] = events[-1].id if events else newest
        if client.covers_all:
            return [frame("log", encode(schema.Event.of(e) | {"repo": ws.name})) for e in events]
        return [frame("log", encode(schema.Event.of(e)), e.id) for e in events]

    def _current_frames(self, client: Client) -> tuple[Joined, Frames]:
        assert self._board
        joined, now = self._board.joined, dict(self._board.frames) if client.board else {}
        for (_, name), source in self._terminals.items():
            drawn = source.frames.items()
            now |= {
                ("terminal", name, i): made for i, made in drawn if (name, i) in client.terminals
            }
        if client.board:
            problems = [joined.problem, *(source.problem for source in self._terminals.values())]
            problem = next(filter(None, problems), None)
            now["trouble", "", 0] = frame("trouble", encode(problem and schema.Problem.of(problem)))
        return joined, now

    def _wake_clients(self) -> None:
        for client in self.clients:
            client.news.set()

    def _update_readers(self) -> None:
        if self.clients and not self._board:
            self._board = BoardSource(self._served, self._on_board_change)
        elif self._board and not self.clients:
            self._board.boards.stop()
            self._board = None
        wanted = {task for client in self.clients for task in client.terminals}
        before, self._terminals = self._terminals, {}
        for ws in self._board.boards.every if self._board else ():
            if ids := frozenset(task_id for name, task_id in wanted if name == ws.name):
                source = before.pop((ws, ws.name), None) or TerminalSource(ws, self._wake_clients)
                self._terminals[ws, ws.name], source.reader.wanted = source, ids
        for source in before.values():
            source.poll.stop()

    def _on_board_change(self) -> None:
        self._update_readers()  # A repository may have come, gone or got another name.
        self._wake_clients()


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
