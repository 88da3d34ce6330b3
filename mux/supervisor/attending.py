"""Which runs to look at, and when. One listing and one batch of captures serve them all."""

import time
from functools import partial

from mux import clock
from mux.config.schema import Config
from mux.errors import TmuxFailed
from mux.model import Run, Status
from mux.supervisor.jobs import Jobs
from mux.tmux.panes import HEIGHT, WIDTH, Pane, Screen
from mux.watchdog.observer import Observer, Sight
from mux.watchdog.watch import Phase
from mux.workspace import Workspace

POLL = 0.5
_POLL_FOR_EACH = 0.06
"""In a crowd, screens are read less often, so that the cost stays the same."""
_SETTLING = 12.0
_REST_LOOK_SOONEST, _REST_LOOK_LATEST = 10.0, 120.0
_AT_REST = (Status.IDLE, Status.WAITING)


class Attendance:
    def __init__(self, ws: Workspace, jobs: Jobs) -> None:
        self._ws, self._jobs = ws, jobs
        self._clock = clock.reading()
        self._runs: list[Run] = []
        self._mail: set[int] = set()
        self._observers: dict[int, Observer] = {}
        self._attended: dict[int, float] = {}
        self._polled_at, self._poll_every = 0.0, POLL
        self._resting: list[Pane] | None = None
        """The panes of all runs, if the last poll found every one at rest."""

    def observe(self, runs: list[Run], mail: set[int], config: Config) -> None:
        ws, now = self._ws, time.time()
        if clock.jump_since(self._clock):
            ws.board.timers.catch_up()
            self._clock, self._observers, self._attended = clock.reading(), {}, {}
        if mail or [run.id for run in runs] != list(self._observers):
            self._resting = None
        self._runs, self._mail = runs, mail
        known = self._observers
        self._observers = {r.id: known.get(r.id) or Observer(ws, r, self._clock) for r in runs}
        self._attended = {run.id: self._attended.get(run.id, 0) for run in runs}
        active = sum(run.status not in _AT_REST for run in runs)
        self._poll_every = max(POLL, _POLL_FOR_EACH * active)
        # A ring is answered at once for the runs that it can concern; the rest wait for the poll.
        is_poll = not 0 <= now - self._polled_at < self._poll_every * 0.9
        free = []
        for run in runs:
            if ("run", run.id) in self._jobs:
                if self._is_urgent(run):
                    self._jobs.ring_after(("run", run.id))
            elif is_poll or self._is_urgent(run):
                free.append(run)
        if is_poll:
            self._polled_at, self._resting = now, None
        if not free:
            return
        self._resting = None
        try:
            sights = self._look(free, config, now)
        except TmuxFailed as error:
            sights = {run.id: Sight(now, trouble=error.message) for run in free}
        for run_id, sight in sights.items():
            self._attended[run_id] = now
            attend = partial(self._observers[run_id].attend, sight, config)
            self._jobs.start(("run", run_id), attend)

    def has_urgent_news(self) -> bool:
        return any(self._is_urgent(run) for run in self._runs if run.task_id not in self._mail)

    def is_all_still(self) -> bool:
        """Whether another poll is sure to find what the last one did. tmux is not asked."""
        panes = None if clock.jump_since(self._clock) else self._resting
        return panes is not None and all(pane.is_silent_since(self._polled_at) for pane in panes)

    def _look(self, runs: list[Run], config: Config, now: float) -> dict[int, Sight]:
        panes = self._ws.panes.all()
        stirring = {run.id for run in runs if self._stirs(run, panes.get(run.token), now)}
        due = [run for run in runs if run.id in stirring or self._is_overdue(run, config, now)]
        moved = [
            pane
            for run in due
            if (pane := panes.get(run.token)) and not pane.dead and self._has_moved(run, pane, now)
        ]
        screens = self._screens(moved)
        for pane in panes.values():
            if not pane.attached and pane.size != (WIDTH, HEIGHT):
                self._ws.panes.restore_size(pane)
        if len(runs) == len(self._runs) and not stirring:
            self._resting = [panes[run.token] for run in runs]
        return {run.id: Sight(now, panes.get(run.token), screens.get(run.token)) for run in due}

    def _screens(self, panes: list[Pane]) -> dict[str, Screen]:
        try:
            return self._ws.panes.screens(panes)
        except TmuxFailed:  # One pane that closed just now fails the whole batch.
            left = self._ws.panes.all()
            return self._ws.panes.screens([pane for pane in panes if pane.tag in left])

    def _is_urgent(self, run: Run) -> bool:
        """In a crowd, the tool calls and the usage of an agent at work can wait for the poll."""
        observer = self._observers[run.id]
        if run.task_id in self._mail or run.compact_wanted or observer.expects_an_end:
            return True
        if run.status is Status.WORKING and self._poll_every > POLL:
            return observer.has_more_than_routine()
        return observer.ear.has_news()

    def _has_moved(self, run: Run, pane: Pane, now: float) -> bool:
        """tmux keeps the time of a pane's last output in whole seconds."""
        seen_at = self._observers[run.id].eye.seen_at
        return pane.activity >= int(seen_at) or now < seen_at

    def _stirs(self, run: Run, pane: Pane | None, now: float) -> bool:
        return (
            pane is None
            or pane.dead
            or run.status not in _AT_REST
            or self._is_urgent(run)
            or self._has_moved(run, pane, now)
            or now - run.status_at < _SETTLING
        )

    def _is_overdue(self, run: Run, config: Config, now: float) -> bool:
        """The longer a run has been at rest, the less often it is looked at."""
        is_compacting = run.watch.get("phase", Phase.NONE) != Phase.NONE
        latest = min(_REST_LOOK_LATEST, config.watchdog.stop_idle_after / 10)
        pause = 0 if is_compacting else min(self._attended[run.id] - run.status_at, latest)
        return abs(now - self._attended[run.id]) > max(pause, _REST_LOOK_SOONEST)
