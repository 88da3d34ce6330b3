"""Connects the supervisor to a shared board: its lease, remote calls and change notifications.

It runs in its own threads, so that a slow round of the loop cannot let the lease expire.
"""

import threading
import time
from collections.abc import Callable

from mux.cluster import rescue, takeover, worker_mode
from mux.cluster.this_machine import ThisMachine
from mux.config.schema import Config
from mux.errors import BoardUnreachable, MuxError
from mux.locks import Lock
from mux.model.machines import RemoteCall
from mux.supervisor import remote_calls
from mux.supervisor.jobs import Jobs, log
from mux.util.files import wake
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots

_RENEWALS, _MAX_PAUSE, _WAKE_EVERY = 6, 5.0, 0.5


class ClusterLink:
    def __init__(self, ws: Workspace, jobs: Jobs, config: Callable[[], Config]) -> None:
        self._ws, self._jobs, self._config = ws, jobs, config
        self._serving: set[int] = set()
        self._failed: set[int] = set()
        self._asked, self._written = threading.Event(), threading.Event()
        self._leaving = threading.Lock()
        ws.cluster = ThisMachine(ws)
        ws.cluster.renew_lease(config())
        ws.board.machines.hear(self._written.set, self._asked.set)
        for work in (self._renew_and_serve, self._relay):
            threading.Thread(target=work, daemon=True).start()

    def has_work(self) -> bool:
        board = self._ws.board
        is_needed = self._serving or board.is_being_viewed()  # Screens need its notifications.
        return bool(is_needed or board.tasks.any_on_this_machine() or board.operations.owed())

    def leave(self) -> None:
        """End this machine's lease, and never renew it again."""
        self._leaving.acquire()
        self._ws.board.machines.leave()

    def attend(self, under_way: set[int]) -> bool:
        """Start this round's cluster jobs. True if a takeover is to get the next free slot."""
        ws, jobs, config = self._ws, self._jobs, self._config()
        if config.machine.remote and ws.board.tasks.unpushed():
            jobs.start("pushing", lambda: shared_snapshots.push(ws))
        if ws.board.operations.owed():
            jobs.start("adopting", self._finish_pending)
        elif task_id := worker_mode.next_to_adopt(ws, config, under_way, self._failed):
            jobs.start("adopting", lambda: self._adopt(config, task_id))
        elif "adopting" not in jobs:
            self._failed.clear()
        return "adopting" in jobs

    def _adopt(self, config: Config, task_id: int) -> None:
        """Take over a task. If that fails, the task is retried only after all the others."""
        self._failed.add(task_id)
        takeover.adopt(self._ws, config, task_id, resume=True)
        self._failed.discard(task_id)

    def _finish_pending(self) -> None:
        with self._ws.lock(Lock.TAKEOVER):
            rescue.run_pending(self._ws)
            takeover.build_pending(self._ws, self._config())

    def _renew_and_serve(self) -> None:
        board, renewed_at = self._ws.board, time.monotonic()
        while True:
            config = self._config()
            pause = min(config.machine.lease / _RENEWALS, _MAX_PAUSE)
            self._asked.clear()
            try:
                with self._leaving:
                    if time.monotonic() - renewed_at >= pause:
                        self._ws.cluster.renew_lease(config)
                        renewed_at = time.monotonic()
                    board.remote_calls.tidy(list(self._serving))
                    for call in board.remote_calls.take():
                        self._serving.add(call.id)
                        threading.Thread(target=self._serve, args=(call,), daemon=True).start()
            except BoardUnreachable:
                pass  # The main loop logs this.
            except Exception as error:
                log.error("the lease: %s", error, exc_info=not isinstance(error, MuxError))
            self._asked.wait(max(0.5, renewed_at + pause - time.monotonic()))

    def _serve(self, call: RemoteCall) -> None:
        try:
            remote_calls.serve(self._ws, call)
        except Exception as error:
            log.error(
                "%s: %s", call.name, error, exc_info=not isinstance(error, MuxError | OSError)
            )
        finally:
            self._serving.discard(call.id)

    def _relay(self) -> None:
        """Wake the loop when other machines write, at most twice a second."""
        while self._written.wait():
            self._written.clear()
            wake(self._ws.wakeup_fifo)
            time.sleep(_WAKE_EVERY)
