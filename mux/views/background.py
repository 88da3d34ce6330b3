"""Background threads in which a front end waits for git, tmux, SQLite and locks.

They are daemons, unlike Textual's thread workers, so that none can keep the program from ending.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from traceback import format_exception
from typing import Any, Generic, TypeVar

from mux.db.listeners import Listener
from mux.errors import MuxError
from mux.workspace import Workspace

T = TypeVar("T")
_SETTLE, _FALLBACK_INTERVAL = 0.03, 0.3
_BURST = 0.25
"""Seconds of reading allowed without a pause: one signal often causes several writes in a row."""


class Bug(MuxError):
    """An unexpected exception, wrapped for display."""


def as_problem(error: Exception) -> MuxError:
    """Convert any exception to a MuxError, so that the front end can show it and keep running."""
    if isinstance(error, MuxError):
        return error
    if isinstance(error, OSError):
        return MuxError(str(error), "`mux doctor` may help.")
    trace = "".join(format_exception(error))
    return Bug(f"unexpected {type(error).__name__}: {error}", "This is a bug.", output=trace)


def in_thread(
    ws: Workspace | None,
    work: Callable[[], T],
    convert: Callable[[Exception], Exception] = lambda e: e,
) -> Future[T]:
    """Start `work`. An error is raised again, through `convert`, for whoever asks the result."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(convert(error))
        finally:
            if ws:
                ws.close()

    threading.Thread(target=run, daemon=True).start()
    return outcome


@dataclass(frozen=True, eq=False)
class Job:
    """A change that is under way, such as "stopping" task 3."""

    doing: str
    task: object
    outcome: Future[Any]


class Jobs:
    """Runs blocking calls in threads, and lets async code await them."""

    def __init__(self) -> None:
        self.changes: list[Job] = []
        """The changes whose outcome has not been reported yet."""

    async def read(self, ws: Workspace | None, work: Callable[[], T]) -> T:
        """Run a read-only call, which may be abandoned at any moment."""
        return await asyncio.wrap_future(in_thread(ws, work, as_problem))

    async def change(
        self, ws: Workspace | None, doing: str, task: object, work: Callable[[], T]
    ) -> T:
        """Run a call that changes something. It is tracked to its end, even if the UI closes."""
        job = Job(doing, task, in_thread(ws, work, as_problem))
        self.changes.append(job)
        outcome: asyncio.Future[T] = asyncio.wrap_future(job.outcome)
        try:
            await outcome
        except MuxError:
            self.changes.remove(job)
            raise
        self.changes.remove(job)
        return outcome.result()


class Poll(Generic[T]):
    """Calls `read` repeatedly, and passes each result that differs from the last to `deliver`.

    The pause grows from `fastest` to `slowest` while nothing changes, and is never so short that
    reading takes more than a fifth of the time. With `listens`, each board write triggers a read.
    """

    def __init__(
        self,
        ws: Workspace | None,
        read: Callable[[], T],
        deliver: Callable[[T | MuxError], object],
        fastest: float,
        slowest: float,
        *,
        listens: bool = False,
    ) -> None:
        self._ws, self._read, self._deliver = ws, read, deliver
        self._fastest, self._slowest = fastest, slowest
        self._stopped = threading.Event()
        self._poked: threading.Event | Listener = threading.Event()
        if listens and ws:
            try:
                self._poked = ws.board.listen()
            except OSError:  # As on a full disk.
                self._fastest = self._slowest = _FALLBACK_INTERVAL
        threading.Thread(target=self._run, daemon=True).start()

    def poke(self) -> None:
        """Read again soon: there is reason to expect a change."""
        self._poked.set()

    def stop(self) -> None:
        self._stopped.set()
        self._poked.set()

    def _run(self) -> None:
        last: object = self
        listener = self._poked if isinstance(self._poked, Listener) else None
        # Wait before the first read, so that a cursor that only passes over a card costs nothing.
        pause, rest = self._fastest, 0 if listener else _SETTLE
        next_read_at, longest_rest = 0.0, 1.0 if listener else self._slowest
        while not self._stopped.wait(rest):
            self._poked.clear()
            began = time.monotonic()
            reading: T | MuxError
            try:
                seen: object = (reading := self._read())
            except Exception as error:
                seen = (reading := as_problem(error)).message
            if seen is last or seen == last:
                pause = min(pause * 1.5, self._slowest)
            elif not self._stopped.is_set():
                last, pause = seen, self._fastest
                self._deliver(reading)
            now = time.monotonic()
            next_read_at = max(next_read_at, began) + min(5 * (now - began), longest_rest)
            rest = max(0, next_read_at - now - (_BURST if listener else 0))
            if self._poked.wait(max(0, pause - rest)):
                pause = self._fastest
        if self._ws:
            self._ws.close()
        if listener:
            listener.close()
