"""Stops a task's agent and every process that it started."""

import time
from collections.abc import Mapping
from contextlib import suppress

from mux.agents import environment, launcher, secrets
from mux.agents.spool import Spool
from mux.errors import TmuxFailed
from mux.messaging import routing, steering
from mux.model import (
    RUN_FLAGS,
    SUPERVISOR,
    Actor,
    Cause,
    Checking,
    Delivery,
    LockedTask,
    Outcome,
    Purpose,
    Run,
    State,
    Status,
)
from mux.model.operations import Start
from mux.ops.task_locks import locked_task
from mux.tmux.panes import Pane
from mux.util import process
from mux.util.files import write_private
from mux.workspace import Workspace
from mux.worktrees.folders import remove_tree

LAST_SCREEN = "last-screen"
_HISTORY = 2000


def stop(ws: Workspace, actor: Actor, task_id: int, why: str = "stopped") -> bool:
    """Stop the agent; keep the card's state, claim and worktree. False if none was running."""
    was_starting = cancel_start(ws, task_id)
    with locked_task(ws, task_id) as task:
        run = ws.board.runs.find(task.run_id)
        if run:
            if run.remedy_at or run.remedy:  # A restart was planned; `send` still resumes it.
                ws.board.runs.update(run.id, stopped=True)
            end_run(ws, actor, run, why)
        return was_starting or bool(run and run.live)


def cancel_start(ws: Workspace, task_id: int) -> bool:
    """Ask a start in progress to abort and release the task's lock. False if there is none."""
    with ws.board.transaction():
        operation = ws.board.operations.open_on(task_id)
        if isinstance(operation, Start):
            ws.board.runs.update(operation.run, stopped=True)
            return True
    return False


def stop_unless_messages_pending(ws: Workspace, run: Run, why: str) -> None:
    """Stop the agent unless a message is pending. A message posted later resumes it."""
    with locked_task(ws, run.task_id, timeout=0):
        with ws.board.transaction():
            if ws.board.outbox.pending(run.task_id):
                return
            ws.board.runs.update(run.id, stopped=True)
        end_run(ws, SUPERVISOR, run, why)


def end_run(ws: Workspace, actor: Actor, run: Run, why: str, cause: Cause | None = None) -> None:
    """Kill the run, record its end and cancel any restart. Only `down` may skip the task's lock."""
    kill_run(ws, run)
    is_limited = run.live and run.status is Status.LIMITED
    with ws.board.transaction():  # A question left open would get the next run's first answer.
        turn = ws.board.turns.last_of(run.task_id) if is_limited else None
        if turn and turn.outcome is Outcome.FAILED:
            ws.board.turns.update(turn.id, outcome=Outcome.INTERRUPTED)  # It was to go on.
        record_end(ws, actor, run, why, cause)
        routing.leave_unanswered(ws.board, run.task_id, "the agent was stopped")
    release_run(ws, run)


def kill_run(ws: Workspace, run: Run) -> None:
    """Kill the run's processes and close its pane, without changing its status.

    `mux wait` gives up on a card whose run is `exited`. So when a new run replaces this one, a
    single transaction must record both the end and the new start.
    """
    folder = ws.run_dir(run.task_id, run.id)
    if run.live:
        ws.board.runs.update(run.id, stopped=True)  # So that the watchdog sees no crash.
    pane = None
    with suppress(TmuxFailed):  # The processes are known without tmux; a dead pane harms nothing.
        if pane := ws.panes.find(run.token):
            write_private(folder / LAST_SCREEN, save_screen(ws, run, pane, secrets.of_run(ws, run)))
    end_processes(ws, pane, run.token, run.pid, run.pid_started)
    remove_tree(Spool(folder).folder)


def record_end(ws: Workspace, actor: Actor, run: Run, why: str, cause: Cause | None = None) -> None:
    """Mark the run as exited. What a restart needs is kept until the run is released."""
    board = ws.board
    with board.transaction():
        run = board.runs.get(run.id)
        board.runs.update(run.id, pane=None)
        if run.live:
            now = time.time()
            ended = {"status": Status.EXITED, "status_at": now, "ended_at": now, "turn_id": None}
            board.runs.update(run.id, reason=why, cause=cause, **ended)
            if run.turn_id:
                board.turns.end(run.turn_id, Outcome.INTERRUPTED)
            close_outbox(ws, run)
            board.events.add(run.task_id, actor, "stopped", why)


def end_processes(
    ws: Workspace, pane: Pane | None, token: str, pid: int | None, started: float | None
) -> None:
    """Kill the processes of the run with `token` and close its pane. The board is not updated."""
    roots = {pid} if pid and process.is_alive(pid, started) else set()
    process.end_trees(roots | ({pane.pid} if pane and not pane.dead else set()), [token])
    if pane:
        with suppress(TmuxFailed):
            ws.panes.close(pane)


def save_screen(ws: Workspace, run: Run, pane: Pane, hidden: Mapping[str, str]) -> str:
    """Index the pane's contents for search, and return them in colour with secrets hidden."""
    screen = secrets.hide(ws.panes.history(pane, _HISTORY), hidden)
    ws.board.texts.add_screen(run.task_id, screen)
    return screen


def release_run(ws: Workspace, run: Run) -> None:
    """Cancel an ended run's planned recovery, and delete its saved copies of the environment."""
    with ws.board.transaction():
        if ws.board.runs.get(run.id).remedy_at and ws.board.tasks.get(run.task_id).run_id == run.id:
            ws.board.tasks.unflag(run.task_id, *RUN_FLAGS)
            ws.board.events.add(run.task_id, SUPERVISOR, "healing", "called off")
        ws.board.runs.update(run.id, remedy=None, remedy_at=None, healing="")
    _leave_environment_to_check(ws, run)
    for private in (environment.RUN_ENV_FILE, launcher.SPEC_FILE):
        (ws.run_dir(run.task_id, run.id) / private).unlink(missing_ok=True)


def _leave_environment_to_check(ws: Workspace, run: Run) -> None:
    """Keep it for a background check that is still to come. It goes with the card's mark."""
    task = ws.board.tasks.get(run.task_id)
    file = ws.run_dir(run.task_id, run.id) / environment.RUN_ENV_FILE
    is_due = task.state is State.REVIEW and task.checked != task.tree and file.exists()
    if is_due and ws.settings().checks_in_background(task):
        with ws.board.transaction():
            task = ws.board.tasks.get(task.id)
            ws.board.tasks.update(task.id, checking=task.checking or Checking.WAITING)
            file.replace(environment.check_env_file(ws, task.id))


def close_outbox(ws: Workspace, run: Run) -> None:
    """Drop mux's own messages to the ended run. Other queued messages wait for the next run."""
    outbox, task_id = ws.board.outbox, run.task_id
    steering.retract(ws, run)
    outbox.drop(task_id, "the run ended", Purpose.COMPACT, Purpose.CONTINUE, Purpose.BRIEF)
    for message in outbox.pending(task_id):
        if message.state is Delivery.SENDING:
            outbox.advance(message, Delivery.IN_DOUBT, "the run ended")


def stop_agent(ws: Workspace, actor: Actor, task: LockedTask) -> bool:
    """Stop the task's agent. Return False if the task never had one."""
    if run := ws.board.runs.find(task.run_id):
        end_run(ws, actor, run, "stopped")
    return run is not None
