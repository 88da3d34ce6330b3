"""Closes a task whose work lands on no branch: a subtask, or a task with a read-only role.

A subtask's changes are merged into its parent's worktree. That takes two operations: the subtask's
`merge`, and within it a `sync` of the parent. After a kill, the `merge` is finished if the `sync`
completed, and is rolled back otherwise.
"""

import math
from collections.abc import Mapping
from contextlib import suppress

from mux.agents import environment
from mux.config.schema import AGENT_FILES
from mux.errors import Busy, Conflict, LeftForUser, MuxError, RemoteFailed
from mux.git import commits
from mux.merge import base_sync, blocker_checks
from mux.model import Actor, Flag, FlagKind, LockedTask, OperationState, State, Task
from mux.model.operations import ParentMerge, ParentMergeUndo, Sync
from mux.ops import archive, restore
from mux.ops.journal import Handler, UndoOptions
from mux.ops.task_locks import LockedSubtask, lock_with_parent, parent_of, reread
from mux.runs.stop import LAST_SCREEN, stop_agent
from mux.tasks import hierarchy, permissions, results
from mux.util import globs
from mux.util.text import count, last_lines, listing
from mux.workspace import Workspace
from mux.worktrees import conflicts, operation_refs, shared_snapshots, snapshot, trash
from mux.worktrees.snapshot import Snapshot

_UNDONE = Flag(FlagKind.UNDONE, "it was closed and brought back, so it waits for `mux merge`")


def merge_into_parent(
    ws: Workspace, actor: Actor, task: LockedSubtask, *, asked: bool, awaited: bool = False
) -> ParentMerge:
    """Merge a task's work into its parent and close it. Its `result` says what was done.

    With `awaited`, the parent's agent is blocked in this call, so counts as idle.
    """
    hierarchy.require_no_open_children(ws, task.id)
    taken = _work_of(ws, task)
    merged = taken and _merged(ws, task, taken, asked=asked, awaited=awaited)
    env = environment.of_the_run(ws, task.id)
    if stop_agent(ws, actor, task) and (now := _work_of(ws, task)) != taken:
        taken, merged = now, now and _merged(ws, task, now, asked=asked, awaited=awaited)
    operation = ParentMerge(
        into=task.parent if merged else None,
        unasked=not asked,
        was=task.state,
        holder=task.claimed_by,
        before=taken.fork if taken else None,
        after=taken.commit if taken else None,
        span=[merged[0].tree, merged[1]] if merged else [],
    )
    operation = ws.board.operations.begin(task, actor, operation)
    if merged:
        parent = ws.board.tasks.get(task.parent or 0)  # Its rules must not hide included files.
        chosen = blocker_checks.with_choices(parent, task.included, [])
        blocker_checks.record_choices(ws, actor, chosen)
        text = f"took in subtask {task.id}: {task.title}"
        _rewrite_parent(ws, actor, task, operation, merged, text)
    ParentMergeHandler(ws, actor, operation).apply(task, env)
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
        raise Busy(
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
    ws: Workspace,
    actor: Actor,
    task: LockedSubtask,
    operation: ParentMerge | ParentMergeUndo,
    change: tuple[Snapshot, str],
    text: str,
) -> None:
    """Change the parent's files from a snapshot to a tree. Its branch and index stay."""
    ours, tree = change
    try:
        ends = {"old": ours.commit, "new": ws.git.wrap(tree, ours.commit)}
        head = commits.read(ws.git, ours.commit).parents[0]
        for name, end in ends.items():
            operation_refs.keep_hidden(ws.git, operation.id, name, end)
        sync = Sync(new=tree, head=head, text=text, serves=operation.id)
        base_sync.rewrite(ws, actor, parent_of(ws, task), ours, sync)
    except MuxError:
        if _state_of_sync(ws, operation) is OperationState.ROLLED_BACK:
            ws.board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
            trash.empty(ws, operation.id, None)
        raise


class ParentMergeHandler(Handler[ParentMerge]):
    def apply(self, task: LockedTask, env: Mapping[str, str] | None = None) -> None:
        """Close the subtask, once its parent's worktree has its work."""
        ws, actor, operation, task = self.ws, self.actor, self.operation, reread(self.ws, task)
        archive.archive_worktree(ws, operation, task, env)
        with suppress(RemoteFailed):  # The supervisor pushes the parent's work once it can.
            shared_snapshots.push(ws, {task.id, task.parent or task.id})
        task = reread(ws, task)
        if operation.into:
            text = f"merged into the worktree of {task.target}"
        elif task.files and task.read_only:
            text = f"is read-only, so its {count(task.files, 'changed file')} went to the trash"
        else:
            text = "finished with no changes"
        result = _result(ws, task)
        with ws.board.transaction():
            operation.result = text
            ws.board.operations.save(operation)
            archive.close(ws, actor, operation, State.DONE, text, result=result)
            if not task.parent:
                results.tell_user(ws, task.id)

    def recover(self, task: LockedTask) -> None:
        _recover(self, task)

    def undo(self, options: UndoOptions) -> None:
        with lock_with_parent(self.ws, self.operation.task_id) as task:
            _undo(self.ws, self.actor, task, self.operation)


class ParentMergeUndoHandler(Handler[ParentMergeUndo]):
    def apply(self, task: LockedTask) -> None:
        """Bring the subtask back, once its work is out of its parent's worktree."""
        ws, undo = self.ws, self.operation
        merge = ws.board.operations.get_as(ParentMerge, undo.undoes)
        columns, parts = restore.bring_back(ws, undo, merge)
        if merge.into:
            parts.insert(0, f"its work is out of task {merge.into}")
        flag = _UNDONE if merge.to_restore else None
        parts = parts or ["it had merged nothing"]
        restore.finish(ws, self.actor, undo, merge, columns, parts, flag)

    def recover(self, task: LockedTask) -> None:
        _recover(self, task)


def _undo(ws: Workspace, actor: Actor, task: LockedSubtask, merge: ParentMerge) -> None:
    """Undo the merge, keeping the parent's later work."""
    if task.parent:
        hierarchy.require_parent(ws, task.parent)
    merge = restore.require_restorable(ws, task, ParentMerge, merge.id)
    reverted = None
    if (parent := ws.board.tasks.find(merge.into)) is not None:
        base_sync.require_ready(ws, parent, "take a subtask out of")
        ours, (old, new) = snapshot.of_parent(ws, task), merge.span
        tree, files = ws.git.merge_trees(ws.git.wrap(new), ours.tree, old, ws.location.checkout)
        if files:
            raise Conflict(
                f"task {parent.id} has built on the work of task {task.id}, in {listing(files)}",
                "Nothing was changed. Ask its agent to take that work out.",
            )
        reverted = ours, tree
    undo = ws.board.operations.begin(task, actor, ParentMergeUndo(into=merge.into, undoes=merge.id))
    if reverted:
        _rewrite_parent(ws, actor, task, undo, reverted, f"gave back subtask {task.id}")
    ParentMergeUndoHandler(ws, actor, undo).apply(task)


def _recover(handler: ParentMergeHandler | ParentMergeUndoHandler, task: LockedTask) -> None:
    """Finish an interrupted operation or, if its parent's sync failed, roll it back."""
    ws, operation = handler.ws, handler.operation
    progress = _state_of_sync(ws, operation) if operation.into else OperationState.DONE
    if progress is OperationState.OPEN:
        raise Busy(f"the worktree of task {operation.into} has yet to be recovered")
    if progress is OperationState.ROLLED_BACK:
        ws.board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
    else:
        handler.apply(task)


def _state_of_sync(ws: Workspace, operation: ParentMerge | ParentMergeUndo) -> OperationState:
    """The state of the parent's sync. One that never began counts as rolled back."""
    syncs = ws.board.operations.of_kind(Sync, operation.into or 0)
    return next((op.state for op in syncs if op.serves == operation.id), OperationState.ROLLED_BACK)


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
