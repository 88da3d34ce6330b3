"""Passes snapshots between machines, through the remote that the user has named for that.

Each machine writes only below its own name, so one that has lost a task overwrites nothing. What is
pushed is a snapshot's `shareable` version, without secrets and bulk.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from mux.agents import environment
from mux.errors import BadInput, Busy, RemoteFailed, RemoteUnreachable
from mux.git import remotes
from mux.locks import Lock
from mux.model import Task
from mux.util.files import read_private, write_private
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases, remote_bases

RESCUE_REFS = "refs/mux/rescue"
_REFS = "refs/mux/machines"
_ERROR_FILE = "remote-trouble"
_PARTS = ("fork", "work", "landing", "pull")
_REFUSED, _RETRY_REFUSED_AFTER = "refused-snapshot", 300.0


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


def push(ws: Workspace, only: Collection[int] | None = None) -> None:
    """Push this machine's unpushed snapshots, or `only` those of these tasks.

    Without `only`, a snapshot that the remote refuses is retried later, and the others are pushed.
    """
    if not ws.remote:
        return
    with ws.lock(Lock.PUSH):
        tasks = ws.board.tasks.unpushed()
        if only is not None:
            _push_together(ws, [task for task in tasks if task.id in only])
            return
        tasks = [task for task in tasks if not _was_just_refused(ws, task)]
        if _refusal_of(ws, tasks):
            for task in tasks:
                if refusal := _refusal_of(ws, [task]):
                    _note_refusal(ws, task, refusal)


def _push_together(ws: Workspace, tasks: Sequence[Task]) -> None:
    board, refs = ws.board, {}
    gone = ws.git.missing(str(task.shareable) for task in tasks)  # With an expired discard.
    for task in tasks:
        if task.shareable not in gone:
            prefix = refs_of(board.machine, task.id)
            refs[f"{prefix}/fork"] = str(task.measured_from)
            refs[f"{prefix}/work"] = str(task.shareable)
    push_refs(ws, refs)
    for task in tasks:
        with board.fence(task.id):
            board.tasks.update(task.id, pushed=f"{task.measured_from} {task.shareable}")
        (ws.task_dir(task.id) / _REFUSED).unlink(missing_ok=True)


def _refusal_of(ws: Workspace, tasks: Sequence[Task]) -> RemoteFailed | None:
    try:
        _push_together(ws, tasks)
    except RemoteUnreachable:
        raise
    except RemoteFailed as error:
        return error
    return None


def _note_refusal(ws: Workspace, task: Task, refusal: RemoteFailed) -> None:
    if not (mark := ws.task_dir(task.id) / _REFUSED).exists():
        text = f"the remote refuses its snapshot, so its work is only here: {refusal.output}"
        ws.board.events.warn(task.id, text)
    write_private(mark, str(task.shareable))


def _was_just_refused(ws: Workspace, task: Task) -> bool:
    mark = ws.task_dir(task.id) / _REFUSED
    with suppress(FileNotFoundError):
        is_recent = 0 <= time.time() - mark.stat().st_mtime < _RETRY_REFUSED_AFTER
        return is_recent and mark.read_text() == task.shareable
    return False


def push_own_part(ws: Workspace, task_id: int, commit: str) -> None:
    """Push the task's part of a pull request, or its next owner would revert others' commits."""
    if ws.remote:
        push_refs(ws, {f"{refs_of(ws.board.machine, task_id)}/pull": commit})


def push_refs(ws: Workspace, refs: Mapping[str, str]) -> None:
    if refs:
        env = environment.of_the_machine(ws)
        remotes.push_refs(remote_bases.remote_git(ws), require_remote(ws), refs, env)


def fetch(ws: Workspace, tasks: Iterable[Task]) -> None:
    """Fetch the refs that these tasks' machines last pushed."""
    if prefixes := [refs_of(task.machine, task.id) for task in tasks]:
        env = environment.of_the_machine(ws)
        with ws.lock(Lock.FETCH):
            remotes.fetch_below(remote_bases.remote_git(ws), require_remote(ws), prefixes, env)


def fetch_new(ws: Workspace, tasks: Iterable[Task]) -> None:
    """As `fetch`, for those that have pushed something since the last time."""
    tasks = list(tasks)
    missing = ws.git.missing(commit for task in tasks for commit in task.pushed_range)
    fetch(ws, (task for task in tasks if missing.intersection(task.pushed_range)))


def fetched(ws: Workspace, task: Task) -> tuple[str, str] | None:
    """The fork and the snapshot, as last fetched."""
    refs = ws.git.refs(prefix := refs_of(task.machine, task.id))
    fork, work = refs.get(f"{prefix}/fork"), refs.get(f"{prefix}/work")
    return (fork, work) if fork and work else None


def fetch_base(ws: Workspace, base: str | None) -> None:
    """Fetch a shared base. Unlike `remote_bases.refresh`, this raises if the fetch fails."""
    if which := bases.shared_branch(ws, base or ""):
        try:
            remote_bases.fetch(ws, which, environment.of_the_machine(ws))
        except RemoteUnreachable as error:
            write_private(ws.state / _ERROR_FILE, one_line(f"{error.message}: {error.output}"))
            raise
        (ws.state / _ERROR_FILE).unlink(missing_ok=True)


def last_fetch_error(ws: Workspace) -> str | None:
    """Why the last fetch of a base failed, if it did."""
    with suppress(FileNotFoundError):
        return read_private(ws.state / _ERROR_FILE).decode(errors="replace")
    return None


def fetch_base_if_there(ws: Workspace, base: str | None) -> None:
    """As `fetch_base`, but a branch deleted from the remote keeps its last fetched tip."""
    try:
        fetch_base(ws, base)
    except RemoteUnreachable:
        raise
    except RemoteFailed:
        return


def follow_landings(ws: Workspace) -> None:
    """Fetch the target on which another machine has landed something."""
    last = ws.board.landings.last_landed() if ws.remote else None
    if last and last.landed_as and ws.git.missing([last.landed_as]):
        fetch_base(ws, last.target)


def delete_remote_refs(ws: Workspace, task: Task) -> None:
    """Delete from the remote all machines' refs of a task that can no longer be restored."""
    if ws.remote and task.machine:
        prefixes = [refs_of(machine.name, task.id) for machine in ws.board.machines.all()]
        with suppress(RemoteFailed):  # They stay, and do no harm.
            push_refs(ws, {f"{prefix}/{part}": "" for prefix in prefixes for part in _PARTS})


def drop_copies(ws: Workspace) -> None:
    """Delete the fetched refs of tasks that no longer have a worktree."""
    if not ws.remote:
        return
    with suppress(Busy), ws.lock(Lock.TAKEOVER, timeout=0):  # A takeover may be about to read them.
        kept = {str(task.id) for task in ws.board.tasks.with_worktree(anywhere=True)}
        refs = ws.git.refs(_REFS)
        ws.git.delete_refs({ref: c for ref, c in refs.items() if ref.split("/")[4] not in kept})
