"""What an earlier task has landed from a worktree, and so is no work when that is adopted again.

A merge leaves the folder as it is, so its owner may keep the landed edits or tidy them away.
Neither is a change to the base.
"""

from mux.git.checkout import with_paths_of
from mux.git.entries import BIG_FILES, entries_of, raw
from mux.git.repository import Checkout, Repository
from mux.workspace import Workspace
from mux.worktrees import bases, selection


def fork_after(ws: Workspace, checkout: Checkout, head: str, base: str, fork: str) -> str:
    """`fork` with the landed work that the folder still has. After a sync it has that already."""
    git, merges = ws.git, reversed(ws.board.operations.merges_from(str(checkout.path)))
    for merge in merges:
        saved = merge.saved
        if not (saved and merge.stands) or git.missing([saved.snapshot, merge.after]):
            continue
        if not git.contains(bases.tip_of(ws, base), merge.after) or git.contains(fork, merge.after):
            break
        landed = saved.snapshot
        committed = git.maybe("merge-base", head, landed) or fork
        now = selection.of_folder(checkout.git, selection.Scope(fork)).tree
        gone = _tidied_away(git, committed, landed, now, later=[head, "--not", committed, fork])
        tree = with_paths_of(git, landed, committed, gone) if gone else git.tree_of(landed)
        if tree != git.tree_of(committed):
            return git.wrap(tree, committed)
        return fork if git.contains(fork, committed) else committed
    return fork


def _tidied_away(
    git: Repository, committed: str, landed: str, now: str, later: list[str]
) -> list[str]:
    """The paths that are now more like their committed version than like the one that landed.

    If one of the `later` commits has the landed version, what followed it was meant as a change.
    """
    confirmed = {(each.path, each.blob) for each in raw(git, "log", "--format=", *later)}
    from_landed, from_committed = _distances(git, landed, now), _distances(git, committed, now)
    added_or_deleted = {path for path, how in git.changed(landed, now).items() if how in "AD"}
    return [
        path
        for path, edit in entries_of(git, "diff-tree", "-r", committed, landed).items()
        if (path, edit.blob) not in confirmed
        and (
            path in added_or_deleted
            if edit.status in "AD"
            else from_committed.get(path, 0) < from_landed.get(path, 0)
        )
    ]


def _distances(git: Repository, old: str, new: str) -> dict[str, int]:
    """For each path that differs, its changed lines and one more, so that a binary file counts."""
    rows = git.fields(*BIG_FILES, "diff-tree", "-r", "-z", "--no-renames", "--numstat", old, new)
    split = (row.split("\t", 2) for row in rows)
    return {path: 1 + sum(int(n) for n in lines if n.isdigit()) for *lines, path in split}
