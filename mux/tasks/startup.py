"""Watches a new pane until its agent is up, or has failed to come up."""

import time

from mux import process
from mux.agents import launch, launcher
from mux.agents.screen import look_at
from mux.agents.spool import Spool
from mux.config.schema import Profile
from mux.errors import StartFailed, TmuxFailed
from mux.model import (
    Run,
    Task,
)
from mux.text import last_lines
from mux.workspace import Workspace
from mux.worktrees import snapshot

_GRACE, _GRACE_WITH_HOOKS = 1.0, 5.0
"""How long an agent that has given no signal is watched for failing at once."""


def launched(ws: Workspace, run: Run) -> bool:
    return (ws.run_dir(run.task_id, run.id) / launcher.LAUNCHED).exists()


def see_it_up(ws: Workspace, task: Task, run: Run, agent: Profile, plan: launch.Launch) -> None:
    """Wait out the set-up, then watch the agent until it signals or has lived a moment."""
    spool = Spool(ws.run_dir(task.id, run.id))
    launched_at = looked_at = None
    while process.is_alive(run.pid, run.pid_started):
        now = time.monotonic()
        if launched_at is None and launched(ws, run):
            launched_at = looked_at = now
        if launched_at is not None and looked_at is not None:
            if spool.size() or now - launched_at > (_GRACE_WITH_HOOKS if agent.hooks else _GRACE):
                return
            if now - looked_at > _GRACE:
                looked_at = now
                if _shows_a_dialog(ws, run, agent):  # No hook fires while one is up.
                    return
        time.sleep(0.02)
    code, output = _last_words(ws, run)
    ran = launched(ws, run)
    if ran and (code == 0 or spool.size() or snapshot.take(ws, task).has_work):
        return  # It ran. How it ended is for the watchdog to say.
    raise StartFailed(
        f"`{plan.program}` exited at once with code {code}"
        if ran
        else f"the `setup` command failed with code {code}",
        "Nothing was started. Remove the cause, then try again.",
        output=output,
    )


def _shows_a_dialog(ws: Workspace, run: Run, agent: Profile) -> bool:
    try:
        pane = ws.panes.all().get(run.token)
        return bool(pane and look_at(ws.panes.screen(pane), agent.screen).dialog)
    except TmuxFailed:
        return False


def _last_words(ws: Workspace, run: Run) -> tuple[int | None, str]:
    deadline = time.monotonic() + 3
    while pane := ws.panes.all().get(run.token):
        if (pane.dead and pane.exit_code is not None) or time.monotonic() > deadline:
            return pane.exit_code, last_lines(ws.panes.history(pane, 200))
        time.sleep(0.02)
    return None, ""
