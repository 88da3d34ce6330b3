"""The branch that a task starts from, and the local branch that it lands on."""

from mux.errors import BadInput
from mux.git.locate import ask_git
from mux.model import Task
from mux.text import one_line
from mux.workspace import Workspace


def default_base(ws: Workspace, configured: str | None) -> str:
    """The configured base, or the branch checked out. A task's worktree stands for its base."""
    if base := configured or ((task := ws.task_here()) and task.base):
        return base
    head = ask_git(ws.location.here, "symbolic-ref", "-q", "HEAD").stdout.rstrip("\n")
    if not head:
        raise BadInput(
            "no branch is checked out, so there is none to start from",
            "Name one with `--base BRANCH`, or set `base` in the configuration.",
        )
    return head.removeprefix("refs/heads/")


def tip_of(ws: Workspace, base: str) -> str:
    """The commit of a local or remote-tracking branch."""
    names = [f"refs/heads/{base}", f"refs/remotes/{base}"]
    refs = ws.git.refs(*names)
    for name in names:
        if name in refs:
            return refs[name]
    ws.location.require_commit()
    raise BadInput(f"there is no branch `{one_line(base)}`", "`git branch --all` lists them.")


def refs_of(base: str) -> tuple[str, str, str]:
    """What the name may stand for: a local branch, a remote one, and the local twin of that."""
    twin = base.partition("/")[2] or base
    return f"refs/heads/{base}", f"refs/remotes/{base}", f"refs/heads/{twin}"


def tips_of(ws: Workspace, base: str) -> list[str]:
    """Where the base stands; for `origin/main`, where the local `main` does too."""
    local, remote, twin = refs_of(base)
    refs = ws.git.refs(local, remote, twin)
    names = [local] if local in refs else [remote, twin] if remote in refs else []
    return [refs[name] for name in names if name in refs]


def local_branch(ws: Workspace, base: str) -> str | None:
    """The base itself; for `origin/main`, the local `main`."""
    if ws.git.tip(base):
        return base
    local = base.partition("/")[2]
    is_remote = f"refs/remotes/{base}" in ws.git.refs(f"refs/remotes/{base}")
    return local if is_remote and ws.git.tip(local) else None


def starting_point(ws: Workspace, base: str, earlier: list[Task]) -> str:
    """The base's tip, which must hold the merged work of the tasks that came earlier."""
    tip = tip_of(ws, base)
    for other in earlier:
        landed = other.merge_commit  # After a rebase of the base, git may have pruned it.
        if not landed or (ws.git.commit_at(landed) and ws.git.contains(tip, landed)):
            continue
        target = local_branch(ws, base)
        if target is None or target != local_branch(ws, other.base or ""):
            raise BadInput(
                f"`{base}` lacks the work of task {other.id}, which went to `{other.base}`",
                f"Merge that branch into `{base}`, or change the base with `mux edit --base`.",
            )
        # The work is on the local branch: not pushed yet, or there under a new id after a rebase.
        tip = tip_of(ws, target)
    return tip
