"""Runs slow work beside the loop: one job of a name at a time, and none can end the supervisor."""

import logging
import threading
import time
from collections.abc import Callable, Hashable

from mux import trace
from mux.errors import MuxError, Taken, TmuxFailed
from mux.workspace import Workspace, ring

_REST_AFTER_ERROR = 5.0
_TRACED = ("start", "landing", "unattended", "recovery", "heal", "review")
log = logging.getLogger("mux.supervisor")


class Jobs:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._running: set[Hashable] = set()
        self._not_before: dict[Hashable, float] = {}

    def running(self) -> set[Hashable]:
        return self._running.copy()

    def start(self, name: Hashable, work: Callable[[], object]) -> None:
        if name not in self._running and time.monotonic() >= self._not_before.get(name, 0):
            self._not_before.pop(name, None)
            self._running.add(name)
            threading.Thread(target=self._do, args=(name, work), daemon=True).start()

    def _do(self, name: Hashable, work: Callable[[], object]) -> None:
        board = self._ws.board
        changed = False
        if (kind := name[0] if isinstance(name, tuple) else name) in _TRACED:
            trace.record(self._ws.state, str(kind))
        try:
            cursor = board.events.cursor()
            work()
            changed = board.events.cursor() != cursor
        except (Taken, TmuxFailed):
            pass  # Someone else is at it, or tmux is away; the next round asks again.
        except Exception as error:
            log.error("%s: %s", name, error, exc_info=not isinstance(error, MuxError | OSError))
            self._not_before[name] = time.monotonic() + _REST_AFTER_ERROR
        finally:
            board.close()
            self._running.discard(name)
        if changed:
            ring(self._ws.bell)
