"""The journalled start operation: begin, finish, roll back and recover."""

import os
import socket
import time
from collections.abc import Mapping
from pathlib import Path

from mux.locks import Lock
from mux.messaging import routing
from mux.model import (
    RUN_FLAGS,
    SUPERVISOR,
    Action,
    Actor,
    Flag,
    FlagKind,
    Operation,
    OperationState,
    Run,
    RunOrder,
    State,
    Status,
    Task,
    TaskEvent,
)
from mux.runs import readiness
from mux.runs.stop import close_outbox, kill_run, release_run
from mux.tasks import transitions
from mux.util import process
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import folders, lifecycle, setup_steps, snapshot


def begin(ws: Workspace, actor: Actor, task: Task, agent: str) -> Operation:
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
    before = {
        "was": task.state,
        "holder": task.claimed_by,
        "previous": task.run_id,
        "agent": task.agent,
        "options": {"model": task.model, "agent_args": task.agent_args},
    }
    if task.agent not in (None, agent):  # The model and arguments were meant for another CLI.
        ws.board.tasks.update(task.id, model=None, agent_args=[])
    return ws.board.operations.begin(task.id, Action.START, actor, run=run.id, **before)


def reopens(operation: Operation) -> bool:
    return bool(operation.facts["was"] == State.DONE)


def was_reopened(ws: Workspace, task_id: int) -> bool:
    """Whether the task has been `done`, and is being or has been started again since."""
    return any(
        op.action is Action.START and op.state is not OperationState.ROLLED_BACK and reopens(op)
        for op in ws.board.operations.of_task(task_id)
    )


def rollback_columns(operation: Operation) -> dict[str, object]:
    """The task columns that undo the claim. A card that has never run belongs to no machine."""
    facts = operation.facts
    held = {"claimed_by": facts["holder"], "run_id": facts["previous"]}
    free = {} if facts["previous"] else {"machine": None, "pushed": None}
    return {**held, "agent": facts["agent"], **facts["options"], **free}


def record_pane(ws: Workspace, run: Run, pane: str, pid: int) -> None:
    where = {"socket": ws.panes.server.running().socket, "pane": pane}
    ws.board.runs.update(run.id, pid=pid, pid_started=process.started_at(pid), **where)


def finish(ws: Workspace, actor: Actor, operation: Operation) -> None:
    with ws.board.transaction():
        task = ws.board.tasks.get(operation.task_id)
        ws.board.operations.update(operation.id, state=OperationState.DONE)
        ws.board.runs.update(operation.facts["run"], reason="")
        if reopens(operation):
            for merge in ws.board.operations.undoable(task.id):
                ws.board.operations.note(merge, reopened=True)
        where = f", on the machine {task.machine}" if task.machine else ""
        kind = "started" if "made" in operation.facts else "resumed"
        ws.board.tasks.unflag(task.id, *RUN_FLAGS)
        ws.board.events.add(task.id, actor, kind, f"{task.agent} on {task.branch}{where}")
    if previous := ws.board.runs.find(operation.facts["previous"]):
        release_run(ws, previous)


def roll_back(
    ws: Workspace,
    actor: Actor,
    operation: Operation,
    why: str,
    env: Mapping[str, str] | None = None,
    *,
    flag: FlagKind | None = FlagKind.START_FAILED,
) -> None:
    """Undo a start. Removes only what the operation recorded that it created."""
    board, facts = ws.board, operation.facts
    run = board.runs.get(facts["run"])
    board.operations.note(operation, failed=why)  # Or recovery would treat the launch as a success.
    kill_run(ws, run)
    folders.remove_tree(ws.run_dir(run.task_id, run.id))
    if made := facts.get("made"):
        if env and setup_steps.is_created(task := board.tasks.get(run.task_id)):
            lifecycle.notify(ws, task, "pre_remove", env)
        with ws.lock(Lock.SNAPSHOT, run.task_id):
            cleared = dict.fromkeys(("branch", "worktree", "git_dir", "fork", "snapshot"))
            board.tasks.update(run.task_id, **cleared, files=0, added=0, removed=0)
            ws.git.delete_refs(ws.git.refs(snapshot.refs_of(run.task_id)))
        folders.destroy(ws, Path(made["worktree"]))
        if facts["branched"]:
            folders.delete_branch(ws, made["branch"], facts["branched"])
        if not reopens(operation):  # A reopened task's folder holds its earlier runs.
            folders.remove_tree(ws.task_dir(run.task_id))
    with board.transaction():
        close_outbox(ws, run.task_id)
        previous = board.runs.find(facts["previous"])
        if not (previous and previous.remedy_at):
            routing.leave_unanswered(board, run.task_id, "the agent was stopped")
        board.runs.delete(run.id)
        board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
        transitions.apply(board, run.task_id, TaskEvent.ROLL_BACK_START, State(facts["was"]))
        board.tasks.unflag(run.task_id, *RUN_FLAGS)
        if flag:
            board.tasks.add_flag(run.task_id, Flag(flag, one_line(why)))
        board.tasks.change(run.task_id, actor, "attention", why, **rollback_columns(operation))


def recover(ws: Workspace, operation: Operation) -> None:
    """Finish or roll back a start whose process was killed. A launched agent keeps running."""
    run = ws.board.runs.get(operation.facts["run"])
    if operation.facts.get("failed") or readiness.cancel_launch(ws, run):
        why = operation.facts.get("failed", "the start was interrupted")
        order = ws.board.orders.get(RunOrder)
        is_unattended = order and order.is_unattended
        is_ours = operation.facts["was"] == State.TODO or operation.actor == SUPERVISOR.name
        if operation.facts.get("failed") and not operation.facts.get("interrupted"):
            roll_back(ws, SUPERVISOR, operation, why)
        else:  # An unattended order starts it again, so it needs no flag.
            ws.board.operations.note(operation, interrupted=True)
            flag = None if is_unattended and is_ours else FlagKind.START_INTERRUPTED
            roll_back(ws, SUPERVISOR, operation, why, flag=flag)
        return
    if not run.pane and (pane := ws.panes.all().get(run.token)):
        record_pane(ws, run, pane.id, pane.pid)
    finish(ws, SUPERVISOR, operation)
