"""Closes a task whose work lands on no branch: a subtask, or a task with a read-only role.

A subtask's changes are merged into its parent's worktree. That takes two operations: the subtask's
`merge`, and within it a `sync` of the parent. After a kill, the `merge` is finished if the `sync`
completed, and is rolled back otherwise.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from mux.agents import environment
from mux.config.schema import AGENT_FILES
from mux.errors import Busy, Conflict, LeftForUser, MuxError, RemoteFailed
from mux.git import commits
from mux.merge import base_sync, blocker_checks
from mux.model import (
    Action,
    Actor,
    Flag,
    FlagKind,
    Operation,
    OperationState,
    State,
    Task,
    TaskEvent,
)
from mux.ops import archive
from mux.ops.task_locks import TASK_LOCK_TIMEOUT, locked_task
from mux.runs.stop import LAST_SCREEN, stop_agent
from mux.tasks import hierarchy, permissions, results, transitions
from mux.util import globs
from mux.util.text import count, last_lines, listing
from mux.workspace import Workspace
from mux.worktrees import conflicts, operation_refs, shared_snapshots, snapshot, trash
from mux.worktrees.snapshot import Snapshot

_UNDONE = Flag(FlagKind.UNDONE, "it was closed and brought back, so it waits for `mux merge`")


class ParentBusy(Busy):
    """The parent's agent is at work in the worktree."""


def is_parent_merge(operation: Operation) -> bool:
    return "into" in operation.facts


@contextmanager
def lock_with_parent(
    ws: Workspace, task_id: int, timeout: float = TASK_LOCK_TIMEOUT
) -> Iterator[Task]:
    """Lock the task and its parent. The parent's lock is always taken first."""
    with ExitStack() as stack:
        if parent := ws.board.tasks.get(task_id).parent:
            stack.enter_context(locked_task(ws, parent, timeout))
        yield stack.enter_context(locked_task(ws, task_id, timeout))


def merge_into_parent(
    ws: Workspace, actor: Actor, task: Task, *, asked: bool, awaited: bool = False
) -> Operation:
    """Merge a task's work into its parent and close it. Call this within `lock_with_parent`.

    The operation's `result` fact says what was done. A plain `mux undo` skips it unless the user
    `asked` for it. With `awaited`, the parent's agent is blocked in this call, so counts as idle.
    """
    hierarchy.require_no_open_children(ws, task.id)
    taken = _work_of(ws, task)
    merged = taken and _merged(ws, task, taken, asked=asked, awaited=awaited)
    env = environment.of_the_run(ws, task.id)
    if stop_agent(ws, actor, task) and (now := _work_of(ws, task)) != taken:
        taken, merged = now, now and _merged(ws, task, now, asked=asked, awaited=awaited)
    operation = ws.board.operations.begin(
        task.id,
        Action.MERGE,
        actor,
        into=task.parent if merged else None,
        unasked=not asked,
        was=task.state,
        holder=task.claimed_by,
        before=taken and taken.fork,
        after=taken and taken.commit,
    )
    if merged:
        parent = ws.board.tasks.get(task.parent or 0)  # Its rules must not hide included files.
        blocker_checks.record_choices(
            ws, actor, blocker_checks.with_choices(parent, task.included, [])
        )
        _rewrite_parent(ws, actor, operation, *merged, f"took in subtask {task.id}: {task.title}")
    if env is not None:
        archive.run_pre_remove_hook(ws, operation, env)
    _conclude(ws, actor, operation)
    return operation


def dry_run(ws: Workspace, task: Task) -> str:
    hierarchy.require_no_open_children(ws, task.id)
    if not (taken := _work_of(ws, task)):
        return "has nothing to merge"
    ours, tree = _merged(ws, task, taken, asked=True, awaited=True)
    size = ws.git.size(ours.tree, tree)
    return (
        f"would go into {task.target}: {count(size.files, 'file')}, +{size.added} -{size.removed}"
    )


def undo_merge(ws: Workspace, actor: Actor, task: Task, merge: Operation) -> None:
    """Undo the merge, keeping the parent's later work. Call this within `lock_with_parent`."""
    if task.parent:
        hierarchy.require_parent(ws, task.parent)
    if saved := archive.to_restore(merge):
        trash.require_free_paths(saved)
    reverted = None
    if (parent := ws.board.tasks.find(merge.facts["into"])) is not None:
        base_sync.require_ready(ws, parent, "take a subtask out of")
        ours, (old, new) = snapshot.of_parent(ws, task), merge.facts["span"]
        tree, files = ws.git.merge_trees(ws.git.wrap(new), ours.tree, old, ws.location.checkout)
        if files:
            raise Conflict(
                f"task {parent.id} has built on the work of task {task.id}, in {listing(files)}",
                "Nothing was changed. Ask its agent to take that work out.",
            )
        reverted = ours, tree
    into = merge.facts["into"]
    operation = ws.board.operations.begin(task.id, Action.UNDO, actor, into=into, undoes=merge.id)
    if reverted:
        _rewrite_parent(ws, actor, operation, *reverted, f"gave back subtask {task.id}")
    _conclude_undo(ws, actor, operation)


def recover(ws: Workspace, actor: Actor, operation: Operation) -> None:
    parent = operation.facts["into"]
    own = (op for op in ws.board.operations.of_task(parent or 0) if _serves(op, operation))
    progress = (
        next((op.state for op in own), OperationState.ROLLED_BACK)
        if parent
        else OperationState.DONE
    )
    if progress is OperationState.OPEN:
        raise Busy(f"the worktree of task {parent} has yet to be recovered")
    if progress is OperationState.ROLLED_BACK:
        ws.board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
    elif operation.action is Action.MERGE:
        _conclude(ws, actor, operation)
    else:
        _conclude_undo(ws, actor, operation)


def _serves(sync: Operation, operation: Operation) -> bool:
    return sync.facts.get("serves") == operation.id


def _work_of(ws: Workspace, task: Task) -> Snapshot | None:
    """The snapshot to merge, or None. A read-only task's changes are never merged."""
    taken = snapshot.measure(ws, task.id)
    if taken is None:
        raise MuxError(f"task {task.id} has no worktree to merge: it is in {task.state}")
    if task.read_only or not task.parent:
        return None
    conflicts.require_resolved(ws, task, taken)
    blocker_checks.require_branch_in_work(ws, task, taken)
    return taken if taken.has_work else None


def _merged(
    ws: Workspace, task: Task, taken: Snapshot, *, asked: bool, awaited: bool
) -> tuple[Snapshot, str]:
    """The parent's snapshot, and its tree with the subtask's work merged in. Raises on conflict."""
    parent = ws.board.tasks.get(task.parent or 0)
    if not (awaited or ws.board.card(parent.id).is_at_rest):
        raise ParentBusy(
            f"the parent, task {parent.id}, is at work in its worktree",
            f"`mux wait {parent.id} --for idle` waits for it, and `mux stop {parent.id}` stops it.",
        )
    ours = snapshot.of_parent(ws, task)
    base_sync.require_ready(ws, parent, "merge into", blocked=True)
    withheld = ws.git.changed(ours.shareable, ours.commit).keys()
    if both := sorted(withheld & ws.git.changed(taken.fork, taken.commit).keys()):
        raise MuxError(
            f"task {task.id} changes {listing(both)}, where its parent has a secret or bulk that"
            " subtasks do not get",
            f"Mend that in task {parent.id} first, or leave the file out with `--exclude PATH`.",
        )
    tree = conflicts.merged_tree(ws, task.id, task.target, taken.fork, ours.commit, taken.commit)
    if not asked and not (
        permissions.same_agent_and_args(parent, task) and task.yolo == parent.yolo
    ):
        # The parent's CLI would obey them, with the parent's permissions.
        touched = globs.matching(AGENT_FILES, ws.git.changed(ours.tree, tree))
        if settings := [path for path in touched if "/" in path or not path.endswith(".md")]:
            raise LeftForUser(
                f"task {task.id} changes the settings of agents: {listing(settings)}",
                f"Read `mux diff {task.id}`, then take it in with `mux merge {task.id}`.",
            )
    return ours, tree


def _rewrite_parent(
    ws: Workspace, actor: Actor, operation: Operation, ours: Snapshot, tree: str, text: str
) -> None:
    """Write `tree` to the parent's worktree. Its branch and index stay as they are."""
    board = ws.board
    parent = board.tasks.get(operation.facts["into"])
    try:
        ends = {"old": ours.commit, "new": ws.git.wrap(tree, ours.commit)}
        head = commits.read(ws.git, ours.commit).parents[0]
        for name, end in ends.items():
            operation_refs.keep_hidden(ws.git, operation.id, name, end)
        board.operations.note(operation, span=[ours.tree, tree])
        base_sync.rewrite(
            ws, actor, Action.SYNC, parent, ours, tree, head=head, text=text, serves=operation.id
        )
    except MuxError:
        own = [op.state for op in board.operations.of_task(parent.id) if _serves(op, operation)]
        if own in ([], [OperationState.ROLLED_BACK]):
            board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
            trash.empty(ws, operation.id, None)
        raise


def _conclude(ws: Workspace, actor: Actor, operation: Operation) -> None:
    task = ws.board.tasks.get(operation.task_id)
    first_try = task.worktree and not archive.saved_by(operation)
    archive.archive_worktree(
        ws, operation, task, archive.final_snapshot(ws, task) if first_try else None
    )
    with suppress(RemoteFailed):  # The supervisor pushes the parent's work once it can.
        shared_snapshots.push(ws, {task.id, task.parent or task.id})
    task = ws.board.tasks.get(task.id)
    if operation.facts["into"]:
        text = f"merged into the worktree of {task.target}"
    elif task.files and task.read_only:
        text = f"is read-only, so its {count(task.files, 'changed file')} went to the trash"
    else:
        text = "finished with no changes"
    result = _result(ws, task)
    with ws.board.transaction():
        ws.board.operations.note(operation, result=text)
        archive.close(ws, actor, operation, State.DONE, text, result=result)
        if not task.parent:
            results.tell_user(ws, task.id)


def _result(ws: Workspace, task: Task) -> str:
    """The task's result: its summary and last message or, lacking both, its last screen."""
    board = ws.board
    turns = board.turns.of_task(task.id)
    # After a send-back, keep both the message about the work and those about the conflict.
    returns = (event.at for event in board.events.since(0, task.id) if event.kind == "sent back")
    sent_back_at = next(returns, math.inf)
    first = max(0, sum(turn.started_at < sent_back_at for turn in turns) - 1)
    summary = task.result or board.handoffs.of(task.id).summary
    said = [summary, *(turn.last_message.strip() for turn in turns[first:])]
    if any(said):
        return "\n\n".join(dict.fromkeys(filter(None, said)))
    screen = ws.run_dir(task.id, task.run_id or 0) / LAST_SCREEN
    return last_lines(screen.read_text(encoding="utf-8")).strip() if screen.exists() else ""


def _conclude_undo(ws: Workspace, actor: Actor, operation: Operation) -> None:
    board = ws.board
    merge = board.operations.get(operation.facts["undoes"])
    columns: dict[str, object] = {}
    parts = [f"its work is out of task {into}"] if (into := merge.facts["into"]) else []
    if saved := archive.to_restore(merge):
        columns = archive.restore_worktree(ws, operation, saved) | {"fork": saved.fork}
        columns["claimed_by"] = merge.facts["holder"]
        ws.git.set_ref(snapshot.fork_ref_of(merge.task_id), saved.fork)
        parts.append(f"its worktree is back at {saved.worktree}")
    result = "; ".join(parts) or "it had merged nothing"
    with board.transaction():
        board.operations.update(merge.id, state=OperationState.UNDONE)
        board.operations.update(operation.id, state=OperationState.DONE)
        board.operations.note(merge, result=result)
        if saved:
            transitions.apply(board, merge.task_id, TaskEvent.UNDO, State(merge.facts["was"]))
            board.tasks.add_flag(merge.task_id, _UNDONE)
        text = f"the merge was undone: {result}"
        board.tasks.change(merge.task_id, actor, "undone", text, **columns)
    trash.empty(ws, operation.id, None)
