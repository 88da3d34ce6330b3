"""Makes a card of a pull request. Its files are checked out, and none of them is run."""

import shutil
from collections.abc import Mapping
from dataclasses import replace

from mux.agents import environment
from mux.config.schema import Config
from mux.errors import BadInput
from mux.git import github_repositories, remotes
from mux.git.github import GitHub
from mux.git.github_records import Proposal
from mux.git.remotes import RemoteBranch
from mux.locks import Lock
from mux.model import Actor, PullState, Spec, Task
from mux.ops.task_locks import locked_task
from mux.tasks import cards, pull_owners
from mux.workspace import Workspace
from mux.worktrees import (
    baseline,
    bases,
    folders,
    naming,
    reconcile,
    remote_bases,
    scopes,
    snapshot,
)


def not_adopted(ws: Workspace, env: Mapping[str, str]) -> list[Proposal]:
    """The open pull requests that no task has. None without `gh`, or a remote on GitHub."""
    if not (shutil.which("gh", path=env.get("PATH")) and (found := _hub(ws, env))):
        return []
    taken = pull_owners.by_url(ws)
    return [each for each in found[1].open_proposals() if each.url not in taken]


def add(
    ws: Workspace, config: Config, actor: Actor, number: int, spec: Spec, env: Mapping[str, str]
) -> Task:
    """Add its card to the backlog, with a worktree. A stranger's is marked as untrusted."""
    env = environment.for_worktree(ws, env)
    if not (found := _hub(ws, env)):
        raise BadInput("this repository has no remote on GitHub", "`git remote -v` lists them.")
    remote, proposal = found[0], found[1].proposal(number)
    if other := pull_owners.by_url(ws).get(proposal.url):
        raise BadInput(f"{proposal.url} is task {other} already", f"`mux show {other}` shows it.")
    if proposal.state is not PullState.OPEN:
        raise BadInput(f"{proposal.url} is {proposal.state}", "Only an open one can be adopted.")
    target = RemoteBranch(remote, proposal.base_ref_name)
    remote_bases.fetch(ws, target, env)
    with ws.lock(Lock.FETCH):
        head = remotes.fetch_pull(remote_bases.remote_git(ws), remote, number, env)
    if not (fork := ws.git.maybe("merge-base", head, target.tracking_ref)):
        raise BadInput(f"{proposal.url} shares no history with `{target}`")
    has_local = ws.git.tip(target.branch) and bases.upstream_of(ws, target.branch) == str(target)
    base = spec.base or (target.branch if has_local else str(target))
    draft = cards.Draft(
        replace(spec, title=spec.title or proposal.safe_title, base=base), backlog=True
    )
    stranger = proposal.author if proposal.is_from_stranger else None

    (task,) = cards.add(ws, config, actor, [draft])
    with locked_task(ws, task.id):
        with ws.lock(Lock.REPOSITORY):
            branch, folder = naming.free_names(ws, task, config.branch_prefix)
            ws.git.set_ref(f"refs/heads/{branch}", head, old="")
        ws.git.set_ref(snapshot.fork_ref_of(task.id), fork)
        place = {
            "worktree": str(folder),
            "git_dir": str(ws.location.git_dir_of(folder.name)),
        }
        origin = {"pull_url": proposal.url, "stranger": stranger, "machine": ws.board.machine}
        # The card comes first: after a kill, the next start makes the worktree that it names.
        columns = {"branch": branch, "fork": fork, "adopted": True, **place, **origin}
        included = scopes.with_published(ws, task, fork, head)
        ws.board.tasks.change(task.id, actor, "adopted", proposal.url, included=included, **columns)
        _follow(ws, task, proposal, remote, head, env)
        reconcile.build(ws, task := ws.board.tasks.get(task.id))
        baseline.create(folders.git_of(task), fork)
    snapshot.measure(ws, task.id)
    return ws.board.tasks.get(task.id)


def _follow(
    ws: Workspace, task: Task, proposal: Proposal, remote: str, head: str, env: Mapping[str, str]
) -> None:
    """Make it the task's own pull request, if its branch is on one of the user's remotes.

    Never a stranger's: `mux sync` would take in commits that the user has not approved.
    """
    named = {
        name: str(found).partition("/")[2].casefold() for name, found in _hosted(ws, env).items()
    }
    theirs = (name for name in named if named[name] == proposal.head_repository.casefold())
    where = next(theirs, None) if proposal.is_cross_repository else remote
    if where and not proposal.is_from_stranger:
        environment.save(environment.pull_env_file(ws, task.id), env)
        ws.board.pulls.begin(
            task.id,
            remote=where,
            branch=proposal.head_ref_name,
            forked=proposal.is_cross_repository,
            head=head,
            own=head,
            url=proposal.url,
            state=PullState.OPEN,
            draft=proposal.is_draft,
        )


def _hosted(ws: Workspace, env: Mapping[str, str]) -> dict[str, github_repositories.Repository]:
    """The remotes that look like hosted repositories, in the order in which `gh` prefers them."""
    names = sorted(ws.git.line("remote").split(), key=lambda n: (n != "upstream", n != "origin"))
    found = {name: github_repositories.of_remote(ws.git, name, env) for name in names}
    return {name: repository for name, repository in found.items() if repository}


def _hub(ws: Workspace, env: Mapping[str, str]) -> tuple[str, GitHub] | None:
    for name, repository in _hosted(ws, env).items():
        return name, GitHub(ws.root, env, repository)
    return None
