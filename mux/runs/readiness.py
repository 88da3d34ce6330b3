"""Watches a new pane until its agent is up, or has failed to come up."""

import time
from collections.abc import Callable

from mux.agents import launcher, secrets
from mux.agents.screen import Box, ScreenState, parse_screen
from mux.agents.spool import Spool
from mux.config.profile import Profile
from mux.errors import StartCancelled, StartFailed, TmuxFailed
from mux.model import Run, Task
from mux.sandbox import bubblewrap
from mux.util import process
from mux.util.files import write_private
from mux.util.text import last_lines, plain
from mux.workspace import Workspace
from mux.worktrees import lifecycle, snapshot

_GRACE, _GRACE_WITH_HOOKS = 1.0, 5.0
"""How long an agent that has given no signal is watched for failing at once."""
_POLL = 0.025
_TRY_AGAIN = "Nothing was started. Remove the cause, then try again."
_HISTORY, _OUTPUT_TIMEOUT = 10_000, 3.0
Retry = Callable[[StartFailed], bool]
"""Shows the user a failed set-up, and returns whether to try it again."""


def launched(ws: Workspace, run: Run) -> bool:
    return (ws.run_dir(run.task_id, run.id) / launcher.LAUNCHED).exists()


def cancel_launch(ws: Workspace, run: Run) -> bool:
    """Prevent the agent from launching. Returns False if it has launched already."""
    (ws.run_dir(run.task_id, run.id) / launcher.PERMIT).unlink(missing_ok=True)
    return not launched(ws, run)


def await_launch(
    ws: Workspace, run: Run, *, setup: bool, time_limit: float, first: bool, retry: Retry | None
) -> None:
    """Wait for set-up to end. If the `first` fails, an attached user or `retry` may rerun it."""
    deadline = time.monotonic() + time_limit
    while not launched(ws, run):
        if ws.board.runs.get(run.id).stopped and cancel_launch(ws, run):
            raise StartCancelled(
                f"task {run.task_id} was stopped before its agent came up",
                f"`mux start {run.task_id}` starts it again.",
            )
        if setup and time.monotonic() > deadline and cancel_launch(ws, run):
            late = f"the `setup` command did not end within {time_limit:g} s"
            raise failure_of(ws, run, late, "Nothing was started. `check_timeout` sets that limit.")
        if not process.is_alive(run.pid, run.pid_started) and cancel_launch(ws, run):
            what = "the `setup` command" if setup else "the pane"
            cause = failed_step(ws, run) or f"{what} failed{_exit_suffix(_exit_output(ws, run)[0])}"
            raise failure_of(ws, run, cause, _TRY_AGAIN)
        if first and (cause := failed_step(ws, run)):
            _handle_failure(ws, run, cause, retry)
            deadline = time.monotonic() + time_limit
        time.sleep(_POLL)


def failed_step(ws: Workspace, run: Run) -> str:
    try:
        return (ws.run_dir(run.task_id, run.id) / launcher.FAILED).read_text()
    except FileNotFoundError:
        return ""


def failure_of(ws: Workspace, run: Run, cause: str, hint: str = "") -> StartFailed:
    """Build the error for a failed start, and save the pane's output to a log that is kept."""
    pane = ws.panes.find(run.token)
    shown = plain(ws.panes.history(pane, _HISTORY)) if pane else ""
    output = secrets.hide(shown.replace(launcher.RETRY_PROMPT, ""), secrets.of_run(ws, run))
    log = write_private(lifecycle.new_log(ws, run.task_id), f"{output.strip()}\n")
    hint = f"{hint} The whole output is in {log}.".lstrip()
    hint += bubblewrap.hint_for(ws.board.tasks.find(run.task_id))
    return StartFailed(cause, hint, output=last_lines(output.strip()))


def _handle_failure(ws: Workspace, run: Run, cause: str, retry: Retry | None) -> None:
    deadline = time.monotonic() + _OUTPUT_TIMEOUT
    while (pane := ws.panes.find(run.token)) and time.monotonic() < deadline:
        time.sleep(_POLL * 4)
        if pane.attached:
            return  # The pane offers the retry.
        if launcher.RETRY_PROMPT in ws.panes.history(pane, 200):
            break  # All of the output has arrived.
    if retry is None:
        raise failure_of(ws, run, cause, _TRY_AGAIN)
    worktree = ws.board.tasks.get(run.task_id).worktree
    if not retry(failure_of(ws, run, cause, f"The worktree is at {worktree}.")):
        raise StartFailed(cause, _TRY_AGAIN)
    (ws.run_dir(run.task_id, run.id) / launcher.FAILED).unlink(missing_ok=True)


def await_agent(
    ws: Workspace,
    task: Task,
    run: Run,
    agent: Profile,
    program: str,
    *,
    first: bool,
    given: str | None,
) -> None:
    """Wait until a launched agent signals or survives a grace period. Raises if it fails at once.

    A failed `first` run loses its worktree, so an agent that changed any file there counts as
    having run. `given` is the tree that it began with, if that held work already.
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
    code, output = _exit_output(ws, run)
    if code == 0 or spool.size() or (first and _has_written(ws, task, given)):
        return  # It ran. The watchdog records how it ended.
    hint = f"{_TRY_AGAIN}{bubblewrap.hint_for(task)}"
    raise StartFailed(f"`{program}` exited at once{_exit_suffix(code)}", hint, output=output)


def _has_written(ws: Workspace, task: Task, given: str | None) -> bool:
    taken = snapshot.take(ws, task)
    return taken.tree != (given or taken.fork_tree) or taken.has_lost_work


def _exit_suffix(code: int | None) -> str:
    if code is None:
        return ""
    return f" with code {code}" if code >= 0 else f" on signal {-code}"


def _is_up(ws: Workspace, run: Run, agent: Profile) -> bool:
    """Whether a dialog or input box shows. Hooks may not fire in a dialog or before a prompt."""
    try:
        pane = ws.panes.find(run.token)
        look = parse_screen(ws.panes.screen(pane), agent.screen) if pane else ScreenState()
        return bool(look.dialog) or look.box is not Box.UNSEEN
    except TmuxFailed:
        return False


def _exit_output(ws: Workspace, run: Run) -> tuple[int | None, str]:
    deadline = time.monotonic() + _OUTPUT_TIMEOUT
    while pane := ws.panes.find(run.token):
        if (pane.dead and pane.exit_code is not None) or time.monotonic() >= deadline:
            return pane.exit_code, last_lines(ws.panes.history(pane, 200))
        time.sleep(_POLL)
    return None, ""
