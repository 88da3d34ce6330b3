"""Carries what the user and the reviewers have read of a task's work across a sync."""

from collections.abc import Sequence

from mux.git.patch import files_between, new_number
from mux.model import SUPERVISOR, Review, Task
from mux.model.diffs import FileChange, name_of
from mux.workspace import Workspace
from mux.worktrees import snapshot
from mux.worktrees.snapshot import Snapshot


def carry(ws: Workspace, task: Task, before: Snapshot, *, with_review: bool) -> None:
    """Keep the marks of each file whose own patch is the same, and the review if all are.

    `task` and `before` are as they were before the sync.
    """
    board, now = ws.board, ws.board.tasks.get(task.id)
    review = board.card(task.id).review if with_review else None
    marks = board.seen_files.of_task(task.id)
    if not (now.measured_from and now.snapshot and (task.seen or marks or review)):
        return
    old = files_between(ws.git, before.fork, before.commit)
    new = files_between(ws.git, now.measured_from, now.snapshot)
    digests = {_patch_of(file): file.digest for file in new}
    for file in old:
        if file.digest in marks and (digest := digests.get(_patch_of(file))):
            board.seen_files.mark(task.id, digest, seen=True)
    if seen := task.seen and on_new_fork(ws, task.seen, before.fork, now.measured_from):
        seen = now.snapshot if ws.git.tree_of(seen) == now.tree else seen
        ws.git.hold(snapshot.seen_ref_of(task.id), seen, now.measured_from)
        board.tasks.update(task.id, seen=seen)
    is_current = review and review.ended_at and review.is_of(task, before.tree, before.fork)
    if review and is_current and _are_same(old, new):
        _move(ws, review, now)


def on_new_fork(ws: Workspace, commit: str, fork: str, new_fork: str) -> str | None:
    """That snapshot as a sync would have left it. None if that changes its own patch."""
    git = ws.git
    if git.missing([commit]):
        return None
    tree, conflicts = git.merge_trees(fork, commit, new_fork, ws.location.checkout)
    if conflicts or not _are_same(
        *(files_between(git, *e) for e in ((fork, commit), (new_fork, tree)))
    ):
        return None
    own = [head for head in git.line("rev-parse", f"{commit}^@").split() if head != fork]
    return git.wrap(tree, *own, new_fork)


def _are_same(old: Sequence[FileChange], new: Sequence[FileChange]) -> bool:
    return {*map(_patch_of, old)} == {*map(_patch_of, new)}


def _patch_of(file: FileChange) -> tuple[object, ...]:
    """What the task does to a file, wherever in it that is."""
    lines = tuple((line.sign, line.text) for line in file.lines if line.sign in "+-")
    return file.old_path, file.path, file.modes, lines, file.binary and file.digest


def _move(ws: Workspace, review: Review, task: Task) -> None:
    """Make it a review of the task's present snapshot, with each finding still on its line."""
    shifted = files_between(ws.git, review.snapshot, task.snapshot or "", context=0)
    files = {name_of(file.old_path): file for file in shifted}
    with ws.board.transaction():
        work = {"tree": task.tree, "fork": task.measured_from, "snapshot": task.snapshot}
        ws.board.reviews.update(review.id, **work)
        for found in review.findings:
            if found.line and (file := files.get(found.path or "")):
                ws.board.reviews.findings.update(found.id, line=new_number(file, found.line) or 0)
        ws.board.events.add(
            task.id, SUPERVISOR, "review", "stays: the sync left its patch as it was"
        )
