"""Works out what the next push (a round) adds to a pull request. Nothing is pushed here.

Only the task's own change is published, as one commit on top of what is there. The user's unpushed
commits stay private, and so do the agent's, with whatever it added and removed again.
"""

from dataclasses import dataclass

from mux.errors import Conflict
from mux.model import Pull, PullState, Task
from mux.util.text import count, listing, one_line
from mux.workspace import Workspace
from mux.worktrees import bases, folders
from mux.worktrees.conflicts import merged_tree


@dataclass(frozen=True)
class Round:
    """One push. `own` is the task's work applied to `anchor`, a commit of the remote base.

    `tree` is committed on top of `onto`. It is `own` plus whatever others have pushed there.
    """

    anchor: str
    own: str
    onto: str
    tree: str


def plan(
    ws: Workspace, task_id: int, target: str, fork: str, work: str, pull: Pull | None
) -> Round:
    git, tip = ws.git, bases.tip_of(ws, target)
    if not (pull and pull.head):
        own = merged_tree(ws, task_id, target, fork, tip, work)
        return Round(tip, own, tip, own)
    anchor = fork if git.contains(tip, fork) else tip
    if (shared := git.maybe("merge-base", pull.head, tip)) and git.contains(shared, anchor):
        anchor = shared  # The branch has more of the base than the worktree has.
    own = merged_tree(ws, task_id, target, fork, anchor, work)
    tree, conflicts = git.merge_trees(last_own(ws, pull), pull.head, own, ws.location.checkout)
    if conflicts:
        raise Conflict(
            f"task {task_id} conflicts with what others pushed to its pull request,"
            f" in {listing(conflicts)}",
            f"Nothing was pushed. `mux sync {task_id}` has its agent resolve it.",
        )
    return Round(anchor, own, pull.head, tree)


def dry_run(ws: Workspace, task: Task, target: str, fork: str, work: str) -> str:
    """Dry run: list the files that a push would publish, as of the last fetch."""
    ws.require_here(task)  # Only its index says which files are untracked.
    tip = bases.tip_of(ws, target)
    merged_tree(ws, task.id, target, fork, tip, work)
    pull = ws.board.pulls.find(task.id)
    pull = pull if pull and pull.state is PullState.OPEN else None
    files = files_of(ws, task, plan(ws, task.id, target, fork, work, pull))
    where = f"to {pull.url}" if pull else f"and open a draft pull request against {target}"
    lines = (f"  {how:<9}  {one_line(path, 1000)}" for path, how in files.items())
    return "\n".join([f"would push {count(len(files), 'file')} {where}", *lines])


def last_own(ws: Workspace, pull: Pull) -> str:
    """The branch without others' pushes; or its head, if git pruned that after a discard."""
    assert pull.head
    return (pull.own and ws.git.commit_at(pull.own)) or pull.head


def pushed_by_others(ws: Workspace, pull: Pull | None) -> tuple[str, str] | None:
    """The old and new commit of what others have pushed and the worktree lacks, or None."""
    if not (pull and pull.head and pull.state is PullState.OPEN):
        return None
    own = last_own(ws, pull)
    return (own, pull.head) if ws.git.tree_of(own) != ws.git.tree_of(pull.head) else None


def files_of(ws: Workspace, task: Task, round_: Round) -> dict[str, str]:
    """Map each file that the round changes to how. Changes from the base are left out."""
    git = ws.git
    ours = git.changed(round_.anchor, round_.own)
    first = git.maybe("merge-base", round_.anchor, round_.onto) or round_.onto
    touched = ours.keys() | git.changed(first, round_.onto).keys()
    tracked = set(folders.git_of(task).fields("ls-files", "-z"))
    words = {"A": "new", "D": "deleted"}
    return {
        path: "untracked" if how == "A" and path not in tracked else words.get(how, "changed")
        for path, how in git.changed(round_.onto, round_.tree).items()
        if path in touched
    }
