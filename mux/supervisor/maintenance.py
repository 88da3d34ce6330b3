"""Periodic maintenance: the board's backup, the trash, the spare checkouts, the log and memory."""

import math
import time
from functools import partial

from mux.merge import undo_ops
from mux.supervisor.jobs import Jobs
from mux.util import system
from mux.util.files import trim_log
from mux.workspace import Workspace
from mux.worktrees import spare, trash

BACKUP = "backup"
_LOOK_EVERY, _EXPIRE_EVERY = 10.0, 3600.0
_MAX_LOG_SIZE = 2**20


class Maintenance:
    def __init__(self, ws: Workspace, jobs: Jobs) -> None:
        self._ws, self._jobs = ws, jobs
        self._backed_up = -1
        self._spared_for: object = None
        self._checked_at = self._expired_at = -math.inf

    def attend(self) -> None:
        ws, now = self._ws, time.monotonic()
        self._start_disk_work()
        if now - self._checked_at < _LOOK_EVERY:
            return
        self._checked_at = now
        trim_log(ws.supervisor_log, _MAX_LOG_SIZE)
        system.release_freed_memory()
        backups = ws.board.backups
        if backups and ws.board.events.cursor() != self._backed_up and backups.is_due():
            self._jobs.start(BACKUP, self._back_up)
        if now - self._expired_at > _EXPIRE_EVERY:
            self._expired_at = now
            self._jobs.start("expiry", partial(undo_ops.expire, ws))

    def _start_disk_work(self) -> None:
        """Slim the trash and make spare checkouts, once no start or merge would be slowed."""
        ws = self._ws
        slims, demand = trash.waits_for_slimming(ws), spare.demand(ws)
        wants_spare = demand not in (None, self._spared_for)
        if (slims or wants_spare) and not ws.board.operations.open():
            if slims:
                self._jobs.start("slimming", partial(trash.slim_waiting, ws))
            if wants_spare:
                self._jobs.start("spare", partial(self._make_spares, demand))

    def _make_spares(self, demand: object) -> None:
        if spare.make(self._ws):
            self._spared_for = demand

    def _back_up(self) -> None:
        """Back up the board. Only a new event makes a backup due: time counters change all day."""
        cursor = self._ws.board.events.cursor()
        if self._ws.board.backups and self._ws.board.backups.make():
            self._backed_up = cursor
