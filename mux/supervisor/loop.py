"""The loop: observe, decide, act. Each duty belongs to a feature; this module only calls them."""

import logging
import math
import time
from contextlib import suppress
from functools import partial

from mux.attention.notifying import Notifier
from mux.board.runs import COUNT_EVERY
from mux.config.schema import Config
from mux.config.sources import user_file
from mux.errors import BadInput, TmuxFailed
from mux.landing import collecting, queue, radar, recovery, trying, unattended, undoing
from mux.landing.pulls import watching
from mux.model import Action, Run, Status
from mux.pipeline import rounds
from mux.supervisor.awake import Awake
from mux.supervisor.bell import Bell
from mux.supervisor.door import Door
from mux.supervisor.jobs import Jobs, log
from mux.tasks import budgets, dispatch
from mux.tasks.stopping import TMUX_LOCK
from mux.tmux.panes import HEIGHT, WIDTH, Pane, Screen
from mux.watchdog import healer
from mux.watchdog.observer import Observer, Sight
from mux.workspace import Workspace
from mux.worktrees import fetching

IDLE_EXIT = 60.0
_ROUND, _ROUND_AT_REST, _ROUND_WITH_MAIL, _SHORTEST_ROUND = 0.5, 1.0, 0.15, 0.03
_IDLE_LOOK_EVERY = 10.0
_AT_WORK = (Status.STARTING, Status.WORKING, Status.COMPACTING, Status.LIMITED)
_SETTLING = 12.0
_EXPIRE_EVERY = 3600.0


class Supervisor:
    def __init__(self, ws: Workspace, bell: Bell, door: Door) -> None:
        logging.basicConfig(format="%(asctime)s %(message)s")
        self._ws, self._bell, self._door = ws, bell, door
        self._jobs, self._awake = Jobs(ws), Awake()
        self._lookout = radar.Lookout(ws)
        self._notifier = Notifier(ws)
        self._observers: dict[int, Observer] = {}
        self._attended: dict[int, float] = {}
        self._config = Config()
        self._config_stamp: object = None
        self._expired_at = self._polled_at = 0.0
        self._fetched_at, self._pulls_at = time.monotonic(), -math.inf

    def run(self) -> None:
        busy_at = time.monotonic()
        while self._ws.bell.exists():  # It goes with the repository.
            began = time.monotonic()
            pause = self._round()
            if self._has_work():
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > IDLE_EXIT and self._may_leave():
                return
            self._bell.wait(pause)
            time.sleep(max(0, began + _SHORTEST_ROUND - time.monotonic()))

    def _has_work(self) -> bool:
        board = self._ws.board
        return bool(
            self._jobs.running()
            or board.runs.need_watching()
            or board.operations.open()
            or board.landings.queued()
            or board.reviews.unfinished()
            or board.tasks.any_delegated()
            or board.pulls.watched()
            or board.orders.get(dispatch.ORDER)
        )

    def _may_leave(self) -> bool:
        """A ring before the bell falls silent is seen here. A later one starts a successor."""
        self._bell.stop_listening()
        if self._has_work():
            self._bell.listen()
            return False
        with suppress(TmuxFailed), self._ws.lock(TMUX_LOCK):
            if not self._ws.panes.all():
                self._ws.panes.server.stop()
        return True

    def _round(self) -> float:
        """Returns how long to sleep."""
        ws, board, jobs = self._ws, self._ws.board, self._jobs
        self._load_config()
        self._door.keep(wanted=self._config.mcp)
        with board.transaction(write=False):
            operations = board.operations.open()
            live = board.runs.live()
            mail = board.outbox.tasks_with_pending()
        at_gates = board.landings.queued() or board.reviews.unfinished()
        at_work = at_gates or any(run.status in _AT_WORK for run in live)
        self._awake.keep(self._config.keep_awake and bool(at_work))
        if operations or any(run.stopped for run in live):
            jobs.start("recovery", partial(recovery.recover, ws))
        if board.landings.queued():
            jobs.start("landing", partial(queue.drain, ws))
        panel = self._config.review
        if unattended.is_due(ws, panel):
            jobs.start("unattended", partial(unattended.advance, ws, panel))
        for task_id in rounds.due(ws, panel):
            jobs.start(("review", task_id), partial(rounds.advance, ws, task_id))
        if collecting.is_due(ws):
            jobs.start("collecting", partial(collecting.advance, ws))
        working = [run.task_id for run in live if run.status is Status.WORKING]
        if sweep := self._lookout.due(working):
            jobs.start("radar", sweep)
        if self._notifier.is_due():
            jobs.start("notifying", partial(self._notifier.attend, self._config))
        if time.time() - self._expired_at > _EXPIRE_EVERY:
            self._expired_at = time.time()
            jobs.start("expiry", partial(undoing.expire, ws))
        self._look_outside()
        under_way = {n[1] for n in jobs.running() if isinstance(n, tuple) and n[0] == "start"}
        for task_id in dispatch.next_to_start(ws, self._config, under_way, self._is_landing):
            jobs.start(("start", task_id), partial(dispatch.start_ordered, ws, task_id))

        for run in healer.due(ws):
            jobs.start(("heal", run.task_id), partial(healer.heal, ws, run.task_id))

        starting = {op.task_id for op in operations if op.action is Action.START}
        runs = [run for run in live if run.task_id not in starting and not run.stopped]
        self._observers = {run.id: self._observers.get(run.id) or Observer(ws, run) for run in runs}
        self._attended = {run.id: self._attended.get(run.id, 0) for run in runs}
        if runs:
            self._observe(runs, mail)
            self._keep_accounts(runs)
        if any(run.task_id in mail and run.status is Status.IDLE for run in runs):
            return _ROUND_WITH_MAIL
        return _ROUND if any(run.status is not Status.IDLE for run in live) else _ROUND_AT_REST

    def _look_outside(self) -> None:
        """The user's checkout, the remotes and GitHub."""
        ws, config, jobs, now = self._ws, self._config, self._jobs, time.monotonic()
        if trying.is_due(ws):
            jobs.start("try", partial(trying.follow, ws))
        if now - self._fetched_at > config.fetch_every:
            self._fetched_at = now
            jobs.start("fetch", partial(fetching.freshen_all, ws))
        if now - self._pulls_at > config.poll_every and ws.board.pulls.watched():
            self._pulls_at = now
            jobs.start("pulls", partial(watching.look_at_all, ws))

    def _is_landing(self) -> bool:
        ws, panel = self._ws, self._config.review
        kinds = {name[0] if isinstance(name, tuple) else name for name in self._jobs.running()}
        if {"unattended", "collecting", "review"} & kinds:
            return True
        return bool(unattended.is_due(ws, panel) or collecting.is_due(ws) or rounds.due(ws, panel))

    def _keep_accounts(self, runs: list[Run]) -> None:
        ws, config, now = self._ws, self._config, time.time()
        if any(abs(now - (run.counted_at or run.started_at)) > COUNT_EVERY for run in runs):
            ws.board.runs.count_time()
        for run, why in budgets.overdrawn(ws, config, runs):
            self._jobs.start(("pause", run.id), partial(budgets.pause, ws, run, why))

    def _observe(self, runs: list[Run], mail: set[int]) -> None:
        """One listing and one batch of captures serve all runs. An idle one costs no more."""
        now = time.time()
        busy = self._jobs.running()
        free = [run for run in runs if ("run", run.id) not in busy]
        # A ring is answered at once for the runs that it can concern; the rest wait for the poll.
        if now - self._polled_at >= _ROUND * 0.9 or now < self._polled_at:
            self._polled_at = now
        else:
            free = [run for run in free if self._has_news(run, mail)]
        if not free:
            return
        try:
            panes = self._ws.panes.all()
            due = [run for run in free if self._is_due(run, panes.get(run.token), mail, now)]
            moved = [
                pane
                for run in due
                if (pane := panes.get(run.token))
                and not pane.dead
                and self._has_moved(run, pane, now)
            ]
            screens = self._screens(moved)
            sights = {
                run.id: Sight(now, panes.get(run.token), screens.get(run.token)) for run in due
            }
            for pane in panes.values():
                if not pane.attached and pane.size != (WIDTH, HEIGHT):
                    self._ws.panes.restore_size(pane)
        except TmuxFailed as error:
            sights = {run.id: Sight(now, trouble=error.message) for run in free}
        for run_id, sight in sights.items():
            self._attended[run_id] = now
            attend = partial(self._observers[run_id].attend, sight, self._config)
            self._jobs.start(("run", run_id), attend)

    def _screens(self, panes: list[Pane]) -> dict[str, Screen]:
        try:
            return self._ws.panes.screens(panes)
        except TmuxFailed:  # One pane that closed just now fails the whole batch.
            left = self._ws.panes.all()
            return self._ws.panes.screens([pane for pane in panes if pane.tag in left])

    def _has_news(self, run: Run, mail: set[int]) -> bool:
        return self._observers[run.id].ear.has_news() or run.task_id in mail or run.compact_wanted

    def _has_moved(self, run: Run, pane: Pane, now: float) -> bool:
        """tmux keeps the time of a pane's last output in whole seconds."""
        seen_at = self._observers[run.id].eye.seen_at
        return pane.activity >= int(seen_at) or now < seen_at

    def _is_due(self, run: Run, pane: Pane | None, mail: set[int], now: float) -> bool:
        return (
            pane is None
            or pane.dead
            or run.status is not Status.IDLE
            or self._has_news(run, mail)
            or self._has_moved(run, pane, now)
            or now - run.status_at < _SETTLING
            or abs(now - self._attended[run.id]) > _IDLE_LOOK_EVERY
        )

    def _load_config(self) -> None:
        """The settings as last approved. While a file has a mistake, the last good ones hold."""
        sources = self._ws.sources
        files = (user_file(), sources.approved, sources.private)
        stamp = [(s.st_mtime_ns, s.st_size) if f.exists() and (s := f.stat()) else 0 for f in files]
        if stamp != self._config_stamp:
            self._config_stamp = stamp
            try:
                self._config = sources.load()
            except BadInput as error:
                log.error("%s", error.message)
