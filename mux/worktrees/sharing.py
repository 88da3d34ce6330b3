"""Passes snapshots between machines, through the remote that the user has named for that.

Each machine writes only below its own name, so one that has lost a task can spoil nothing.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from mux.agents import environment
from mux.errors import BadInput, RemoteFailed
from mux.git import remotes
from mux.model import Task
from mux.workspace import Workspace
from mux.worktrees import bases, fetching

_REFS = "refs/mux/machines"
_PARTS = ("fork", "work", "landing")


def require_remote(ws: Workspace) -> str:
    if remote := ws.remote:
        return remote
    raise BadInput(
        "this clone names no remote through which machines share their work",
        f'Put remote = "origin" under [machine] in {ws.sources.private}. Snapshots are pushed'
        " there, untracked files included.",
    )


def refs_of(machine: str | None, task_id: int) -> str:
    return f"{_REFS}/{machine}/{task_id}"


def push(ws: Workspace, landing: Mapping[int, str] | None = None) -> None:
    """All of this machine's snapshots that the remote lacks, and the commits that are `landing`."""
    if not ws.remote:
        return
    board = ws.board
    with ws.lock("pushing"):
        tasks = board.tasks.unpushed()
        gone = ws.git.missing(str(task.snapshot) for task in tasks)  # With an expired discard.
        refs = {f"{refs_of(board.machine, i)}/landing": c for i, c in (landing or {}).items()}
        for task in tasks:
            if task.snapshot not in gone:
                prefix = refs_of(board.machine, task.id)
                refs |= {f"{prefix}/fork": str(task.measured_from)}
                refs |= {f"{prefix}/work": str(task.snapshot)}
        push_refs(ws, refs)
        for task in tasks:
            with board.fence(task.id):
                board.tasks.update(task.id, pushed=f"{task.measured_from} {task.snapshot}")


def push_refs(ws: Workspace, refs: Mapping[str, str]) -> None:
    if refs:
        env = environment.of_the_machine(ws)
        remotes.push_refs(fetching.talker(ws), require_remote(ws), refs, env)


def fetch(ws: Workspace, tasks: Iterable[Task]) -> None:
    """What their machines last pushed of these."""
    if prefixes := [refs_of(task.machine, task.id) for task in tasks]:
        env = environment.of_the_machine(ws)
        with ws.lock(fetching.LOCK):
            remotes.fetch_below(fetching.talker(ws), require_remote(ws), prefixes, env)


def fetch_new(ws: Workspace, tasks: Iterable[Task]) -> None:
    """As `fetch`, for those that have pushed something since the last time."""
    ends = {task.id: (task, task.pushed.split()) for task in tasks if task.pushed}
    missing = ws.git.missing(commit for _, commits in ends.values() for commit in commits)
    fetch(ws, (task for task, commits in ends.values() if missing.intersection(commits)))


def fetched(ws: Workspace, task: Task) -> tuple[str, str] | None:
    """The fork and the snapshot, as last fetched."""
    refs = ws.git.refs(prefix := refs_of(task.machine, task.id))
    fork, work = refs.get(f"{prefix}/fork"), refs.get(f"{prefix}/work")
    return (fork, work) if fork and work else None


def fetch_base(ws: Workspace, base: str | None) -> None:
    """Unlike `fetching.freshen`, this fails if the remote is away."""
    if which := bases.shared_branch(ws, base or ""):
        fetching.fetch(ws, which, environment.of_the_machine(ws))


def follow_landings(ws: Workspace) -> None:
    """Fetch the target on which another machine has landed something."""
    last = ws.board.landings.last_landed() if ws.remote else None
    if last and last.landed_as and ws.git.missing([last.landed_as]):
        fetch_base(ws, last.target)


def withdraw(ws: Workspace, task: Task) -> None:
    """Take off the remote what any machine has pushed of a task that cannot come back."""
    if ws.remote and task.machine:
        prefixes = [refs_of(machine.name, task.id) for machine in ws.board.machines.all()]
        with suppress(RemoteFailed):  # They stay, and do no harm.
            push_refs(ws, {f"{prefix}/{part}": "" for prefix in prefixes for part in _PARTS})


def drop_copies(ws: Workspace) -> None:
    """Let go of what was fetched of tasks that have left their worktrees."""
    if ws.remote:
        kept = {str(task.id) for task in ws.board.tasks.with_worktree(anywhere=True)}
        refs = ws.git.refs(_REFS)
        ws.git.delete_refs({ref: c for ref, c in refs.items() if ref.split("/")[4] not in kept})
