"""The journalled start operation: begin, finish and roll back."""

import os
import socket
import time
from collections.abc import Mapping
from pathlib import Path

from mux.locks import Lock
from mux.messaging import routing
from mux.model import (
    RUN_FLAGS,
    Actor,
    Flag,
    FlagKind,
    LockedTask,
    OperationState,
    Run,
    State,
    Status,
    TaskEvent,
)
from mux.model.operations import AgentOptions, Closing, Start
from mux.runs.stop import close_outbox, kill_run, release_run
from mux.tasks import transitions
from mux.util import process
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import folders, lifecycle, setup_steps, snapshot


def begin(ws: Workspace, actor: Actor, task: LockedTask, agent: str) -> Start:
    """Create the run and the operation, in the claim's transaction. `task` predates the claim."""
    now = time.time()
    run = ws.board.runs.insert(
        task_id=task.id,
        agent=agent,
        host=socket.gethostname(),
        token=os.urandom(8).hex(),
        started_at=now,
        status=Status.STARTING,
        status_at=now,
    )
    columns = {"run_id": run.id, "agent": agent, "machine": ws.board.machine}
    ws.board.tasks.unflag(task.id, *RUN_FLAGS)
    ws.board.tasks.change(task.id, actor, "status", f"starting {agent}", **columns)
    start = Start(
        run=run.id,
        was=task.state,
        holder=task.claimed_by,
        previous=task.run_id,
        agent=task.agent,
        options=AgentOptions(task.model, task.agent_args),
    )
    if task.agent not in (None, agent):  # The model and arguments were meant for another CLI.
        ws.board.tasks.update(task.id, model=None, agent_args=[])
    return ws.board.operations.begin(task, actor, start)


def was_reopened(ws: Workspace, task_id: int) -> bool:
    """Whether the task has been `done`, and is being or has been started again since."""
    starts = ws.board.operations.of_kind(Start, task_id)
    return any(op.reopens and op.state is not OperationState.ROLLED_BACK for op in starts)


def rollback_columns(operation: Start) -> dict[str, object]:
    """The task columns that undo the claim. A card that has never run belongs to no machine."""
    held = {"claimed_by": operation.holder, "run_id": operation.previous}
    free = {} if operation.previous else {"machine": None, "pushed": None}
    return {**held, "agent": operation.agent, **vars(operation.options), **free}


def record_pane(ws: Workspace, run: Run, pane: str, pid: int) -> None:
    where = {"socket": ws.panes.server.running().socket, "pane": pane}
    ws.board.runs.update(run.id, pid=pid, pid_started=process.started_at(pid), **where)


def record_reopening(ws: Workspace, operation: Start) -> None:
    """If the start reopened its task, an undo of an earlier merge must leave the new worktree."""
    for merge in ws.board.operations.undoable(operation.task_id) if operation.reopens else ():
        if isinstance(merge, Closing):
            merge.reopened = True
            ws.board.operations.save(merge)


def finish(ws: Workspace, actor: Actor, operation: Start) -> None:
    with ws.board.transaction():
        task = ws.board.tasks.get(operation.task_id)
        ws.board.operations.update(operation.id, state=OperationState.DONE)
        ws.board.runs.update(operation.run, reason="")
        record_reopening(ws, operation)
        where = f", on the machine {task.machine}" if task.machine else ""
        kind = "started" if operation.made or not operation.previous else "resumed"
        ws.board.tasks.unflag(task.id, *RUN_FLAGS)
        ws.board.events.add(task.id, actor, kind, f"{task.agent} on {task.branch}{where}")
        if not (operation.made or operation.previous or task.prompt) and task.files:
            # Adopted work is there to be reviewed, and its agent has been asked nothing.
            card = ws.board.card(task.id)
            if task.state is State.DOING and not (card.is_mid_turn or card.queued):
                transitions.apply(ws.board, task.id, TaskEvent.FINISH_TURN, log_as=actor)
    if previous := ws.board.runs.find(operation.previous):
        release_run(ws, previous)


def roll_back(
    ws: Workspace,
    actor: Actor,
    operation: Start,
    why: str,
    env: Mapping[str, str] | None = None,
    *,
    flag: FlagKind | None = FlagKind.START_FAILED,
) -> None:
    """Undo a start. Removes only what the operation recorded that it created."""
    board = ws.board
    run = board.runs.get(operation.run)
    operation.failed = why  # Or recovery would treat the launch as a success.
    board.operations.save(operation)
    kill_run(ws, run)
    folders.remove_tree(ws.run_dir(run.task_id, run.id))
    if made := operation.made:
        if env and setup_steps.is_created(task := board.tasks.get(run.task_id)):
            lifecycle.notify(ws, task, "pre_remove", env)
        with ws.lock(Lock.SNAPSHOT, run.task_id):
            cleared = dict.fromkeys(("branch", "worktree", "git_dir", "fork", "snapshot"))
            board.tasks.update(run.task_id, **cleared, files=0, added=0, removed=0)
            ws.git.delete_refs(ws.git.refs(snapshot.refs_of(run.task_id)))
        folders.destroy(ws, Path(made.worktree))
        if operation.branched:
            folders.delete_branch(ws, made.branch, operation.branched)
        if not operation.reopens:  # A reopened task's folder holds its earlier runs.
            folders.remove_tree(ws.task_dir(run.task_id))
    with board.transaction():
        close_outbox(ws, run)
        previous = board.runs.find(operation.previous)
        if not (previous and previous.remedy_at):
            routing.leave_unanswered(board, run.task_id, "the agent was stopped")
        board.runs.delete(run.id)
        board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
        transitions.apply(board, run.task_id, TaskEvent.ROLL_BACK_START, operation.was)
        board.tasks.unflag(run.task_id, *RUN_FLAGS)
        if flag:
            board.tasks.add_flag(run.task_id, Flag(flag, one_line(why)))
        board.tasks.change(run.task_id, actor, "attention", why, **rollback_columns(operation))
