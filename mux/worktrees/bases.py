"""The branch that a task starts from, and the local branch that it lands on."""

from contextlib import suppress

from mux.config.schema import Config
from mux.errors import BadInput, RemoteFailed, RemoteUnreachable
from mux.git import remotes
from mux.git.locate import ask_git
from mux.git.remotes import RemoteBranch
from mux.git.runner import Git
from mux.locks import Lock
from mux.model import STARTED, Card, Pull, PullState, Task, TryOrder
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import strangers


def default_base(ws: Workspace, configured: str | None) -> str:
    """The configured base, else the base of the task we are in, else the current branch."""
    if base := configured or ((task := ws.task_here()) and task.base):
        return base
    head = ask_git(ws.location.here, "symbolic-ref", "-q", "HEAD").stdout.rstrip("\n")
    trial = ws.board.orders.get(TryOrder)
    if not head and trial and ws.location.here.is_relative_to(trial.folder):
        head = trial.branch or ""
    if not head:
        raise BadInput(
            "no branch is checked out, so there is none to start from",
            "Name one with `--base BRANCH`, or set `base` in the configuration.",
        )
    return head.removeprefix("refs/heads/")


def for_new_card(ws: Workspace, config: Config, named: str | None, *, create: bool = True) -> str:
    """The base for a new card. With `land = "pr"`, a local branch resolves to its upstream.

    A branch that only a remote has gets a local one, as with `git switch`, if it may `create` it.
    """
    base = named or default_base(ws, config.base)
    if (named or config.base) and (remote := _only_on_a_remote(ws, base)):
        if config.land == "pr" or not create:
            return remote
        with ws.lock(Lock.REPOSITORY):
            if not ws.git.tip(base):
                ws.git.line("branch", "--quiet", "--track", "--", base, f"refs/remotes/{remote}")
                ws.board.events.warn(None, f"made the local branch `{base}` from `{remote}`")
    return (config.land == "pr" and upstream_of(ws, base)) or base


def _only_on_a_remote(ws: Workspace, branch: str) -> str | None:
    """For a name that is no branch here, `origin/NAME`, or that of the one remote which has it."""
    if ws.target_remote or tips_of(ws, branch):
        return None
    names = [f"{remote}/{branch}" for remote in ws.git.line("remote").splitlines()]
    refs = ws.git.refs("refs/remotes")
    found = [name for name in names if f"refs/remotes/{name}" in refs and branch != "HEAD"]
    return (
        f"origin/{branch}" if f"origin/{branch}" in found else found[0] if len(found) == 1 else None
    )


def shared_branch(ws: Workspace, base: str) -> RemoteBranch | None:
    """On a shared board, the remote branch that `base` means. It is never a local one."""
    if not (remote := ws.target_remote):
        return None
    return ("/" in base and remotes.split(ws.git, base)) or RemoteBranch(remote, base)


def remote_branch(ws: Workspace, base: str) -> RemoteBranch | None:
    if shared := shared_branch(ws, base):
        return shared
    return remotes.split(ws.git, base) if "/" in base and not ws.git.tip(base) else None


def upstream_of(ws: Workspace, branch: str) -> str | None:
    """A local branch's remote upstream, or else the branch of that name on `origin`."""
    local, on_origin = f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"
    listed = ws.git.line("for-each-ref", "--format=%(refname) %(upstream)", local, on_origin)
    upstreams = dict(line.split(" ") for line in listed.split("\n") if line)
    if local not in upstreams:
        return None
    ref = upstreams[local] if upstreams[local].startswith("refs/remotes/") else on_origin
    existing = upstreams if ref == on_origin else ws.git.refs(ref)
    return ref.removeprefix("refs/remotes/") if ref in existing else None


def remote_namesake(ws: Workspace, branch: str) -> str | None:
    """The upstream, only if it has the same branch name: not `origin/main` for a topic branch."""
    upstream = upstream_of(ws, branch)
    return upstream if upstream and upstream.endswith(f"/{branch}") else None


def tip_of(ws: Workspace, base: str) -> str:
    """The commit of a local or remote-tracking branch, to start from or to land on."""
    if ws.has_board:
        strangers.require_trusted(ws.board.tasks.on_branch(base))
    if tips := tips_of(ws, base):
        return tips[0]
    if not (shared := shared_branch(ws, base)):
        ws.location.require_commit()
        raise BadInput(f"there is no branch `{one_line(base)}`", "`git branch --all` lists them.")
    with suppress(RemoteFailed):  # It is not there, or cannot be seen: the error says both.
        remotes.fetch(Git(ws.location.common, ws.location.checkout), shared, ws.env)
    if tips := tips_of(ws, base):
        return tips[0]
    raise BadInput(
        f"found no branch `{one_line(shared.branch)}` on the remote `{shared.remote}`",
        "Machines share only what is there. Push it, or name another `--base`.",
    )


def refs_of(ws: Workspace, base: str) -> tuple[str, str, str]:
    """The refs that `base` may mean: local, remote-tracking, and that one's local counterpart."""
    if shared := shared_branch(ws, base):
        return (shared.tracking_ref,) * 3
    twin = base.partition("/")[2] or base
    return f"refs/heads/{base}", f"refs/remotes/{base}", f"refs/heads/{twin}"


def tips_of(ws: Workspace, base: str) -> list[str]:
    """The base's tip; for `origin/main`, also the tip of the local `main`."""
    local, remote, twin = refs_of(ws, base)
    refs = ws.git.refs(local, remote, twin)
    names = [local] if local in refs else [remote] if remote in refs else []
    if names == [remote] and not ws.board.tasks.on_branch(twin.removeprefix("refs/heads/")):
        names.append(twin)
    return [refs[name] for name in names if name in refs]


def local_branch(ws: Workspace, base: str) -> str | None:
    """The base itself; for `origin/main`, the local `main`, unless that is a task's own."""
    if shared := shared_branch(ws, base):
        return shared.branch if shared.remote == ws.target_remote and tips_of(ws, base) else None
    local, remote, twin = refs_of(ws, base)
    refs, name = ws.git.refs(local, remote, twin), twin.removeprefix("refs/heads/")
    if local in refs:
        return base
    return name if remote in refs and twin in refs and not ws.board.tasks.on_branch(name) else None


def latest(ws: Workspace, base: str, fork: str | None, task_id: int) -> str:
    """Which of `origin/main` and `main` that task should keep up with.

    It is the one that is ahead. Where both are, it is the one that the `fork` is on.
    """
    git, local = ws.git, local_branch(ws, base)
    if local in (None, base) or ws.remote or ws.board.pulls.find(task_id):
        return base
    theirs, ours = tips_of(ws, base)
    if git.contains(theirs, ours):
        return base
    stays_remote = fork and git.contains(theirs, fork) and not git.contains(ours, theirs)
    return base if stays_remote else local or base


def open_pulls_below(ws: Workspace, card: Card) -> list[Pull]:
    """The open pull requests that the card depends on, except those that another builds on."""
    covered: set[int] = set()
    unread = [*card.carrying]
    while unread:
        unread += (earlier := set(ws.board.card(unread.pop()).carrying) - covered)
        covered |= earlier
    return [ws.board.pulls.get(task_id) for task_id in card.carrying if task_id not in covered]


def after(ws: Workspace, base: str, earlier: list[Task]) -> str:
    """The base of a card that comes after pull requests: the open one, or where one was merged."""
    pulls = [(task, pull) for task in earlier if (pull := ws.board.pulls.find(task.id))]
    for task, pull in pulls:
        if task.state in STARTED and pull.state is PullState.OPEN:
            return f"{pull.remote}/{pull.branch}"
    merged = any(pull.state is PullState.MERGED for _, pull in pulls)
    return (merged and upstream_of(ws, base)) or base


def starting_point(ws: Workspace, base: str, earlier: list[Task]) -> str:
    """The base's tip, which must hold the merged work of the tasks that came earlier."""
    tip = tip_of(ws, base)
    for other in earlier:
        landed = other.merge_commit  # After a rebase of the base, git may have pruned it.
        is_fetched = bool(landed and ws.git.commit_at(landed))
        if not landed or (is_fetched and ws.git.contains(tip, landed)):
            continue
        if (pull := ws.board.pulls.find(other.id)) and pull.state is PullState.MERGED:
            if not is_fetched:
                raise BadInput(
                    f"the merged work of task {other.id} has not been fetched yet",
                    "Try again once `git fetch` works.",
                )
            if other.base == base or ws.board.pulls.at(other.base or ""):
                continue  # The base was rewritten, or took it in with the pull request below.
        if ws.remote and other.base == base and not is_fetched:
            raise RemoteUnreachable(
                f"the work of task {other.id} has not been fetched yet", "Try again."
            )
        target = local_branch(ws, base)
        if target is None or target != local_branch(ws, other.base or ""):
            raise BadInput(
                f"`{base}` lacks the work of task {other.id}, which went to `{other.base}`",
                f"Merge that branch into `{base}`, or change the base with `mux edit --base`.",
            )
        # The work is on the local branch: not pushed yet, or there under a new id after a rebase.
        tip = tip_of(ws, target)
    return tip
