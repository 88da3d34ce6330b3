"""Takes back a merge or a discard."""

import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from typing import Any

from mux.errors import BadInput, Busy, MuxError
from mux.merge import discards, parent_merge, scratch, submit, target
from mux.model import (
    ALL_FLAGS,
    CLOSED,
    Action,
    Actor,
    Landing,
    Operation,
    OperationState,
    State,
    Task,
    TaskEvent,
)
from mux.ops import archive
from mux.ops.task_locks import TASK_LOCK_TIMEOUT, locked_task
from mux.tasks import hierarchy, transitions
from mux.util.text import count
from mux.workspace import Workspace
from mux.worktrees import folders, forks, operation_refs, shared_snapshots, snapshot, trash

KEPT_FOR_DAYS = 30
_UNDOABLE = (Action.MERGE, Action.DISCARD, Action.REWIND)


def choose(ws: Workspace, operation_id: int | None) -> Operation:
    """That operation, or the last one, provided that it can be undone.

    The default skips parts of other operations, and tasks that mux closed without being asked.
    """
    operations = ws.board.operations
    if operation_id is None:
        for last in operations.undoable():
            if not (last.facts.get("along") or last.facts.get("unasked")):
                return last
        raise MuxError(
            "there is nothing to undo", "Only merges, discards and rewinds can be undone."
        )
    operation = operations.find(operation_id)
    if operation is None or operation.action not in _UNDOABLE:
        raise BadInput(
            f"there is no merge, discard or rewind numbered {operation_id}",
            "`mux undo --list` shows them.",
        )
    if operation.state is not OperationState.DONE:
        raise MuxError(f"operation {operation.id} is {operation.state}", "See `mux undo --list`.")
    (newest,) = operations.undoable(operation.task_id, limit=1)
    if newest.id != operation.id:
        raise MuxError(
            f"task {operation.task_id} has a later {newest.action}",
            f"`mux undo {newest.id}` first.",
        )
    return operation


def request(
    ws: Workspace,
    actor: Actor,
    undone: Operation,
    env: Mapping[str, str],
    *,
    check: bool,
    message: str = "",
) -> Landing | None:
    """Undo the operation now or, if the undo must pass the gates, queue it and return the row.

    `message` is the user's commit message for a revert. Undoing a merge needs the landing lock.
    """
    for operation in (undone, *discards.subtask_discards(ws, undone)):
        _follow_move(ws, operation)
    if parent_merge.is_parent_merge(undone):
        with parent_merge.lock_with_parent(ws, undone.task_id) as task:
            parent_merge.undo_merge(ws, actor, task, choose(ws, undone.id))
        return None
    with locked_task(ws, undone.task_id) as task:
        undone = choose(ws, undone.id)
        if task.parent and undone.action is Action.DISCARD:
            _require_parent(ws, task, undone)
        for along in discards.subtask_discards(ws, undone):
            if saved := archive.to_restore(along):
                trash.require_free_paths(saved)
        if saved := archive.to_restore(undone):
            trash.require_free_paths(saved)
        elif undone.action is Action.DISCARD and task.state is not State.DISCARDED:
            raise MuxError(f"task {task.id} is on the board again", "There is nothing to undo.")
        if queued := ws.board.landings.queued_for(task.id):
            if queued.undoes == undone.id:
                return queued
            raise MuxError(
                f"task {task.id} is in the landing queue", "Try again when it is through."
            )
        branch, before, after = (undone.facts.get(key) for key in ("target", "before", "after"))
        if not (branch and target.tip_of(ws, branch)):  # A discard, or the branch has been deleted.
            before = after
        elif before != after and _needs_gates(ws, undone, check):
            return submit.enqueue(
                ws,
                ws.config(),
                actor,
                env,
                check=check,
                task=task,
                target=branch,
                fork=after,
                snapshot=before,
                message=message,
                undoes=undone.id,
            )
        move = {"target": branch, "before": after, "after": before, "span": [after, before]}
        operation = ws.board.operations.begin(task.id, Action.UNDO, actor, undoes=undone.id, **move)
        target.move(ws, [operation])
        conclude(ws, actor, operation)
        return None


def _follow_move(ws: Workspace, operation: Operation) -> None:
    """Record where the worktree is to come back, if the repository has moved since it left."""
    if (saved := archive.saved_by(operation)) and (now := trash.locate(ws, saved)) != saved:
        ws.board.operations.note(ws.board.operations.get(operation.id), saved=asdict(now))


def _require_parent(ws: Workspace, task: Task, discard: Operation) -> None:
    whole = ws.board.operations.find(discard.facts.get("along"))
    if whole and whole.state is OperationState.DONE:
        raise MuxError(
            f"task {task.id} was discarded with its parent",
            f"`mux undo {whole.id}` brings back both.",
        )
    hierarchy.require_parent(ws, task.parent or 0)


def _restore_subtasks(ws: Workspace, actor: Actor, discard: Operation) -> None:
    """Undo the subtasks' discards. Done first, so that recovering the parent's undo finishes it."""
    no_move = {"target": None, "before": None, "after": None, "span": [None, None]}
    for along in discards.subtask_discards(ws, discard):
        if along.facts["along"] == discard.id:
            with locked_task(ws, along.task_id):
                operations = ws.board.operations
                undo = operations.begin(
                    along.task_id, Action.UNDO, actor, undoes=along.id, **no_move
                )
                conclude(ws, actor, undo)


def _needs_gates(ws: Workspace, merge: Operation, check: bool) -> bool:
    """Whether the undo needs the queue: a revert, or a reset to an unchecked mid-batch commit."""
    facts = merge.facts
    if not target.can_step_back(ws, facts["target"], facts["after"]):
        return True
    return check and facts["before"] != facts["span"][0]


def conclude(ws: Workspace, actor: Actor, operation: Operation) -> None:
    """Finish an undo after the target has moved: restore the card and its worktree."""
    board, facts = ws.board, operation.facts
    undone = board.operations.get(facts["undoes"])
    task, saved = board.tasks.get(undone.task_id), archive.to_restore(undone)
    columns: dict[str, Any] = {}
    parts = []
    _restore_subtasks(ws, actor, undone)
    if facts["before"] != facts["after"]:
        how = "is back at " if facts["after"] == undone.facts["before"] else "has a revert, "
        parts.append(f"{facts['target']} {how}{facts['after'][:10]}")
    # Otherwise the task went on, and stays where it is.
    if comes_back := bool(saved or undone.action is Action.DISCARD):
        columns["claimed_by"] = undone.facts["holder"]
    if saved:
        columns |= archive.restore_worktree(ws, operation, saved) | {"fork": saved.fork}
        parts.append(f"its worktree is back at {saved.worktree}")
    if undone.action is Action.DISCARD and (back := hierarchy.open_children(ws, task.id)):
        parts.append(f"{count(len(back), 'subtask')} came back with it")
    if url := undone.facts.get("pull"):
        parts.append(f"{url} stays merged")
    elif undone.action is Action.MERGE:
        columns |= _before_merge(ws, undone, replace(task, **columns))
        parts += target.restore_edits(ws, undone)
    if fork := columns.get("fork"):
        ws.git.set_ref(snapshot.fork_ref_of(task.id), fork)
    result = "; ".join(parts) or f"it is back in {undone.facts['was']}"
    with board.transaction():
        board.operations.update(undone.id, state=OperationState.UNDONE)
        board.operations.update(operation.id, state=OperationState.DONE)
        board.operations.note(undone, result=result)
        board.landings.stop_requeueing(task.id)
        if "landing" in facts:
            board.landings.land(facts["landing"], result)
        if comes_back:
            transitions.apply(board, task.id, TaskEvent.UNDO, State(undone.facts["was"]))
        board.tasks.unflag(task.id, *ALL_FLAGS)
        text = f"the {undone.action} was undone: {result}"
        board.tasks.change(task.id, actor, "undone", text, seen=None, **columns)
    ws.git.delete_refs(ws.git.refs(operation_refs.prefix_of(operation.id)))


def _before_merge(ws: Workspace, merge: Operation, task: Task) -> dict[str, Any]:
    """The task's fields that make the merged work count as its own again.

    If the worktree descends from what landed, no real commit can be the fork, so a synthetic one is
    made with the work taken out.
    """
    git, facts = ws.git, merge.facts
    landing = ws.board.landings.get(facts["landing"])
    heads = forks.heads_of(folders.git_of(task))
    now = landing.snapshot if archive.to_restore(merge) else forks.fork_at(ws, task, heads)
    if now != landing.snapshot:
        tree, files = git.merge_trees(facts["after"], now, facts["before"], ws.location.checkout)
        fork = now if files else git.wrap(tree, now)
        return {"fork": fork, "merge_commit": facts["card"]["merge_commit"]}
    fork = landing.fork
    if forks.fork_at(ws, replace(task, fork=fork, base=facts["card"]["base"]), heads) != fork:
        fork = git.wrap(git.tree_of(fork), now)
    return {"fork": fork, **facts["card"]}


def expire(ws: Workspace) -> None:
    """Delete undo data, logs and cached passes that are older than `KEPT_FOR_DAYS`."""
    if ws.board.timers.date_is_suspect():
        return
    moment = time.time() - KEPT_FOR_DAYS * 86400
    ws.board.verdicts.forget_passes_before(moment)
    scratch.remove_logs_before(ws, moment)
    shared_snapshots.drop_copies(ws)
    for operation in ws.board.operations.finished_before(moment):
        expire_operation(ws, operation)
        with suppress(Busy):
            forget(ws, operation.task_id)


def forget(ws: Workspace, task_id: int) -> None:
    """Remove the screens, signals and prompts of a task that no undo can bring back."""
    with locked_task(ws, task_id, timeout=0) as task:
        if task.state not in CLOSED or task.worktree or ws.board.operations.undoable(task_id):
            raise Busy(f"task {task_id} may still come back")
        folders.remove_tree(ws.task_dir(task_id))
        ws.git.delete_refs(ws.git.refs(snapshot.refs_of(task_id)))
        shared_snapshots.delete_remote_refs(ws, task)


def expire_operation(
    ws: Workspace, operation: Operation, timeout: float = TASK_LOCK_TIMEOUT
) -> None:
    """Delete an operation's trash and refs, so that it can no longer be undone."""
    has_left = ws.board.is_elsewhere(ws.board.tasks.get(operation.task_id))
    with nullcontext() if has_left else locked_task(ws, operation.task_id, timeout):
        trash.empty(ws, operation.id, archive.saved_by(operation))
        if operation.state is not OperationState.ROLLED_BACK:
            ws.board.operations.update(operation.id, state=OperationState.EXPIRED)
