"""Brings the base into a task's worktree.

The files become the merge of the work and the base, with markers where the two conflict. What was
uncommitted stays so. If the branch's own commits conflict, HEAD stays and the merge is left open,
so that it can be aborted. Nobody has to conclude it, since some agents cannot commit.
"""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import TypeVar

from mux.errors import Busy, GitFailed, MuxError
from mux.git import checkout, commits, markers, sparse, unmerged
from mux.git.runner import Git
from mux.locks import Lock
from mux.merge import seen_work
from mux.model import Action, Actor, LockedTask, OperationState, Task
from mux.model.operations import IndexConflicts, OpenMerge, Rewrite, Sync
from mux.model.syncs import Synced
from mux.ops.journal import Handler
from mux.ops.task_locks import locked_task, reread
from mux.pulls import rounds
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import (
    baseline,
    bases,
    conflicts,
    folders,
    forks,
    in_place,
    operation_refs,
    scopes,
    setup_steps,
    snapshot,
    submodules,
    trash,
)
from mux.worktrees.selection import Reason
from mux.worktrees.snapshot import Snapshot

Rewriting = TypeVar("Rewriting", bound=Rewrite)


def sync(
    ws: Workspace, actor: Actor, task_id: int, env: Mapping[str, str], base: str | None = None
) -> Synced:
    """Merge in `base` (default: the task's), and what others have pushed to its pull request.

    A subtask merges in its parent's current work. `env` is the user's environment, for the merge
    commit that a branch with commits of its own needs.
    """
    git, attributes = ws.git, ws.location.checkout
    with locked_task(ws, task_id) as task:
        require_ready(ws, task, "sync")
        taken = snapshot.of_worktree(ws, task)
        if task.parent:
            base, tip = task.target, snapshot.of_parent(ws, task).shareable
        else:
            base = base or bases.latest(ws, task.base or "", taken.fork, task_id)
            tip = bases.tip_of(ws, base)
        pull = ws.board.pulls.find(task_id)
        theirs = rounds.pushed_by_others(ws, pull)
        left = unmerged.unresolved(folders.git_of(task))
        # A second merge would wipe out the unmerged entries, which are all that marks some files.
        if left.from_git or left.from_sync or (taken.fork == tip and not theirs):
            found = {*left.from_git, *left.from_sync, *conflicts.with_markers(ws, task, taken)}
            own, is_behind = bool(left.from_git), taken.fork != tip
            return Synced(base, False, sorted(found), needs_staging=own, is_behind=is_behind)
        own_name = f"task {task.id} ({task.branch})"
        names = own_name, base
        tree, paths = git.merge_trees(taken.fork, taken.commit, tip, attributes, names)
        sides = {path: [taken.fork, taken.tree, tip] for path in paths}
        if theirs:
            ours, names = tree, (own_name, "its pull request")
            tree, paths = git.merge_trees(theirs[0], ours, theirs[1], attributes, names)
            sides |= {path: [theirs[0], ours, theirs[1]] for path in paths}
        marked = markers.added(git, tip, tree, attributes)
        head, merge = _next_head(ws, task, taken, tip, tree, base, env)
        unmarked = [path for path in sides if path not in marked]
        # Files with markers need no unmerged entries, except in an open merge, so git can abort it.
        in_index = IndexConflicts(sides if merge else {p: sides[p] for p in unmarked}, unmarked)
        operation = Sync(
            new=tree,
            head=head,
            text=f"took in {base} at {tip[:10]}",
            tip=tip,
            own=theirs and theirs[1],
            open_merge=merge,
            index_conflicts=in_index,
        )
        if theirs:
            ws.board.tasks.update(task_id, included=scopes.with_published(ws, task, *theirs))
        with ExitStack() as held:
            is_held = False
            with suppress(Busy):  # The lock keeps a new review from starting in between.
                held.enter_context(ws.lock(Lock.REVIEW, task_id, timeout=0))
                is_held = True
            rewrite(ws, actor, task, taken, operation)
            seen_work.carry(ws, task, taken, with_review=is_held)
        setup_steps.refresh(ws, task, env)
        unmerged.disregard_writes(folders.git_of(task))
        return Synced(base, True, sorted({*sides, *marked}), with_pull=bool(theirs))


def rewrite(
    ws: Workspace, actor: Actor, task: LockedTask, taken: Snapshot, operation: Rewriting
) -> Rewriting:
    """Save a worktree, which is as in `taken`, then journal and apply the operation."""
    tree = operation.new
    git, changed = folders.git_of(task), ws.git.changed(taken.tree, tree)
    with git.temp_index() as spare:
        spare.line("read-tree", "--reset", "-i", taken.tree)
        in_the_way = checkout.in_the_way(spare, taken.tree, changed)
    by_products = baseline.untouched(git, [*in_the_way, *changed])
    if blocked := [path for path in in_the_way if path not in by_products]:
        raise MuxError(
            f"files left out of the work of task {task.id} are in the way: {listing(blocked)}",
            f"In {task.worktree}, move them away or take their edits back. Then try again.",
        )
    submodules.require_movable(git, taken.tree, tree, taken.fork)
    if task.in_place and not operation.serves:
        operation.staged = in_place.staging_to_keep(ws, task, taken.tree, operation)
    if by_products:
        setup_steps.mark_pending(git)
        baseline.reset(git, taken.tree, by_products)
    baseline.note_staged(git, [row.path for row in taken.left_out if row.reason == Reason.STAGED])
    operation.heads = commits.read(ws.git, taken.commit).parents
    operation.old, operation.fork = taken.tree, taken.fork
    operation.tip = operation.tip or taken.fork
    operation = ws.board.operations.begin(task, actor, operation)
    trash.save(ws, task, operation.id, taken)
    operation_refs.keep_hidden(ws.git, operation.id, "new", ws.git.wrap(tree))
    RewriteHandler(ws, actor, operation).apply(task)
    return operation


class RewriteHandler(Handler[Rewriting]):
    def apply(self, task: LockedTask) -> None:
        """Update the files, then the branch and index, then the card. Each step can be repeated."""
        ws, board, actor, operation = self.ws, self.ws.board, self.actor, self.operation
        task = reread(ws, task)
        git, old, new = folders.git_of(task), operation.old, operation.new
        with ws.lock(Lock.SNAPSHOT, task.id):
            if not operation.written:
                _write_files(ws, task, operation)
            if not operation.serves:
                _move_head(git, operation)
            sparse.show_work(git, new)
            submodules.follow(ws, git, old, new)
            ws.git.set_ref(snapshot.fork_ref_of(task.id), operation.tip)
            with board.transaction():
                board.operations.update(operation.id, state=OperationState.DONE)
                if own := operation.own:
                    board.pulls.update(task.id, own=own)
                if undone := board.operations.find(operation.undoes):
                    board.operations.update(undone.id, state=OperationState.UNDONE)
                    undone.result = operation.text
                    board.operations.save(undone)
                kind = "rewound" if operation.action is Action.REWIND else "synced"
                columns = {"fork": operation.tip, "seen": None}
                board.tasks.change(
                    task.id, actor, "undone" if undone else kind, operation.text, **columns
                )
        snapshot.measure(ws, task.id)

    recover = apply


def _write_files(ws: Workspace, task: LockedTask, operation: Rewrite) -> None:
    """Write the new files. If git fails, put the old ones back and roll the operation back."""
    git, old, files = folders.git_of(task), operation.old, operation.new
    with git.temp_index() as spare:
        whole = sparse.without_patterns(spare)
        try:
            files = sparse.to_write(git, old, files, operation.head, _conflicts_of(operation).sides)
            spare.line("read-tree", "--reset", "-i", snapshot.take(ws, task).tree)
            checkout.follow(whole, old, files)
        except GitFailed:
            try:
                checkout.undo_follow(whole, old, files, ws.git.changed(old, files))
            finally:
                ws.board.operations.update(operation.id, state=OperationState.ROLLED_BACK)
            raise
    operation.written = True
    ws.board.operations.save(operation)


def _move_head(git: Git, operation: Rewrite) -> None:
    """Put the branch and the index where the operation wants them."""
    heads = forks.heads_of(git)
    if heads[:1] not in (operation.heads[:1], [operation.head]):
        return  # The agent has committed since the operation was interrupted.
    stays = operation.head == heads[0] and operation.tip == operation.fork
    is_plain = stays and not operation.index_conflicts
    if is_plain and (unmerged.is_left_by_sync(git) or unmerged.unresolved(git).from_sync):
        return  # A reset would wipe out what an earlier sync has left open.
    git.line("reset", "--quiet", "--no-refresh", operation.head, "--")
    if merge := operation.open_merge:
        unmerged.open_merge(git, merge.tree, operation.tip, merge.message)
    if operation.staged:
        git.fields("update-index", "-z", "--index-info", paths=operation.staged)
    left = _conflicts_of(operation)
    unmerged.mark_unmerged(git, left.sides, left.unmarked)


def _conflicts_of(operation: Rewrite) -> IndexConflicts:
    return operation.index_conflicts or IndexConflicts({}, [])


def require_at_rest(ws: Workspace, task: Task, verb: str, *, blocked: bool = False) -> None:
    """Raise unless the files can be rewritten. An agent `blocked` in this call may be busy."""
    if not task.worktree:
        raise MuxError(f"task {task.id} has no worktree to {verb}", f"It is in {task.state}.")
    if not (blocked or (card := ws.board.card(task.id)).is_at_rest):
        raise MuxError(
            f"the agent of task {task.id} is not at rest: it is {card.status}",
            f"`mux wait {task.id} --for idle` waits for it, and `mux stop {task.id}` stops it.",
        )
    if ws.board.landings.queued_for(task.id):
        raise MuxError(f"task {task.id} is in the merge queue", "Try again once it is out.")


def require_ready(ws: Workspace, task: Task, verb: str, *, blocked: bool = False) -> None:
    """As `require_at_rest`, and raise unless HEAD is on the task's branch and free to move."""
    require_at_rest(ws, task, verb, blocked=blocked)
    git = folders.git_of(task)
    if (other := git.branch()) not in (None, task.branch):
        raise MuxError(
            f"the worktree of task {task.id} is on another branch: `{other}`",
            f"Do it by hand there, or go back to `{task.branch}`.",
        )
    if what := checkout.command_on_branch(git, None, task.branch or ""):
        raise MuxError(f"a {what} is under way in {task.worktree}", "Finish or abort it first.")


def _next_head(
    ws: Workspace,
    task: Task,
    taken: Snapshot,
    tip: str,
    files: str,
    base: str,
    env: Mapping[str, str],
) -> tuple[str, OpenMerge | None]:
    """The branch's next head: the base's tip, or a merge with it if there are unlanded commits.

    If those conflict with the base, HEAD stays and the merge is left open: a commit would have to
    hold markers or drop one side. `files` is the tree that the worktree is about to get.
    """
    git, fork, worktree = ws.git, taken.fork, folders.git_of(task)
    heads = commits.read(git, taken.commit).parents
    if unmerged.is_left_by_sync(worktree):  # This merge takes its place.
        heads, fork = heads[:1], forks.before_open_merge(ws, task) or fork
    elif fork == tip:
        return heads[0], None
    ends = [tip] if task.adopted else [tip, taken.fork]  # The user's branch never loses a commit.
    if all(any(git.contains(end, head) for end in ends) for head in heads):
        return tip, None
    shared = fork if git.contains(heads[0], fork) else git.maybe("merge-base", heads[0], tip)
    tree, paths = git.merge_trees(shared or fork, heads[0], tip, ws.location.checkout)
    message = f"Merge branch '{base}' into {task.branch}"
    if paths:
        staged = checkout.with_paths_of(worktree, tree, files, paths)
        return heads[0], OpenMerge(staged, message, fork)
    return commits.make(git, tree, [*heads, tip], message, env, sign=False), None
