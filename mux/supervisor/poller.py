"""Decides which runs to observe, and when. One pane listing and one batch of captures serve all."""

import time
from functools import partial

from mux.config.schema import Config
from mux.errors import TmuxFailed
from mux.model import Run, Status
from mux.supervisor.jobs import Jobs
from mux.tmux.panes import HEIGHT, WIDTH, Pane, Screen
from mux.util import clock
from mux.watchdog.observer import Observer, PaneCapture
from mux.watchdog.watch import Phase
from mux.workspace import Workspace

POLL = 0.5
_POLL_FOR_EACH = 0.1
"""Seconds of poll interval per active run, so that the total cost stays constant with many runs."""
_FEW = 8
_SETTLING = 12.0
_MIN_IDLE_INTERVAL, _MAX_IDLE_INTERVAL = 10.0, 120.0
_AT_REST = (Status.IDLE, Status.WAITING)


class Poller:
    def __init__(self, ws: Workspace, jobs: Jobs) -> None:
        self._ws, self._jobs = ws, jobs
        self._clock = clock.reading()
        self._runs: list[Run] = []
        self._with_messages: set[int] = set()
        self._observers: dict[int, Observer] = {}
        self._observed_at: dict[int, float] = {}
        self._polled_at, self._poll_every = 0.0, POLL
        self._idle_panes: list[Pane] | None = None
        """The panes of all runs, if the last poll found every run idle or waiting."""

    def observe(self, runs: list[Run], mail: set[int], config: Config) -> None:
        ws, now = self._ws, time.time()
        if clock.jump_since(self._clock):
            ws.board.timers.catch_up()
            self._clock, self._observers, self._observed_at = clock.reading(), {}, {}
        if mail or [run.id for run in runs] != list(self._observers):
            self._idle_panes = None
        self._runs, self._with_messages = runs, mail
        known = self._observers
        self._observers = {r.id: known.get(r.id) or Observer(ws, r, self._clock) for r in runs}
        self._observed_at = {run.id: self._observed_at.get(run.id, 0) for run in runs}
        active = sum(run.status not in _AT_REST for run in runs)
        self._poll_every = _POLL_FOR_EACH * active if active > _FEW else POLL
        # A wake-up is handled at once for the runs it can concern; the rest wait for the poll.
        is_poll = not 0 <= now - self._polled_at < self._poll_every * 0.9
        free = []
        for run in runs:
            self._observers[run.id].set_quiet(wanted=self._is_one_of_many(run))
            if ("run", run.id) in self._jobs:
                if self._is_urgent(run):
                    self._jobs.wake_after(("run", run.id))
            elif (is_poll and not self._can_skip_poll(run, now)) or self._is_urgent(run):
                free.append(run)
        if is_poll:
            self._polled_at, self._idle_panes = now, None
        if not free:
            return
        self._idle_panes = None
        try:
            captures = self._look(free, config, now)
        except TmuxFailed as error:
            captures = {run.id: PaneCapture(now, trouble=error.message) for run in free}
        in_turn = []
        for run in (run for run in free if run.id in captures):
            self._observed_at[run.id] = now
            observer = self._observers[run.id]
            observe = partial(self._observe, run.id, observer, captures[run.id], config)
            if self._is_one_of_many(run) and not self._is_urgent(run):
                in_turn.append((("run", run.id), observe))
            else:
                self._jobs.start(("run", run.id), observe)
        if in_turn:
            self._jobs.start_in_turn(in_turn)

    def _observe(self, run_id: int, observer: Observer, seen: PaneCapture, config: Config) -> None:
        """Skip a capture that a newer one has overtaken while it waited for its turn."""
        if self._observed_at.get(run_id) == seen.at:
            observer.observe(seen, config)

    def _is_one_of_many(self, run: Run) -> bool:
        return run.status is Status.WORKING and self.is_crowded

    def _can_skip_poll(self, run: Run, now: float) -> bool:
        """One of many whose hooks show that it works is read at every second poll only."""
        was_polled = 0 <= now - self._observed_at[run.id] < 1.5 * self._poll_every
        reader = self._observers[run.id].signal_reader
        return was_polled and self._is_one_of_many(run) and reader.has_new_signals()

    @property
    def is_crowded(self) -> bool:
        """Whether so many runs are active that they are polled less often."""
        return self._poll_every > POLL

    def has_urgent_signals(self) -> bool:
        return any(
            self._is_urgent(run) for run in self._runs if run.task_id not in self._with_messages
        )

    def is_unchanged(self) -> bool:
        """Whether another poll is sure to find what the last one did. tmux is not asked."""
        panes = None if clock.jump_since(self._clock) else self._idle_panes
        return panes is not None and all(pane.is_silent_since(self._polled_at) for pane in panes)

    def _look(self, runs: list[Run], config: Config, now: float) -> dict[int, PaneCapture]:
        panes = self._ws.panes.all()
        active_ids = {run.id for run in runs if self._is_active(run, panes.get(run.token), now)}
        due = [run for run in runs if run.id in active_ids or self._is_overdue(run, config, now)]
        moved = [
            pane
            for run in due
            if (pane := panes.get(run.token))
            and not pane.dead
            and self._has_new_output(run, pane, now)
        ]
        screens = self._screens(moved)
        for pane in panes.values():
            if not pane.attached and pane.size != (WIDTH, HEIGHT):
                self._ws.panes.restore_size(pane)
        if len(runs) == len(self._runs) and not active_ids:
            self._idle_panes = [panes[run.token] for run in runs]
        return {
            run.id: PaneCapture(now, panes.get(run.token), screens.get(run.token)) for run in due
        }

    def _screens(self, panes: list[Pane]) -> dict[str, Screen]:
        try:
            return self._ws.panes.screens(panes)
        except TmuxFailed:  # One pane that closed just now fails the whole batch.
            left = self._ws.panes.all()
            return self._ws.panes.screens([pane for pane in panes if pane.tag in left])

    def _is_urgent(self, run: Run) -> bool:
        """Whether a run cannot wait for the poll. With many runs, tool calls and usage can."""
        observer = self._observers[run.id]
        is_asked = run.task_id in self._with_messages or run.compact_wanted or run.interrupt_turn
        if is_asked or observer.expects_turn_end:
            return True
        if self._is_one_of_many(run):
            return observer.has_non_routine_signals()
        return observer.signal_reader.has_news()

    def _has_new_output(self, run: Run, pane: Pane, now: float) -> bool:
        """Whether the pane may have new output. tmux records the time in whole seconds."""
        seen_at = self._observers[run.id].screen_reader.seen_at
        return pane.activity >= int(seen_at) or now < seen_at

    def _is_active(self, run: Run, pane: Pane | None, now: float) -> bool:
        return (
            pane is None
            or pane.dead
            or run.status not in _AT_REST
            or self._is_urgent(run)
            or self._has_new_output(run, pane, now)
            or now - run.status_at < _SETTLING
        )

    def _is_overdue(self, run: Run, config: Config, now: float) -> bool:
        """Whether an idle run is due for a check. The longer it is idle, the rarer the checks."""
        is_compacting = run.watch.get("phase", Phase.NONE) != Phase.NONE
        latest = min(_MAX_IDLE_INTERVAL, config.watchdog.stop_idle_after / 10)
        pause = 0 if is_compacting else min(self._observed_at[run.id] - run.status_at, latest)
        return abs(now - self._observed_at[run.id]) > max(pause, _MIN_IDLE_INTERVAL)
