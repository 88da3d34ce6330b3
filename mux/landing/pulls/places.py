"""Where a task's pull request goes, and what mux keeps in order to follow it."""

from collections.abc import Mapping
from pathlib import Path

from mux import github
from mux.errors import BadInput
from mux.git import remotes
from mux.git.remotes import RemoteBranch
from mux.github import GitHub
from mux.model import Pull, Task
from mux.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases


def target_of(ws: Workspace, task: Task) -> RemoteBranch:
    """The base if it is a remote branch, or else the one that it follows."""
    base = task.base or ""
    if target := bases.remote_branch(ws, bases.upstream_of(ws, base) or base):
        return target
    raise BadInput(
        f"`{one_line(base)}`, the base of task {task.id}, is on no remote",
        f"Push it first, as with `git push -u origin {one_line(base)}`.",
    )


def push_remote(ws: Workspace, target: RemoteBranch, env: Mapping[str, str]) -> str:
    """Those who work from a fork say so with git's own `remote.pushDefault`."""
    return ws.git.setting("remote.pushDefault", "path", env) or target.remote


def branch_of(pull: Pull) -> RemoteBranch:
    return RemoteBranch(pull.remote, pull.branch)


def hub(ws: Workspace, env: Mapping[str, str], remote: str | None = None) -> GitHub:
    return GitHub(ws.root, env, remote and github.repository_at(remotes.url_of(ws.git, remote)))


def env_file(ws: Workspace, task_id: int) -> Path:
    """The environment of the user's last command about the pull request, for watching it."""
    return ws.task_dir(task_id) / "pull-env.json"
