"""The threads in which a screen does all its waiting for git, tmux, SQLite and locks.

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

from mux.board.listeners import Listener
from mux.errors import MuxError
from mux.workspace import Workspace

T = TypeVar("T")
_SETTLE, _UNHEARD = 0.03, 0.3
_BURST = 0.25
"""One signal often brings a few writes, and the last must not wait for the first."""


class Bug(MuxError):
    """A failure that nothing expected."""


def as_problem(error: Exception) -> MuxError:
    """Any failure as something to show, so that the board outlives it."""
    if isinstance(error, MuxError):
        return error
    if isinstance(error, OSError):
        return MuxError(str(error), "`mux doctor` may help.")
    trace = "".join(format_exception(error))
    return Bug(f"unexpected {type(error).__name__}: {error}", "This is a bug.", output=trace)


@dataclass(frozen=True, eq=False)
class Job:
    """A change that is under way, such as "stopping" task 3."""

    doing: str
    task_id: int | None
    outcome: Future[Any]


class Jobs:
    """Single calls into the core."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self.changes: list[Job] = []
        """The changes whose outcome nobody has been told yet."""

    async def read(self, work: Callable[[], T]) -> T:
        """For a call that may be abandoned at any moment."""
        return await asyncio.wrap_future(self._spawn(work))

    async def change(self, doing: str, task_id: int | None, work: Callable[[], T]) -> T:
        """For a call that is seen to its end, even if the board is closed meanwhile."""
        job = Job(doing, task_id, self._spawn(work))
        self.changes.append(job)
        outcome: asyncio.Future[T] = asyncio.wrap_future(job.outcome)
        try:
            await outcome
        except MuxError:
            self.changes.remove(job)
            raise
        self.changes.remove(job)
        return outcome.result()

    def _spawn(self, work: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()

        def run() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(as_problem(error))
            finally:
                self._ws.board.close()

        threading.Thread(target=run, daemon=True).start()
        return outcome


class Poll(Generic[T]):
    """Reads something over and over, and hands it on whenever it differs from the last reading.

    The pause grows from `fastest` to `slowest` while nothing changes, and is never so short that
    reading takes more than a fifth of the time. If it `listens`, each write to the board pokes it.
    """

    def __init__(
        self,
        ws: Workspace,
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
        if listens:
            try:
                self._poked = ws.board.listen()
            except OSError:  # As on a full disk.
                self._fastest = self._slowest = _UNHEARD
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
        # A cursor that only passes over a card reads nothing.
        pause, rest = self._fastest, 0 if listener else _SETTLE
        paid_at, longest_rest = 0.0, 1.0 if listener else self._slowest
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
            paid_at = max(paid_at, began) + min(5 * (now - began), longest_rest)
            rest = max(0, paid_at - now - (_BURST if listener else 0))
            if self._poked.wait(max(0, pause - rest)):
                pause = self._fastest
        self._ws.board.close()
        if listener:
            listener.close()
