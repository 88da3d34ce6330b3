"""Takes over a lost machine's task, with its subtasks, from their last pushed snapshots.

One transaction reassigns them, which makes the old owner's writes fail. It also records what is
left to do: this machine must build the worktrees, and the old one must rescue its local work.
"""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mux.agents import environment
from mux.cluster import rescue
from mux.config.schema import Config
from mux.errors import BoardUnreachable, Busy, MuxError, OnOtherMachine
from mux.locks import Lock
from mux.merge import activity, recovery
from mux.model import (
    ALL_FLAGS,
    CLOSED,
    SUPERVISOR,
    Action,
    Card,
    Flag,
    FlagKind,
    LockedTask,
    OperationState,
    Outcome,
    PullState,
    RecoveryAction,
    Run,
    RunOrder,
    State,
    Status,
    Task,
    TaskEvent,
)
from mux.model.operations import Discard, Move, Operation, Saved, Start, Takeover, Undo
from mux.ops.journal import Handler
from mux.ops.task_locks import TASK_LOCK_TIMEOUT, bare_task_lock
from mux.runs import start, start_journal
from mux.runs.stop import close_outbox
from mux.tasks import transitions
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import (
    bases,
    folders,
    naming,
    setup_steps,
    shared_snapshots,
    snapshot,
    trash,
)

_UNPUSHED = "its last changes were never pushed, and have stayed on the machine that was lost"
_AT_REST = (Status.IDLE, Status.EXITED)


def was_at_work(card: Card) -> bool:
    """Whether the card's agent was busy, had messages queued, or had work that was not pushed."""
    task, run = card.task, card.run
    if run is None or (run.stopped and not run.live) or task.lease_until:
        return False
    is_busy = run.status not in _AT_REST or run.turn_id or run.remedy_at or run.unfinished
    is_pushed = not task.snapshot or task.pushed_range[1:] == [task.snapshot]
    return bool(is_busy or card.queued or not is_pushed)


def would_automerge(ws: Workspace, task: Task) -> bool:
    """Whether the task's old machine would have landed it without the user."""
    order = ws.board.orders.get(RunOrder, task.machine)
    return bool((order and order.merge) or ws.board.landings.queued_for(task.id))


def adopt(ws: Workspace, config: Config, task_id: int, *, resume: bool) -> None:
    """Take over a task if its machine is lost. With `resume`, agents that were busy continue."""
    board = ws.board
    with ws.lock(Lock.TAKEOVER):
        rescue.run_pending(ws)  # This machine may have had the task before.
        family = _family_of(ws, task_id)
        if not (family and board.machines.is_lost(family[0].machine)):
            return
        shared_snapshots.fetch(ws, family)
        if not family[0].parent:
            shared_snapshots.fetch_base_if_there(ws, family[0].base)
        homes = {task.id: _plan_worktree(ws, task) for task in family}
        trees = {task_id: ws.git.tree_of(home.snapshot) for task_id, home in homes.items()}
        _push_as_own(ws, family)
        with board.transaction():
            ws.cluster.renew_lease(config)
            if _family_of(ws, task_id) != family or not board.machines.is_lost(family[0].machine):
                raise Busy(f"task {task_id} has changed meanwhile", "Try again.")
            for task in family:
                is_whole = task.tree in (None, trees[task.id])
                _take(ws, board.card(task.id), homes[task.id], resume=resume, is_whole=is_whole)
        build_pending(ws, config)
    activity.ask_for_lock(ws)
    with suppress(Busy), ws.lock(Lock.LANDING, timeout=TASK_LOCK_TIMEOUT):
        recovery.recover_moves(ws)
    recovery.recover(ws)


def build_pending(ws: Workspace, config: Config) -> None:
    """Build the worktrees of tasks that were taken over. Needs the takeover lock."""
    for operation in ws.board.operations.owed():
        if isinstance(operation, Takeover):
            # If another machine has taken the task since, it has closed this operation.
            with (
                suppress(OnOtherMachine),
                bare_task_lock(ws, operation.task_id, TASK_LOCK_TIMEOUT) as task,
            ):
                TakeoverHandler(ws, SUPERVISOR, operation).apply(task, config)


def _family_of(ws: Workspace, task_id: int) -> list[Task]:
    """The task, its ancestors and their subtasks on the same other machine, parents first."""
    tasks = ws.board.tasks
    top = tasks.get(task_id)
    while top.parent and (parent := tasks.get(top.parent)).machine == top.machine:
        top = parent
    family = [top] if ws.board.is_elsewhere(top) else []
    for task in family:
        family += [child for child in tasks.children(task.id) if child.machine == top.machine]
    return family


def _push_as_own(ws: Workspace, tasks: list[Task]) -> None:
    """Push these tasks' fetched refs under this machine's name, where the next owner will look."""
    refs = {
        f"{shared_snapshots.refs_of(ws.board.machine, task.id)}/{ref.rpartition('/')[2]}": commit
        for task in tasks
        for ref, commit in ws.git.refs(shared_snapshots.refs_of(task.machine, task.id)).items()
    }
    with ws.lock(Lock.PUSH):
        shared_snapshots.push_refs(ws, refs)


def _plan_worktree(ws: Workspace, task: Task) -> Saved:
    """Plan the task's worktree on this machine: its folder, branch and commits."""
    if not (ends := shared_snapshots.fetched(ws, task)):
        is_known = task.fork and not ws.git.missing([task.fork])
        ends = (str(task.fork) if is_known else bases.tip_of(ws, task.base or ""),) * 2
    fork, work = ends
    with ws.lock(Lock.REPOSITORY):
        branch, folder = naming.free_names(ws, task)
    git_dir = ws.location.git_dir_of(folder.name)
    tip = fork if work == fork else ws.git.commit_at(f"{work}^")
    return Saved(0, str(folder), str(git_dir), branch, tip, work, fork)


def _take(ws: Workspace, card: Card, home: Saved, *, resume: bool, is_whole: bool) -> None:
    board, task, run = ws.board, card.task, card.run
    left = board.operations.open_on(task.id)
    was_archiving = left and left.saved
    rescue.schedule_rescue(ws, task, run, left, _close_old_operations(ws, task))
    is_starting = isinstance(left, Start)
    goes_on = resume and task.state not in CLOSED and (is_starting or was_at_work(card))
    if run:
        _end(ws, run)
    board.reviews.call_off(task.id)
    columns: dict[str, object] = {"machine": board.machine, "pushed": None}
    if task.claimed_by and not task.lease_until:
        columns["claimed_by"] = start.holder(ws)
    if task.worktree or was_archiving:
        columns |= {"worktree": home.worktree, "git_dir": home.git_dir, "branch": home.branch}
        columns |= {"fork": home.fork, "measured_from": None, "snapshot": home.snapshot}
        columns |= {"adopted": False, "in_place": False, "named_branch": None, "seen": None}
        columns |= {"dev": None, "checking": None}
        if goes_on and run:
            plan = {"remedy": RecoveryAction.FRESH, "remedy_at": time.time(), "stopped": False}
            board.runs.update(run.id, healing="its machine was lost", **plan)
            board.tasks.unflag(task.id, *ALL_FLAGS)
        elif not is_whole:
            board.tasks.add_flag(task.id, Flag(FlagKind.UNPUSHED, _UNPUSHED))
        if goes_on and task.state is State.REVIEW:
            transitions.apply(board, task.id, TaskEvent.BEGIN_TURN)
        if isinstance(left, Start):
            start_journal.record_reopening(ws, left)
        build = Takeover(home=home, goes_on=goes_on, for_review=not would_automerge(ws, task))
        board.operations.defer_to(str(board.machine), task.id, build)
    elif isinstance(left, Start):
        transitions.apply(board, task.id, TaskEvent.ROLL_BACK_START, left.was)
        columns |= start_journal.rollback_columns(left)
    else:
        for last in board.operations.undoable(task.id, limit=1):
            if last.saved:
                last.saved = replace(home, operation=last.id)
                board.operations.update(last.id, machine=board.machine)
                board.operations.save(last)
    is_moving = _take_operation(ws, left) if left else False
    # A revert has no worktree to continue from. If it was pushed, recovery updates its row.
    if (row := board.landings.queued_for(task.id)) and (row.undoes or not is_moving):
        result = f"the machine {task.machine} was lost before task {task.id} had landed"
        board.landings.cancel(row.id, result, "Ask again.")
    text = f"the machine {task.machine} is lost; {board.machine} goes on from its last push"
    board.tasks.change(task.id, SUPERVISOR, "adopted", text, **columns)
    if not resume:  # The command that caused the takeover prints this warning.
        board.events.warn(task.id, f"it moves here, as {task.machine} is lost")


def _close_old_operations(ws: Workspace, task: Task) -> Saved | None:
    """Close operations that only the old owner could finish or undo; return an unbuilt worktree."""
    operations, owed = ws.board.operations, None
    for operation in operations.of_task(task.id):
        if isinstance(operation, Takeover) and operation.state is OperationState.OWED:
            operations.update(operation.id, state=OperationState.ROLLED_BACK)
            owed = _planned_worktree(operation)
        elif (operation.action, operation.state) == (Action.REWIND, OperationState.DONE):
            operations.update(operation.id, state=OperationState.EXPIRED)
    return owed


def _planned_worktree(operation: Takeover) -> Saved:
    return replace(operation.home, operation=operation.id)


def _end(ws: Workspace, run: Run) -> None:
    """Mark the run as lost. Its pids mean nothing here, and a new token revokes the old one."""
    board, now = ws.board, time.time()
    gone = dict.fromkeys(("pid", "pane", "socket", "transcript", "remedy", "remedy_at", "turn_id"))
    marks = {"lost": True, "stopped": True, "unfinished": False, "healing": ""}
    board.runs.update(run.id, token=os.urandom(8).hex(), **gone, **marks)
    if run.live:
        ended = {"status": Status.EXITED, "status_at": now, "ended_at": now}
        board.runs.update(run.id, reason="its machine was lost", **ended)
        if run.turn_id:
            board.turns.end(run.turn_id, Outcome.INTERRUPTED)
        close_outbox(ws, run)


def _take_operation(ws: Workspace, operation: Operation) -> bool:
    """Leave a move of the target (returns True) or a discard to recovery here; cancel the rest."""
    board = ws.board
    if isinstance(operation, Move | Discard):
        operation.saved = None  # That trash, and any restored branch, are on the other machine.
        if isinstance(operation, Undo):
            operation.branch = None
        board.operations.save(operation)
        board.operations.update(operation.id, machine=board.machine)
    else:
        board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
    return isinstance(operation, Move)


class TakeoverHandler(Handler[Takeover]):
    def apply(self, task: LockedTask, config: Config) -> None:
        """Build the worktree. On failure, flag the card instead of blocking other takeovers."""
        ws, board, operation = self.ws, self.ws.board, self.operation
        try:
            if task.worktree:
                _build(ws, config, task, operation)
        except (BoardUnreachable, OnOtherMachine):
            raise
        except (MuxError, OSError) as error:
            why = f"its worktree could not be built: {error}; `mux resume {task.id}` tries again"
            with board.transaction():
                board.runs.update(task.run_id or 0, remedy=None, remedy_at=None, stopped=True)
                board.tasks.flag(task.id, SUPERVISOR, FlagKind.WORKTREE, one_line(why, 400))
        board.operations.update(operation.id, state=OperationState.DONE)


def _build(ws: Workspace, config: Config, task: Task, operation: Takeover) -> None:
    """Create and set up the worktree. Nobody has used it yet, so every step can be repeated."""
    board, env, home = ws.board, environment.of_the_machine(ws), _planned_worktree(operation)
    refs = {snapshot.ref_of(task.id): home.snapshot, snapshot.fork_ref_of(task.id): home.fork}
    ws.git.set_refs(refs)
    trash.restore(ws, home, home.branch)
    clean = environment.for_worktree(ws, env, own=Path(home.worktree))
    try:
        setup_steps.run_post_checkout(ws, config, task, env, f"hook-{task.id}:{ws.state}")
        warnings = setup_steps.populate(ws, config, folders.git_of(task), "HEAD", clean)
    except MuxError as error:
        warnings = [error.message]
    for warning in warnings:
        board.events.warn(task.id, warning)
    snapshot.measure(ws, task.id)
    if (last := board.landings.last_for(task.id)) and (last.is_sent_back or not last.has_failed):
        environment.save(environment.landing_env_file(ws, task.id), clean)
    if (pull := board.pulls.find(task.id)) and pull.state is PullState.OPEN:
        environment.save(environment.pull_env_file(ws, task.id), clean)
    if operation.goes_on and task.run_id:
        environment.save(ws.run_dir(task.id, task.run_id) / environment.RUN_ENV_FILE, env)
