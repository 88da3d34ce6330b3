"""Keeps what was merged from an adopted worktree apart from the work that follows there.

The folder outlives its task. Merged edits that stayed uncommitted could be stashed, cleaned away or
written over, and nothing would tell that from a wish to take them back. So a merge commits them,
and the next task's work is measured from that commit.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mux.errors import GitFailed
from mux.git import checkout, commits
from mux.git.runner import Git
from mux.model import State, Task
from mux.model.operations import Merge, Saved
from mux.workspace import Workspace
from mux.worktrees import bases, operation_refs, selection
from mux.worktrees.forks import heads_of, with_change


def commit_merged(ws: Workspace, merge: Merge, task: Task, env: Mapping[str, str]) -> bool:
    """Commit on the folder's branch what landed uncommitted. No file changes, and no hook runs.

    False if there is nothing to commit, or git is in the way. The next task's diff then has these
    edits again, which takes nothing from the base.
    """
    assert merge.saved
    saved, git = merge.saved, _git_of(merge.saved)
    with suppress(GitFailed, commits.CommitRefused):
        heads = commits.read(ws.git, saved.snapshot).parents
        if not (_is_on_its_branch(git, saved) and heads == heads_of(git)):
            return False
        left_out = {each.path for each in task.left_out}
        changed = [*ws.git.changed(heads[0], saved.snapshot)]
        paths = [path for path in changed if not selection.is_in(path, left_out)]
        if not (paths or heads[1:]):
            return False
        tree = checkout.with_paths_of(ws.git, heads[0], saved.snapshot, paths)
        message = f"Commit the work that was merged into {merge.target}"
        commit = commits.make(ws.git, tree, heads, message, env, sign=False)
        merge.saved = replace(saved, committed=commit)
        ws.board.operations.save(merge)
        unmerged = git.fields("diff-files", "-z", "--name-only", "--diff-filter=U")
        checkout.stage_from(git, commit, [*paths, *unmerged])
        git.line("update-ref", "-m", f"commit: {message}", "HEAD", commit, heads[0])
        if heads[1:]:
            git.line("merge", "--quit")
        return True
    return False


def uncommit(ws: Workspace, saved: Saved) -> None:
    """Take back `commit_merged`, unless its commit was pushed or has concluded a merge."""
    commit = saved.committed
    if not (commit and saved.tip and ws.git.tip(saved.branch) == commit):
        return
    if commits.read(ws.git, commit).parents == [saved.tip] and not ws.git.is_pushed(commit):
        ws.git.set_ref(f"refs/heads/{saved.branch}", saved.tip, old=commit, why="mux undo")
        staged = f"{operation_refs.prefix_of(saved.operation)}/index@{{1}}"
        with suppress(GitFailed):  # If its reflog has expired, all of the work stays staged.
            checkout.stage_from(_git_of(saved), staged, [*ws.git.changed(saved.tip, commit)])


def fork_after(ws: Workspace, base: str, branch: str | None, head: str, fork: str) -> str:
    """The last commit of that branch, or of `head`'s history, that was merged; or else `fork`.

    The branch may have left it, as by an amend. `forks` then decides by the files.
    """
    for saved in reversed(_merged_since(ws, base, fork)):
        if not (last := saved.committed or saved.tip) or ws.git.missing([last]):
            continue
        shared = last if saved.branch == branch else ws.git.maybe("merge-base", head, last)
        if shared and not ws.git.contains(fork, shared):
            return _without_discarded(ws, fork, shared)
    return fork


def _without_discarded(ws: Workspace, fork: str, merged: str) -> str:
    """`merged`, without the rounds in it that were undone and discarded, and have not landed since.

    The branch still has them and no task does, so they are unmerged work again.
    """
    tasks, merges = ws.board.tasks, ws.board.operations.merges_in_place()
    for undone in (merge for merge in reversed(merges) if not merge.stands):
        task, span = tasks.get(undone.task_id), [undone.after, undone.before]
        if task.state is not State.DISCARDED or task.merge_commit or ws.git.missing(span):
            continue
        if not _has_round(ws, merged, undone) or _has_round(ws, fork, undone):
            continue
        later = (merge for merge in merges if merge.stands and merge.id > undone.id)
        if not any(_has_included(ws, merge, undone, task.state_at) for merge in later):
            merged = with_change(ws, merged, *span)
    return merged


def _has_included(ws: Workspace, merge: Merge, undone: Merge, discarded_at: float) -> bool:
    """Whether the undone round was part of the work that this later merge landed."""
    saved = merge.saved
    if not (saved and saved.tip and _has_round(ws, saved.tip, undone)):
        return False
    began = ws.board.tasks.get(merge.task_id).created_at
    return began > discarded_at or not _has_round(ws, saved.fork, undone)


def built_on(ws: Workspace, merge: Merge) -> list[Task]:
    """The other tasks that were adopted on top of what this merge landed from an adopted folder."""
    adopted = (task for task in ws.board.tasks.with_worktree() if task.in_place)
    others = (task for task in adopted if task.id != merge.task_id)
    return [task for task in others if task.fork and _has_round(ws, task.fork, merge)]


def _has_round(ws: Workspace, commit: str, merge: Merge) -> bool:
    saved = merge.saved
    last = saved and (saved.committed or saved.tip)
    if not (saved and last) or ws.git.missing([commit, last, saved.fork]):
        return False
    return ws.git.contains(commit, last) and not ws.git.contains(saved.fork, last)


def _merged_since(ws: Workspace, base: str, fork: str) -> list[Saved]:
    """The adopted worktrees whose merges the base has and the fork lacks, oldest first."""
    merges = [merge for merge in ws.board.operations.merges_in_place() if merge.stands]
    if not (merges and (tips := bases.tips_of(ws, base))):
        return []
    since = set(ws.git.line("rev-list", *tips, "--not", fork).split())
    return [merge.saved for merge in merges if merge.saved and merge.after in since]


def _git_of(saved: Saved) -> Git:
    return Git(Path(saved.git_dir), Path(saved.worktree))


def _is_on_its_branch(git: Git, saved: Saved) -> bool:
    if not git.folder.is_dir() or checkout.command_in_progress(git) not in (None, "merge"):
        return False
    return git.branch() == saved.branch
