"""Finds changes that one might expect a task's merge to land, and that are not in its work."""

from mux.errors import MuxError
from mux.git import commits
from mux.model import Task
from mux.model.merge_options import Options
from mux.util.text import count, listing
from mux.workspace import Workspace
from mux.worktrees import bases, forks
from mux.worktrees.snapshot import Snapshot


def check(ws: Workspace, task: Task, branch: str, taken: Snapshot, options: Options) -> list[str]:
    """Return a note for each omitted change. Raise if the task would close as if empty."""
    if not options.lands:
        return []
    notes = []
    if stash := _in_stash(ws, task, taken):
        if options.unattended and not taken.has_work:
            raise MuxError(
                f"all its changes are in {stash}",
                f"`git stash apply {stash}` in {task.worktree} brings them back.",
            )
        notes.append(f"its changes in {stash} are left out")
    if options.into and (commit := _on_other_branch(ws, task, branch)):
        landed = f"landed on {task.base} as {commit[:10]}"
        if not taken.has_work:
            raise MuxError(
                f"task {task.id} has no work since it {landed}, which {branch} lacks",
                f"Cherry-pick that onto {branch}, or `mux undo` it and merge it there instead.",
            )
        notes.append(f"its earlier work is left out: it {landed}")
    return notes + _of_upstream(ws, task, branch, taken)


def _in_stash(ws: Workspace, task: Task, taken: Snapshot) -> str | None:
    """The name of a stash that was made on the task's branch, and whose changes the work lacks.

    All worktrees share one list of stashes.
    """
    subjects = (f"WIP on {task.branch}: ", f"On {task.branch}: ")
    for number, entry in enumerate(forks.reflog(ws, "refs/stash")):
        is_own = entry.subject.startswith(subjects) and entry.at >= int(task.created_at)
        if is_own and not _is_applied(ws, entry.commit, taken):
            return f"stash@{{{number}}}"
    return None


def _is_applied(ws: Workspace, stash: str, taken: Snapshot) -> bool:
    """Whether the work has all that the stash changes. A third parent has its untracked files."""
    git = ws.git
    head, _, *untracked = commits.read(git, stash).parents
    pairs = [(head, stash), *((git.wrap(git.line("mktree", stdin="")), new) for new in untracked)]
    return all(
        git.merge_trees(old, taken.tree, new, ws.location.checkout) == (taken.tree, [])
        for old, new in pairs
    )


def _on_other_branch(ws: Workspace, task: Task, branch: str) -> str | None:
    """The task's last merge commit, if it went to another branch and `branch` lacks it."""
    commit = task.merge_commit
    if not commit or branch == task.base or ws.git.missing([commit]):
        return None
    return None if ws.git.contains(bases.tip_of(ws, branch), commit) else commit


def _of_upstream(ws: Workspace, task: Task, branch: str, taken: Snapshot) -> list[str]:
    """A note about commits that the task has from `branch`'s upstream and `branch` lacks.

    Raises if the task resolved their conflicts with `branch`: it would land only part of them.
    """
    if ws.remote or not (upstream := bases.remote_namesake(ws, branch)):
        return []
    git, tip = ws.git, bases.tip_of(ws, branch)
    shared = git.maybe("merge-base", taken.fork, f"refs/remotes/{upstream}")
    if not shared or not (number := int(git.line("rev-list", "--count", shared, f"^{tip}"))):
        return []
    text = f"builds on {count(number, 'commit')} of {upstream} that {branch} lacks"
    base = git.maybe("merge-base", shared, tip) or shared
    conflicts = git.merge_trees(base, tip, shared, ws.location.checkout)[1]
    if resolved := sorted(git.changed(taken.fork, taken.tree).keys() & conflicts):
        raise MuxError(
            f"task {task.id} {text}, and that conflict with it in {listing(resolved)}",
            f"Pull them into {branch} first, or take all with `git merge {task.branch}`.",
        )
    return [f"it {text}; `git pull` brings those"]
