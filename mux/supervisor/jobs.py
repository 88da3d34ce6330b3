"""Runs slow work in threads: one job per name at a time. A failed job never ends the supervisor."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable

from mux.errors import BoardUnreachable, Busy, MuxError, TmuxFailed
from mux.util import trace
from mux.util.files import wake
from mux.workspace import Workspace

_RETRY_DELAY = 5.0
_TRACED = ("start", "landing", "unattended", "recovery", "heal", "review", "check")
log = logging.getLogger("mux.supervisor")


def kind_of(name: Hashable) -> Hashable:
    """A job's kind. A job for one task or run is named `(kind, id)`, any other just `kind`."""
    return name[0] if isinstance(name, tuple) else name


class Jobs:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._running: set[Hashable] = set()
        self._not_before: dict[Hashable, float] = {}
        self._awaited: set[Hashable] = set()
        self._claiming = threading.Lock()
        self.wanted_at = 0.0
        """When a job other than observing a run was last requested."""

    def __contains__(self, name: Hashable) -> bool:
        return name in self._running

    def running(self) -> set[Hashable]:
        return self._running.copy()

    def start(self, name: Hashable, work: Callable[[], object], *, every: float = 0) -> None:
        """Start the job unless it is running, or last started less than `every` seconds ago."""
        if kind_of(name) != "run":
            self.wanted_at = time.monotonic()
        if self._claim(name, every):
            threading.Thread(target=self._do, args=(name, work), daemon=True).start()

    def start_in_turn(self, jobs: Iterable[tuple[Hashable, Callable[[], object]]]) -> None:
        """Run short jobs one after another, which costs far less than a thread for each.

        A job counts as running only once its turn has come, and is skipped if it runs already.
        """

        def run() -> None:
            for name, work in jobs:
                if self._claim(name):
                    self._do(name, work)

        threading.Thread(target=run, daemon=True).start()

    def _claim(self, name: Hashable, every: float = 0) -> bool:
        with self._claiming:
            if name in self._running or time.monotonic() < self._not_before.get(name, 0):
                return False
            self._not_before.pop(name, None)
            if every:
                self._not_before[name] = time.monotonic() + every
            self._running.add(name)
            return True

    def wake_after(self, name: Hashable) -> None:
        """Wake the supervisor's loop as soon as the named job has ended."""
        self._awaited.add(name)
        if name not in self._running:
            self._awaited.discard(name)
            wake(self._ws.wakeup_fifo)

    def _do(self, name: Hashable, work: Callable[[], object]) -> None:
        board = self._ws.board
        changed = False
        if (kind := kind_of(name)) in _TRACED:
            trace.record(self._ws.state, str(kind))
        try:
            with board.fence():
                cursor = board.events.cursor()
                work()
                changed = board.events.any_notable_after(cursor)
        except (Busy, TmuxFailed, BoardUnreachable):
            pass  # A lock is busy, or tmux or the board is unreachable. The next round retries.
        except Exception as error:
            log.error("%s: %s", name, error, exc_info=not isinstance(error, MuxError | OSError))
            self._not_before[name] = time.monotonic() + _RETRY_DELAY
        finally:
            board.release()
            self._running.discard(name)
        if changed or name in self._awaited:
            self._awaited.discard(name)
            wake(self._ws.wakeup_fifo)
