"""Notices that a CLI no longer signals as its profile says. Pure functions of a `Watch`.

This module only reports it. The watchdog falls back to the next best source regardless.
"""

from mux.model import Drift, Source, Status
from mux.model.runs import DRIFT_TEXTS
from mux.watchdog.watch import Noted, Watch

_HOOK_TIMEOUT, _LOG_TIMEOUT = 30.0, 3.0


def check(watch: Watch) -> None:
    run, memory, agent = watch.run, watch.memory, watch.agent
    lasted = watch.now - run.status_at
    if run.source is not Source.SCREEN:
        unmark(watch, Drift.NO_HOOKS)
    elif agent.hooks and (
        memory.completed or (run.status is Status.WORKING and lasted > _HOOK_TIMEOUT)
    ):
        mark(watch, Drift.NO_HOOKS)
    if memory.logged_at > run.started_at:
        unmark(watch, Drift.NO_LOG)
    elif memory.completed and lasted > _LOG_TIMEOUT and any(rule.used for rule in agent.log):
        memory.log_read = False  # Rows from before a resume prove nothing about this version.
        mark(watch, Drift.NO_LOG)


def mark(watch: Watch, what: Drift) -> None:
    if what not in watch.run.drift:
        watch.run.drift = [*watch.run.drift, what]
        watch.effects.append(Noted("drift", DRIFT_TEXTS[what]))


def unmark(watch: Watch, what: Drift) -> None:
    watch.run.drift = [other for other in watch.run.drift if other != what]
