"""Executes the recovery actions that need a new run: restart, failover, new conversation."""

import time
from dataclasses import replace

from mux.agents import catalog, environment
from mux.config.schema import Config
from mux.errors import MuxError, StartFailed, TmuxFailed
from mux.messaging import routing
from mux.model import (
    SUPERVISOR,
    FlagKind,
    LockedTask,
    RecoveryAction,
    RecoveryAttempt,
    Run,
    Status,
    Task,
)
from mux.ops.task_locks import locked_task
from mux.runs import handover, start
from mux.scheduler import task_views
from mux.scheduler.next_step import Step, next_step
from mux.util.text import listing, one_line
from mux.watchdog import recovery_policy
from mux.watchdog.watch import Flagged, Memory, Watch
from mux.workspace import Workspace


def heal(ws: Workspace, task_id: int) -> None:
    board = ws.board
    with locked_task(ws, task_id, timeout=1) as task:
        with board.transaction():
            run = (view := task_views.of_task(ws, task_id)).card.run
            if not (run and run.remedy and next_step(view) is Step.RELAUNCH):
                return
            # Count the attempt first, so that a kill or a failure cannot cause an endless loop.
            tried = [*task.remedies, RecoveryAttempt(run.remedy, run.agent)]
            board.tasks.update(task_id, remedies=tried)
        config = None
        try:
            config = ws.config()
            _apply(ws, config, task, run)
        except (MuxError, OSError) as error:
            _record_failure(ws, config, run, error)


def _apply(ws: Workspace, config: Config, task: LockedTask, run: Run) -> None:
    env = environment.load(ws.run_dir(task.id, run.id) / environment.RUN_ENV_FILE)
    if run.remedy is RecoveryAction.RESTART:
        number = task.remedies.count(RecoveryAttempt(run.remedy, run.agent)) + 1
        done = f"restart {number} of {config.watchdog.restarts}, after it {run.reason}"
        start.relaunch(ws, config, SUPERVISOR, task, env, healing=done)
        return
    if run.remedy is RecoveryAction.REOPEN:
        prompt = start.prompt_after_interruption(ws, task, recovery_policy.AFTER_A_LIMIT)
        start.relaunch(ws, config, SUPERVISOR, task, env, prompt, healing=run.healing)
        return
    earlier = ws.board.runs.free_again(run) if run.status is Status.LIMITED else None
    fallback = earlier or catalog.profile(config, run.agent).fallback
    name = fallback if fallback and run.remedy is RecoveryAction.FAILOVER else run.agent
    if question := _approval_reason(ws, config, task, name):
        way = "--fresh" if name == run.agent else f"-a {name}"
        raise MuxError(f"{question}; to go on anyway: `mux resume {task.id} {way}`")
    prompt = handover.briefing(ws, task, run)
    done = f"{run.agent}: {run.healing}"
    start.relaunch(ws, config, SUPERVISOR, task, env, prompt, afresh=name, healing=done)


def _approval_reason(ws: Workspace, config: Config, task: Task, name: str) -> str | None:
    """Why handing the task to agent `name` needs the user's approval, or None."""
    if changed := handover.changed_agent_files(ws, task):
        return f"the work has changed agent configuration ({listing(changed, 3)})"
    return handover.widens_permissions(config, task, task.agent, name)


def _record_failure(ws: Workspace, config: Config | None, run: Run, error: Exception) -> None:
    """Flag a failed recovery for the user. A restart that fails at once counts as another crash."""
    board = ws.board
    output = error.output[-200:] if isinstance(error, StartFailed) else ""
    names = {RecoveryAction.FRESH: "fresh conversation", RecoveryAction.REOPEN: "retry"}
    what = f"no {run.remedy and names.get(run.remedy, run.remedy)}"
    why = one_line(f"{what}: {error} {output}", 400)
    planned = replace(run, remedy=None, remedy_at=None, healing="")
    if (
        config
        and run.remedy is RecoveryAction.RESTART
        and isinstance(error, StartFailed | TmuxFailed)
    ):
        agent, remedies = catalog.profile(config, run.agent), board.tasks.remedies(run.task_id)
        watch = Watch(planned, Memory(), agent, config.watchdog, None, time.time(), False)
        watch.remedies = remedies
        recovery_policy.after_crash(watch, why)
        why = next(effect.why for effect in watch.effects if isinstance(effect, Flagged))
    with board.transaction():
        plan = {"remedy": planned.remedy, "remedy_at": planned.remedy_at}
        board.runs.update(run.id, **plan, healing=planned.healing)
        board.tasks.flag(run.task_id, SUPERVISOR, FlagKind.AGENT, why)
        if not (planned.remedy_at or board.runs.get(run.id).live):
            routing.leave_unanswered(board, run.task_id, "the agent could not be brought back")
