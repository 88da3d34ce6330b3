"""The loop: observe, decide, act. Each duty belongs to a feature; this module only calls them."""

import logging
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from mux.config.schema import Config
from mux.db.runs import COUNT_EVERY
from mux.errors import BadInput, BoardUnreachable, TmuxFailed
from mux.locks import Lock
from mux.merge import automerge, background_check, queue, radar, recovery, try_out
from mux.model import Action, Run, RunOrder, Status
from mux.pulls import poll
from mux.review import review_loop
from mux.runs import budgets
from mux.sandbox.logins import Logins
from mux.scheduler import dispatch, task_views
from mux.scheduler.next_step import Step
from mux.scheduler.sharing import Share
from mux.subtasks import collect
from mux.supervisor.dev_watch import DevWatch
from mux.supervisor.jobs import Jobs, kind_of, log
from mux.supervisor.keep_awake import SleepInhibitor
from mux.supervisor.maintenance import BACKUP, Maintenance
from mux.supervisor.mcp_socket import McpSocket
from mux.supervisor.poller import POLL, Poller
from mux.supervisor.wakeup import WakeupFifo
from mux.tasks import outdated_checks
from mux.util.files import user_file
from mux.views.notifications import Notifier
from mux.watchdog import relaunch
from mux.workspace import Workspace
from mux.worktrees import dev_servers, remote_bases

if TYPE_CHECKING:
    from mux.supervisor.cluster_link import ClusterLink

IDLE_EXIT = 60.0
_IDLE_INTERVAL, _DELIVERY_INTERVAL, _MIN_INTERVAL = 1.0, 0.15, 0.02
_MAX_SKIP, _CHECK_WHILE_SKIPPING, _NOTIFY_EVERY = 55.0, 2.0, 0.9
_RECOVER_EVERY, _RECOVER_WHILE_STARTING = 0.4, 2.0
"""Most open operations have a live owner, and each of their steps wakes the supervisor."""
_WHILE_STARTING = 0.3
"""The least time between rounds while several tasks start, which need the CPU more."""
_AT_WORK = (Status.STARTING, Status.WORKING, Status.COMPACTING, Status.LIMITED)


class Supervisor:
    def __init__(self, ws: Workspace, wakeup: WakeupFifo, mcp_socket: McpSocket) -> None:
        logging.basicConfig(format="%(asctime)s %(message)s")
        self._ws, self._wakeup, self._mcp_socket = ws, wakeup, mcp_socket
        self._jobs, self._awake = Jobs(ws), SleepInhibitor()
        self._poller = Poller(ws, self._jobs)
        self._maintenance = Maintenance(ws, self._jobs)
        self._logins, self._dev = Logins(ws), DevWatch(ws)
        self._radar = radar.SweepTimer(ws)
        self._notifier, self._share = Notifier(ws), Share(ws)
        self._config = Config()
        self._config_files = (user_file(), ws.sources.approved, ws.sources.private)
        self._config_stamp: object = None
        self._activity: object = None
        self._activity_at, self._starting = 0.0, 0
        self._link: ClusterLink | None = None
        self._busy_at = time.monotonic()
        self._fetched_at, self._pulls = time.monotonic(), poll.PollSchedule()

    def run(self) -> None:
        if self._ws.address:
            from mux.supervisor.cluster_link import ClusterLink

            self._load_config()
            self._link = ClusterLink(self._ws, self._jobs, lambda: self._config)
        is_away = False
        while self._ws.wakeup_fifo.exists():  # The FIFO is deleted with the repository.
            try:
                if not self._step():
                    return
                is_away = False
            except BoardUnreachable as error:  # Agents go on; their signals wait in the spools.
                if not is_away:
                    log.error("%s", error.message)
                is_away = True
                time.sleep(_IDLE_INTERVAL)

    def _step(self) -> bool:
        """Run one round, then sleep. Returns False when the supervisor should exit."""
        began, stamps = time.monotonic(), self._stamps()
        pause = self._round()
        if self._has_work():
            self._busy_at = time.monotonic()
        elif time.monotonic() - self._busy_at > IDLE_EXIT and self._prepare_exit():
            self._ws.board.on_exit()
            if self._link:
                with suppress(BoardUnreachable):  # The lease ends by itself.
                    self._link.leave()
            return False
        rest = _WHILE_STARTING if self._starting > 1 else _MIN_INTERVAL
        time.sleep(max(0, began + rest - time.monotonic()))
        awake_at = time.monotonic() + self._skippable_seconds(began)
        while not self._wait_for_wakeup(max(pause - rest, _MIN_INTERVAL)):
            is_still = time.monotonic() < awake_at and self._poller.is_unchanged()
            if not (is_still and self._stamps() == stamps):
                break
            pause = _CHECK_WHILE_SKIPPING
        return True

    def _wait_for_wakeup(self, seconds: float) -> bool:
        """Sleep for `seconds`. Returns True early if woken for something that cannot wait."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and (written := self._wakeup.wait(left)):
            if written.strip() or self._poller.has_urgent_signals():
                return True
            time.sleep(_MIN_INTERVAL)
        return False

    def _skippable_seconds(self, round_began: float) -> float:
        """How many seconds rounds may be skipped for, as long as no pane and no stamp changes.

        It grows with the time since the last change, so that timed work is never much delayed.
        """
        board, config, now = self._ws.board, self._config, time.monotonic()
        if (activity := (board.events.cursor(), self._radar.stamps())) != self._activity:
            self._activity, self._activity_at = activity, now
        duties = set(map(kind_of, self._jobs.running())) - {"run"}
        is_busy = duties or self._jobs.wanted_at >= round_began or self._share.is_waiting
        is_busy = is_busy or bool(dev_servers.running(self._ws))
        if is_busy or not self._poller.is_unchanged() or board.runs.awaiting_recovery():
            return 0
        limits = [(now - self._activity_at) / 2, self._fetched_at + config.fetch_every - now]
        if watched := board.pulls.watched():
            limits.append(self._pulls.due_in(config.poll_every, len(watched)))
        return min(_MAX_SKIP, *limits)

    def _stamps(self) -> object:
        """A value that changes with the board, settings, base branches or repository removal."""
        board, bases = self._ws.board.version(), self._radar.stamps()
        return board, bases, self._stamp_of_config(), self._ws.wakeup_fifo.exists()

    def _has_work(self) -> bool:
        board = self._ws.board
        return bool(
            self._jobs.running() - {BACKUP}
            or board.runs.need_watching()
            or board.operations.open()
            or board.landings.queued()
            or board.reviews.unfinished()
            or board.tasks.any_delegated()
            or board.tasks.being_checked()
            or dev_servers.running(self._ws)
            or board.pulls.watched()
            or board.orders.get(RunOrder)
            or (self._link and self._link.has_work())
        )

    def _prepare_exit(self) -> bool:
        """Close the FIFO, then check again for work. A later wake-up starts a new supervisor."""
        self._wakeup.stop_listening()
        must_stay = True
        try:
            must_stay = self._has_work()
        finally:
            if must_stay:
                self._wakeup.listen()
        if must_stay:
            return False
        with suppress(TmuxFailed), self._ws.lock(Lock.TMUX):
            if not self._ws.panes.all():
                self._ws.panes.server.stop()
        return True

    def _round(self) -> float:
        """Start every job that is due. Returns how long to sleep before the next round."""
        ws, board, jobs = self._ws, self._ws.board, self._jobs
        board.timers.catch_up()
        self._load_config()
        self._mcp_socket.keep(wanted=self._config.mcp)
        with board.transaction(write=False):
            operations = board.operations.open()
            live = board.runs.live()
            mail = board.outbox.tasks_with_pending()
        queued, reviewing = board.landings.queued(), board.reviews.unfinished()
        at_work = queued or reviewing or "check" in jobs
        at_work = at_work or any(run.status in _AT_WORK for run in live)
        self._awake.keep(self._config.keep_awake and bool(at_work))
        if operations or any(run.stopped for run in live):
            every = _RECOVER_WHILE_STARTING if self._starting > 1 else _RECOVER_EVERY
            jobs.start("recovery", partial(recovery.recover, ws), every=every)
        if queued:
            jobs.start("landing", partial(queue.drain, ws))
        outdated_checks.forget_for_old_settings(ws)
        self._start_steps(reviewing)
        working = [run.task_id for run in live if run.status is Status.WORKING]
        if sweep := self._radar.due(working):
            jobs.start("radar", sweep)
        if self._notifier.is_due():
            jobs.start(
                "notifying", partial(self._notifier.attend, self._config), every=_NOTIFY_EVERY
            )
        self._maintenance.attend()
        self._poll_external()
        under_way = {n[1] for n in jobs.running() if isinstance(n, tuple) and n[0] == "start"}
        self._share.publish(self._config, live, under_way)
        if not (self._link and self._link.attend(under_way)):
            chosen = dispatch.next_to_start(
                ws, self._config, under_way, self._is_landing, self._share
            )
            for task_id in chosen:
                jobs.start(("start", task_id), partial(dispatch.start_ordered, ws, task_id))
            self._share.announce()

        starting = {op.task_id for op in operations if op.action is Action.START}
        self._starting = len(starting)
        runs = [run for run in live if run.task_id not in starting and not run.stopped]
        self._logins.follow(runs)
        self._poller.observe(runs, mail, self._config)
        if runs:
            self._track_usage(runs)
        if any(run.task_id in mail and run.status is Status.IDLE for run in runs):
            return _DELIVERY_INTERVAL
        is_active = any(run.status is not Status.IDLE for run in live)
        return POLL if is_active and not self._poller.is_crowded else _IDLE_INTERVAL

    def _start_steps(self, reviewing: list[int]) -> None:
        """Start the jobs that take each task's next step. The dispatcher resumes agents."""
        ws, jobs, is_checking = self._ws, self._jobs, "check" in self._jobs
        marked, views = ws.board.tasks.being_checked(), task_views.due(ws, self._config)
        due = {step: [view.card.task.id for view in some] for step, some in views.items()}
        to_check = [view.card for view in views.get(Step.CHECK, ())]
        background_check.mark(ws, marked, to_check, is_running=is_checking)
        if to_check and not is_checking and not ws.board.landings.queued():
            first = min(to_check, key=lambda card: (not card.attention, card.reading_order))
            jobs.start("check", partial(background_check.advance, ws, first.task.id))
        if is_checking and ws.board.landings.queued():
            jobs.wake_after("check")
        if Step.QUEUE in due or Step.SEND_BACK in due:
            jobs.start("unattended", partial(automerge.advance, ws, self._config))
        for task_id in sorted({*due.get(Step.REVIEW, ()), *reviewing}):
            jobs.start(("review", task_id), partial(review_loop.advance, ws, task_id))
        if Step.COLLECT in due or ws.board.tasks.to_report():
            jobs.start("collecting", partial(collect.advance, ws))
        for task_id in due.get(Step.RELAUNCH, ()):
            jobs.start(("heal", task_id), partial(relaunch.heal, ws, task_id))

    def _poll_external(self) -> None:
        """Start the jobs that poll dev servers, the user's checkout, the remotes and GitHub."""
        ws, config, jobs, now = self._ws, self._config, self._jobs, time.monotonic()
        if self._dev.is_due():
            jobs.start("dev", self._dev.look)
        if try_out.is_due(ws):
            jobs.start("try", partial(try_out.follow, ws))
        if now - self._fetched_at > config.fetch_every:
            self._fetched_at = now
            jobs.start("fetch", partial(remote_bases.refresh_all, ws))
        watched = ws.board.pulls.watched()
        if watched and self._pulls.due_in(config.poll_every, len(watched)) <= 0:
            jobs.start("pulls", partial(self._pulls.poll, ws))

    def _is_landing(self) -> bool:
        ws, config, order = self._ws, self._config, self._ws.board.orders.get(RunOrder)
        kinds = set(map(kind_of, self._jobs.running()))
        if {"unattended", "collecting", "review"} & kinds:
            return True
        steps = task_views.due(ws, config).keys() - {Step.RELAUNCH, Step.RESUME}
        # A check holds the order up only if something may follow from it.
        leads_on = config.review.voters and config.review.auto
        if not (leads_on or config.send_back_failures or (order and order.merge)):
            steps -= {Step.CHECK}
        elif "check" in kinds:
            return True
        return bool(steps or ws.board.tasks.to_report() or ws.board.reviews.unfinished())

    def _track_usage(self, runs: list[Run]) -> None:
        ws, config, now = self._ws, self._config, time.time()
        if any(abs(now - (run.counted_at or run.started_at)) > COUNT_EVERY for run in runs):
            ws.board.runs.count_time()
        for run, why in budgets.over_budget(ws, config, runs):
            self._jobs.start(("pause", run.id), partial(budgets.pause, ws, run, why))

    def _stamp_of_config(self) -> object:
        files = self._config_files
        return [(s.st_mtime_ns, s.st_size) if f.exists() and (s := f.stat()) else 0 for f in files]

    def _load_config(self) -> None:
        """Reload the approved settings if they changed. If they are invalid, keep the last ones."""
        if (stamp := self._stamp_of_config()) != self._config_stamp:
            self._config_stamp = stamp
            try:
                self._config = self._ws.sources.load()
            except BadInput as error:
                log.error("%s", error.message)
