"""Worktrees that were adopted where they are. mux never moves or removes one."""

from dataclasses import replace
from pathlib import Path

from mux.errors import GitFailed, MuxError
from mux.git.entries import entries_of
from mux.model import Run, Task
from mux.model.operations import Rewrite, Saved, Start
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import folders, naming, reconcile, snapshot


def for_undo(ws: Workspace, task: Task, saved: Saved) -> Saved:
    """`saved`, if its folder is as the task left it. Otherwise the same work in a folder of mux's.

    The owner may have gone on there, or reset or removed it. An undo must neither take their new
    work for the task's, nor give the task back without its own.
    """
    if not saved.in_place or _is_as_left(ws, task, saved):
        return saved
    folder = naming.free_names(ws, task)[1]
    record = ws.location.git_dir_of(folder.name)
    saved = replace(saved, in_place=False, moved_from=saved.worktree)
    return replace(saved, worktree=str(folder), git_dir=str(record))


def folder_left(ws: Workspace, task: Task, run: Run) -> Path | None:
    """The adopted folder that this run worked in, if the task has since got another."""
    for operation in reversed(() if task.in_place else ws.board.operations.of_task(task.id)):
        if isinstance(operation, Start) and operation.run == run.id:
            break
        if (saved := operation.saved) and (saved.in_place or saved.moved_from):
            return Path(saved.moved_from or saved.worktree)
    return None


def _is_as_left(ws: Workspace, task: Task, saved: Saved) -> bool:
    is_there = Path(saved.worktree).is_dir() and Path(saved.git_dir).is_dir()
    if not (is_there and reconcile.is_as_recorded(ws, saved.worktree, saved.git_dir, saved.branch)):
        return False
    has_moved = ws.git.tip(saved.branch) not in (saved.tip, saved.committed or saved.tip)
    if has_moved or ws.board.tasks.at_worktree(saved.worktree):
        return False
    task = replace(task, worktree=saved.worktree, git_dir=saved.git_dir, branch=saved.branch)
    try:
        now = snapshot.take(ws, replace(task, fork=saved.fork))
        return now.tree == ws.git.tree_of(saved.snapshot)
    except GitFailed:
        return False


def staging_to_keep(ws: Workspace, task: Task, work: str, rewrite: Rewrite) -> list[str]:
    """What its owner has staged in files that a sync or a rewind leaves alone.

    The rest is unstaged, so a version that only the index has is refused. An open merge keeps
    nothing staged, since `git merge --abort` would then reset those files.
    """
    git = folders.git_of(task)
    staged = entries_of(
        git, "diff-index", "--cached", "--ita-invisible-in-index", "--diff-filter=u", "HEAD"
    )
    head = git.line("rev-parse", "HEAD")
    touched = {*ws.git.changed(work, rewrite.new), *ws.git.changed(head, rewrite.head)}
    touched |= {*(rewrite.index_conflicts.sides if rewrite.index_conflicts else ())}
    dropped = staged.keys() if rewrite.open_merge else staged.keys() & touched
    differing = entries_of(git, "diff-index", "--cached", "--diff-filter=u", work)
    if lost := [path for path in sorted(dropped & differing.keys()) if staged[path].status != "D"]:
        raise MuxError(
            f"a staged version of {listing(lost)} differs from the file, and would be lost",
            f"In {task.worktree}, commit it or `git add` the file. Then try again.",
        )
    return [f"{e.mode} {e.blob}\t{path}" for path, e in staged.items() if path not in dropped]
