"""Runs slow work beside the loop: one job of a name at a time, and none can end the supervisor."""

import logging
import threading
import time
from collections.abc import Callable, Hashable

from mux import trace
from mux.errors import BoardAway, MuxError, Taken, TmuxFailed
from mux.files import ring
from mux.workspace import Workspace

_REST_AFTER_ERROR = 5.0
_TRACED = ("start", "landing", "unattended", "recovery", "heal", "review")
log = logging.getLogger("mux.supervisor")


def kind_of(name: Hashable) -> Hashable:
    """A job that is about one task or run is named by its kind and that id."""
    return name[0] if isinstance(name, tuple) else name


class Jobs:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._running: set[Hashable] = set()
        self._not_before: dict[Hashable, float] = {}
        self._awaited: set[Hashable] = set()
        self.wanted_at = 0.0
        """When there was last a call for any job but a look at a run."""

    def __contains__(self, name: Hashable) -> bool:
        return name in self._running

    def running(self) -> set[Hashable]:
        return self._running.copy()

    def start(self, name: Hashable, work: Callable[[], object], *, every: float = 0) -> None:
        """With `every`, not within that many seconds of its last start."""
        if kind_of(name) != "run":
            self.wanted_at = time.monotonic()
        if name not in self._running and time.monotonic() >= self._not_before.get(name, 0):
            self._not_before.pop(name, None)
            if every:
                self._not_before[name] = time.monotonic() + every
            self._running.add(name)
            threading.Thread(target=self._do, args=(name, work), daemon=True).start()

    def ring_after(self, name: Hashable) -> None:
        """Have another round begin as soon as that job has ended."""
        self._awaited.add(name)
        if name not in self._running:
            self._awaited.discard(name)
            ring(self._ws.bell)

    def _do(self, name: Hashable, work: Callable[[], object]) -> None:
        board = self._ws.board
        changed = False
        if (kind := kind_of(name)) in _TRACED:
            trace.record(self._ws.state, str(kind))
        try:
            with board.fence():
                cursor = board.events.cursor()
                work()
                changed = board.events.any_news_after(cursor)
        except (Taken, TmuxFailed, BoardAway):
            pass  # Someone else is at it, or tmux or the board is away; the next round asks again.
        except Exception as error:
            log.error("%s: %s", name, error, exc_info=not isinstance(error, MuxError | OSError))
            self._not_before[name] = time.monotonic() + _REST_AFTER_ERROR
        finally:
            board.release()
            self._running.discard(name)
        if changed or name in self._awaited:
            self._awaited.discard(name)
            ring(self._ws.bell)
