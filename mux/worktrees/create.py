"""Plans and registers a new worktree, and gives it the work that it starts with."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mux.config.schema import Config
from mux.errors import BadInput, Conflict
from mux.git import sparse
from mux.git.runner import Git
from mux.model import Pull, Task
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import folders, naming, remote_bases, selection, user_edits


@dataclass(frozen=True)
class Plan:
    """The branch is at `start`, and the task's work is measured from `fork`."""

    branch: str
    path: Path
    start: str
    fork: str
    is_new: bool = True
    adopted: bool = False


def plan(ws: Workspace, config: Config, task: Task, tip: str) -> Plan:
    """Choose the branch, folder and start from the base's `tip`. Needs the repository lock."""
    branch, path = naming.free_names(ws, task, config.branch_prefix)
    if not (named := task.named_branch):
        return Plan(branch, path, tip, tip)
    naming.check_branch(ws, named, task.base or "")
    folders.require_unused(ws, named)
    local, remote = ws.git.tip(named), ws.git.refs(f"refs/remotes/*/{named}")
    start = local or remote.get(f"refs/remotes/origin/{named}") or next(iter(remote.values()), None)
    if not start:
        return Plan(named, path, tip, tip)
    if not (fork := ws.git.maybe("merge-base", tip, start)):
        raise BadInput(f"`{named}` shares no history with `{task.base}`", "Name another `--base`.")
    return Plan(named, path, start, fork, is_new=not local, adopted=True)


def register(ws: Workspace, planned: Plan) -> Git:
    """Register the worktree with git, with no files yet. Needs the repository lock."""
    git = folders.add(ws, planned.path, planned.start, planned.branch if planned.is_new else None)
    if not planned.is_new:
        git.line("symbolic-ref", "HEAD", f"refs/heads/{planned.branch}")
    return git


def copy_user_edits(ws: Workspace, git: Git, here: Path) -> None:
    """Copy the uncommitted changes of the checkout around `here`, which is only read."""
    around = [c for c in ws.git.checkouts(ws.location.checkout) if here.is_relative_to(c.path)]
    if not around:
        raise BadInput("`--with-changes` needs a checkout", "Run it where your edits are.")
    source = max(around, key=lambda checkout: len(checkout.path.parts)).git
    if source.fields("ls-files", "-z", "--unmerged"):
        raise BadInput(f"{source.work_tree} has unresolved conflicts", "Resolve them first.")
    head = source.line("rev-parse", "HEAD")
    edits = ws.git.wrap(selection.of_folder(source, selection.Scope(head)).tree, head)
    start = git.line("rev-parse", "HEAD")
    tree, conflicts = ws.git.merge_trees(head, start, edits, ws.location.checkout)
    if conflicts:
        raise BadInput(
            f"your edits conflict with what the task starts from, in {listing(conflicts)}",
            "Leave out `--base`, or bring your checkout up to it first.",
        )
    sparse.check_out_as_work(git, tree)
    user_edits.record(source, head, edits, git)


def merge_pulls(ws: Workspace, git: Git, pulls: list[Pull], env: Mapping[str, str]) -> None:
    """Merge in, as uncommitted work, the pull requests that a task needs besides its base."""
    joined = git.line("rev-parse", "HEAD")
    for pull in pulls:
        assert pull.head
        if ws.git.missing([pull.head]):  # Another machine has pushed it.
            remote_bases.refresh(ws, f"{pull.remote}/{pull.branch}", env)
        fork = ws.git.line("merge-base", joined, pull.head)
        tree, conflicts = ws.git.merge_trees(fork, joined, pull.head, ws.location.checkout)
        if conflicts:
            raise Conflict(
                f"the pull request of task {pull.id} conflicts with another that this task comes"
                f" after, in {listing(conflicts)}",
                "Merge one of them, and `mux sync` the other.",
            )
        joined = ws.git.wrap(tree, joined, pull.head)
    sparse.check_out_as_work(git, joined)
