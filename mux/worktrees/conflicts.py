"""Refuses work that conflicts with its target, or has conflicts that nobody has resolved."""

from mux.errors import Conflict
from mux.git import markers, unmerged
from mux.model import Task
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import folders
from mux.worktrees.snapshot import Snapshot

FOR_MARKERS = "Where a file has markers, edit it until none is left."
_UNMARKED = (
    "A file with no markers is binary, or was deleted or moved by one side: write what it should"
    " be, delete it, or keep it as it is with"
)
FOR_UNMARKED = f"{_UNMARKED} `git add FILE` or `touch FILE`."
FOR_UNMARKED_IN_SANDBOX = (
    f"{_UNMARKED} `touch FILE`. `git checkout-index -f --stage=2 FILE` gives your version, and"
    " `--stage=3` the other."
)
FOR_UNMERGED = (
    "Where a git command left a file unmerged, make it what it should be and run `git add FILE`"
    " or `git rm FILE`; or abort that command."
)


def require_resolved(ws: Workspace, task: Task, taken: Snapshot) -> None:
    """Raise `Conflict` for unmerged entries and for conflict markers, with the fix for each."""
    left = unmerged.unresolved(folders.git_of(task))
    marked = [path for path in with_markers(ws, task, taken) if path not in left.from_git]
    kinds = [
        ("conflict markers in", marked, FOR_MARKERS),
        ("unmerged files:", left.from_git, FOR_UNMERGED),
        ("conflicts that nobody has resolved in", left.from_sync, FOR_UNMARKED),
    ]
    if found := [kind for kind in kinds if kind[1]]:
        what = "; and ".join(f"{name} {listing(paths)}" for name, paths, _ in found)
        fixes = " ".join(fix for _, _, fix in found)
        files = [path for _, paths, _ in found for path in paths]
        raise Conflict(
            f"task {task.id} has {what}",
            f"Nothing was changed. `mux sync {task.id}` has its agent resolve it, or do so in"
            f" {task.worktree}. {fixes}",
            output="\n".join(files) if len(files) > 10 else "",
        )


def with_markers(ws: Workspace, task: Task, taken: Snapshot) -> list[str]:
    """The files where the work adds conflict markers, of either checkout's marker size."""
    git = folders.git_of(task)
    if not (git.folder.is_dir() and git.git_dir.is_dir()):
        return markers.added(ws.git, taken.fork, taken.tree, ws.location.checkout)
    plain = markers.added(ws.git, taken.fork, taken.tree, ws.location.checkout, git.work_tree)
    changed = list(ws.git.changed(taken.fork, taken.tree))
    return sorted({*plain, *markers.added_behind_filters(git, taken.fork, changed)})


def merged_tree(ws: Workspace, task_id: int, branch: str, fork: str, tip: str, work: str) -> str:
    tree, files = ws.git.merge_trees(fork, tip, work, ws.location.checkout)
    if files:
        raise conflict(task_id, f"conflicts with `{branch}`", files)
    if marked := markers.added(ws.git, tip, tree, ws.location.checkout):
        raise conflict(task_id, "has conflict markers", marked)
    return tree


def conflict(task_id: int, what: str, files: list[str]) -> Conflict:
    return Conflict(
        f"task {task_id} {what} in {listing(files)}",
        f"Nothing was changed. `mux sync {task_id}` has its agent resolve it.",
        output="\n".join(files) if len(files) > 10 else "",
    )
