"""Closes a task once its pull request is merged, and updates the tasks stacked on it."""

from mux.agents import environment
from mux.errors import GitFailed
from mux.git.github_records import PullRequest
from mux.model import (
    OPEN,
    SUPERVISOR,
    Flag,
    FlagKind,
    LockedTask,
    OperationState,
    Pull,
    PullState,
    State,
)
from mux.model.operations import PullMerge
from mux.ops import archive
from mux.ops.restore import RestorableHandler
from mux.ops.task_locks import reread
from mux.pulls import destination
from mux.runs.stop import stop_agent
from mux.workspace import Workspace
from mux.worktrees import bases, snapshot
from mux.worktrees.snapshot import Snapshot


def merged_into(ws: Workspace, task_id: int, seen: PullRequest) -> str:
    """The remote-tracking branch it was merged into. The base may have changed on GitHub."""
    remote = destination.target_of(ws, ws.board.tasks.get(task_id)).remote
    return f"{remote}/{seen.base_ref_name}"


def lacks_last_round(ws: Workspace, pull: Pull, seen: PullRequest) -> bool:
    """Whether the head that GitHub reports is older than mux's last push."""
    theirs, ours = seen.head_ref_oid, pull.head
    known = ours and ours != theirs and ws.git.commit_at(theirs) and ws.git.commit_at(ours)
    return bool(ours and known and ws.git.contains(ours, theirs))


def begin(ws: Workspace, task: LockedTask, pull: Pull, seen: PullRequest) -> None:
    """Record and perform the closing of a merged task."""
    operation = PullMerge(
        pull=str(pull.url),
        base=merged_into(ws, task.id, seen),
        commit=seen.merge_commit,
        whole=not lacks_last_round(ws, pull, seen),
        was=task.state,
        holder=task.claimed_by,
    )
    operation = ws.board.operations.begin(task, SUPERVISOR, operation)
    PullMergeHandler(ws, SUPERVISOR, operation).apply(task)


class PullMergeHandler(RestorableHandler[PullMerge]):
    def apply(self, task: LockedTask) -> None:
        """Remove the worktree, unless it has work that the pull request lacked."""
        ws, board, operation = self.ws, self.ws.board, self.operation
        task, pull = reread(ws, task), board.pulls.get(task.id)
        removes = bool(operation.saved)
        taken = None if removes else _if_all_landed(ws, pull, operation)
        if taken and stop_agent(ws, SUPERVISOR, task):
            taken = _if_all_landed(ws, pull, operation)  # It may have written while being stopped.
        if removes := removes or taken is not None:
            env = environment.load_if_there(environment.pull_env_file(ws, task.id))
            archive.archive_worktree(ws, operation, task, env, taken)

        text = f"{operation.pull} was merged into {operation.base}"
        columns = {"merge_commit": operation.commit, "base": operation.base}
        if not removes and operation.whole and pull.snapshot and task.measured_from == pull.fork:
            ws.git.set_ref(snapshot.fork_ref_of(task.id), pull.snapshot)
            columns |= {"fork": pull.snapshot, "seen": None}
        with board.transaction():
            board.pulls.update(pull.id, state=PullState.MERGED, trouble="")
            _retarget_stacked(ws, pull, operation.base)
            if removes:
                archive.close(ws, SUPERVISOR, operation, State.DONE, text, **columns)
            else:
                board.operations.update(operation.id, state=OperationState.EXPIRED)  # No undo.
                left = f"{text}, but the task has changed since: `mux pr {task.id}` opens another"
                board.tasks.add_flag(task.id, Flag(FlagKind.PULL_OUTDATED, left))
                board.tasks.change(task.id, SUPERVISOR, "merged", left, **columns)
        environment.pull_env_file(ws, task.id).unlink(missing_ok=True)
        if not removes:
            archive.final_snapshot(ws, board.tasks.get(task.id))

    recover = apply


def _if_all_landed(ws: Workspace, pull: Pull, operation: PullMerge) -> Snapshot | None:
    """The current snapshot, if it is what was pushed or adds nothing to the base; else None."""
    git = ws.git
    try:
        now = snapshot.measure(ws, pull.id)
    except GitFailed:
        return None  # What cannot be read may be new work.
    last = ws.board.landings.last_for(pull.id)
    if now is None or (now.has_lost_work and not (last and last.anyway)):
        return None
    pushed = operation.whole and pull.snapshot and git.commit_at(pull.snapshot)
    if pushed and git.tree_of(pushed) == now.tree:
        return now
    merged = operation.commit and git.commit_at(operation.commit)
    for commit in filter(None, (merged, *bases.tips_of(ws, operation.base)[:1])):
        tree, conflicts = git.merge_trees(now.fork, commit, now.commit, ws.location.checkout)
        if not conflicts and tree == git.tree_of(commit):
            return now
    return None


def _retarget_stacked(ws: Workspace, pull: Pull, base: str) -> None:
    for card in ws.board.cards(*OPEN):
        if card.task.base == str(destination.branch_of(pull)):
            text = f"task {pull.id} was merged, so its base is {base} now"
            ws.board.tasks.change(card.task.id, SUPERVISOR, "unstacked", text, base=base)
            # It must be pushed again with the base merged in, or it shows both tasks' changes.
            ws.board.pulls.update(card.task.id, unstacked=True, tree=None)
