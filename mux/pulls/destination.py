"""Finds the remote and the branch for a task's pull request."""

from collections.abc import Mapping

from mux.errors import BadInput
from mux.git import github_repositories
from mux.git.github import GitHub
from mux.git.remotes import RemoteBranch
from mux.model import Pull, Task
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases


def target_of(ws: Workspace, task: Task) -> RemoteBranch:
    """The pull request's target: the task's base if it is remote, or else its upstream."""
    base = task.base or ""
    if target := bases.remote_branch(ws, bases.upstream_of(ws, base) or base):
        return target
    raise BadInput(
        f"`{one_line(base)}`, the base of task {task.id}, is on no remote",
        f"Push it first, as with `git push -u origin {one_line(base)}`.",
    )


def branch_of(pull: Pull) -> RemoteBranch:
    return RemoteBranch(pull.remote, pull.branch)


def github_client(ws: Workspace, env: Mapping[str, str], remote: str | None = None) -> GitHub:
    return GitHub(
        ws.root, env, github_repositories.of_remote(ws.git, remote, env) if remote else None
    )
