"""Watches a new pane until its agent is up, or has failed to come up."""

import time

from mux import process
from mux.agents import launcher
from mux.agents.screen import Box, Look, look_at
from mux.agents.spool import Spool
from mux.config.schema import Profile
from mux.errors import StartFailed, TmuxFailed
from mux.model import Run, Task
from mux.text import last_lines
from mux.workspace import Workspace
from mux.worktrees import snapshot

_GRACE, _GRACE_WITH_HOOKS = 1.0, 5.0
"""How long an agent that has given no signal is watched for failing at once."""
_POLL = 0.025
_TRY_AGAIN = "Nothing was started. Remove the cause, then try again."


class CalledOff(StartFailed):
    """The user stopped the task before its agent was launched."""


def launched(ws: Workspace, run: Run) -> bool:
    return (ws.run_dir(run.task_id, run.id) / launcher.LAUNCHED).exists()


def forestall(ws: Workspace, run: Run) -> bool:
    """Make sure that the agent never starts. False if it is too late for that."""
    (ws.run_dir(run.task_id, run.id) / launcher.PERMIT).unlink(missing_ok=True)
    return not launched(ws, run)


def await_launch(ws: Workspace, run: Run, *, setup: bool, time_limit: float) -> None:
    """Wait out the set-up."""
    deadline = time.monotonic() + time_limit
    while not launched(ws, run):
        if ws.board.runs.get(run.id).stopped and forestall(ws, run):
            raise CalledOff(
                f"task {run.task_id} was stopped before its agent came up",
                f"`mux start {run.task_id}` starts it again.",
            )
        if setup and time.monotonic() > deadline and forestall(ws, run):
            raise StartFailed(
                f"the `setup` command did not end within {time_limit:g} s",
                "Nothing was started. `check_timeout` sets that limit.",
                output=_last_words(ws, run, patience=0)[1],
            )
        if not process.is_alive(run.pid, run.pid_started) and forestall(ws, run):
            code, output = _last_words(ws, run)
            what = "the `setup` command" if setup else "the pane"
            raise StartFailed(f"{what} failed{_with(code)}", _TRY_AGAIN, output=output)
        time.sleep(_POLL)


def await_agent(
    ws: Workspace, task: Task, run: Run, agent: Profile, program: str, *, first: bool
) -> None:
    """Watch a launched agent until it signals or has lived a moment.

    A failure takes the `first` run's worktree with it, so there any change counts as having run.
    """
    spool = Spool(ws.run_dir(task.id, run.id))
    began = looked_at = time.monotonic()
    while process.is_alive(run.pid, run.pid_started):
        now = time.monotonic()
        if spool.size() or now - began > (_GRACE_WITH_HOOKS if agent.hooks else _GRACE):
            return
        if now - looked_at > _GRACE:
            looked_at = now
            if _is_up(ws, run, agent):
                return
        time.sleep(_POLL)
    code, output = _last_words(ws, run)
    if code == 0 or spool.size() or (first and snapshot.take(ws, task).has_work):
        return  # It ran. How it ended is for the watchdog to say.
    raise StartFailed(f"`{program}` exited at once{_with(code)}", _TRY_AGAIN, output=output)


def _with(code: int | None) -> str:
    if code is None:
        return ""
    return f" with code {code}" if code >= 0 else f" on signal {-code}"


def _is_up(ws: Workspace, run: Run, agent: Profile) -> bool:
    """No hook fires while a dialog is open, and for some CLIs none before the first prompt."""
    try:
        pane = ws.panes.all().get(run.token)
        look = look_at(ws.panes.screen(pane), agent.screen) if pane else Look()
        return bool(look.dialog) or look.box is not Box.UNSEEN
    except TmuxFailed:
        return False


def _last_words(ws: Workspace, run: Run, patience: float = 3) -> tuple[int | None, str]:
    deadline = time.monotonic() + patience
    while pane := ws.panes.all().get(run.token):
        if (pane.dead and pane.exit_code is not None) or time.monotonic() >= deadline:
            return pane.exit_code, last_lines(ws.panes.history(pane, 200))
        time.sleep(_POLL)
    return None, ""
