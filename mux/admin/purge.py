"""`mux purge`: takes mux out of a repository. Unmerged work stays, as ordinary branches.

The board is deleted last, so an interrupted purge can be run again.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mux.admin import shutdown
from mux.errors import MuxError
from mux.git import commits
from mux.locks import Lock
from mux.merge import discards, queue, scratch, try_out
from mux.model import (
    UNSTARTED,
    WARNING,
    Actor,
    BlockerKind,
    LockedTask,
    OperationState,
    State,
    Task,
)
from mux.model.commit_messages import candidate_messages
from mux.ops.task_locks import TASK_LOCK_TIMEOUT, locked_task
from mux.user_state import loads, repositories, tmux_servers
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import (
    bases,
    folders,
    lifecycle,
    naming,
    readonly_checkout,
    shared_snapshots,
    snapshot,
    spare,
    trash,
)
from mux.worktrees.snapshot import Snapshot


@dataclass(frozen=True)
class PurgePreview:
    """What a purge would keep, and what would be gone for good."""

    unmerged: list[Task]
    worktrees: int
    cards: int
    undoable: int


@dataclass(frozen=True)
class Purged:
    """The result. `branches` hold unmerged work; `strangers` are others' files in mux's folder."""

    branches: list[str]
    strangers: list[str]
    warnings: list[str]


def preview(ws: Workspace) -> PurgePreview:
    """Preview a purge. Raises if some work could not be kept on a branch."""
    tasks, unmerged = ws.board.tasks.with_worktree(), list[Task]()
    for listed in tasks:
        with locked_task(ws, listed.id) as task:
            if not task.in_place and _work_of(ws, task).has_work:
                unmerged.append(task)
    undoable = sum(op.machine == ws.board.machine for op in ws.board.operations.undoable())
    cards = [] if ws.address else ws.board.cards(*UNSTARTED)  # A shared board stays.
    return PurgePreview(unmerged, sum(not task.in_place for task in tasks), len(cards), undoable)


def purge(ws: Workspace, actor: Actor, env: Mapping[str, str]) -> Purged:
    board, cursor, branches = ws.board, ws.board.events.cursor(), []
    try_out.end(ws, actor)
    queue.cancel(ws, board.landings.queued())
    shutdown.down(ws, actor)
    with ws.lock(Lock.LANDING, timeout=TASK_LOCK_TIMEOUT):
        scratch.clear(ws)
        spare.remove(ws)
        for left in filter(readonly_checkout.is_readonly_checkout, sorted(ws.area.glob("*"))):
            readonly_checkout.clear(ws, left)
        for listed in board.tasks.with_worktree():
            with locked_task(ws, listed.id) as task:
                branches += _remove_task(ws, actor, task, env)
        strangers = _empty_trash(ws)
        branches += _keep_orphans(ws, env)
        refs, rescued = ws.git.refs("refs/mux"), ws.git.refs(shared_snapshots.RESCUE_REFS)
        ws.git.delete_refs({ref: commit for ref, commit in refs.items() if ref not in rescued})
    warnings = [e.text for e in board.events.since(cursor) if e.kind == WARNING]
    shutdown.end_background(ws)
    board.close()
    repositories.remove(ws.location.common)
    loads.forget(ws.state)
    tmux_servers.forget(ws.state)
    folders.remove_tree(ws.state)
    for note in ws.location.common.glob("worktrees/*/mux-*"):  # In adopted worktrees.
        if note.is_file():
            note.unlink()
    with suppress(OSError):  # The user has worktrees too.
        (ws.location.common / "worktrees").rmdir()
    return Purged(branches, strangers, warnings)


def _work_of(ws: Workspace, task: LockedTask) -> Snapshot:
    taken = snapshot.of_worktree(ws, task)
    lost = (blocker for blocker in taken.blockers if blocker.kind is BlockerKind.LEFT_OUT)
    if inside := [path for blocker in lost for path in blocker.paths]:
        raise MuxError(
            f"task {task.id} has work in {listing(inside)}, which a branch cannot hold",
            f"Move it out of {task.worktree} or push it; or give it up: `mux discard {task.id}`.",
        )
    return taken


def _remove_task(
    ws: Workspace, actor: Actor, task: LockedTask, env: Mapping[str, str]
) -> list[str]:
    """Save the task's work on branches, remove its worktree, and return those branches."""
    assert task.branch
    if task.in_place:  # Its folder has all the work, and stays.
        discards.begin(ws, actor, task).apply(task)
        return []
    taken, kept = _work_of(ws, task), []
    if taken.has_work:
        kept.append(_put_on_branch(ws, task, taken, env))
    lifecycle.notify(ws, task, "pre_remove", env)
    # Journal it as a discard, so that the next command finishes it after a kill.
    discard = discards.begin(ws, actor, task)
    tip = ws.git.tip(task.branch)
    ends = [taken.fork, *bases.tips_of(ws, task.base or ""), *filter(None, map(ws.git.tip, kept))]
    is_redundant = task.branch not in kept and any(ws.git.contains(end, tip or end) for end in ends)
    stays = task.adopted or not is_redundant
    ws.board.tasks.update(task.id, adopted=stays)
    discard.apply(task)
    if not ws.git.tip(task.branch):
        ws.git.ask("config", "--remove-section", f"branch.{task.branch}", ok=None)
    return list(dict.fromkeys([*kept, *([] if is_redundant else [task.branch])]))


def _put_on_branch(ws: Workspace, task: Task, taken: Snapshot, env: Mapping[str, str]) -> str:
    """Commit uncommitted work and return its branch. Never moves a branch that is not mux's."""
    branch, tip = task.branch or "", ws.git.tip(task.branch or "")
    is_snapshot = taken.commit not in (tip, taken.fork)
    heads = commits.read(ws.git, taken.commit).parents if is_snapshot else [taken.commit]
    commit = heads[0]
    if len(heads) > 1 or ws.git.tree_of(commit) != taken.tree:
        message = candidate_messages(task, from_commits="", from_agent=task.agent_message)[0].text
        commit = commits.make(ws.git, taken.tree, heads, message, env, sign=False)
    if commit == tip:
        return branch
    with ws.lock(Lock.REPOSITORY):
        others = (c for c in ws.git.checkouts(ws.location.checkout) if str(c.path) != task.worktree)
        in_use = any(checkout.branch == branch for checkout in others)
        if task.adopted or in_use or (tip and not ws.git.contains(commit, tip)):
            renamed = replace(task, title=f"{task.title} unmerged")
            branch, tip = naming.free_names(ws, renamed)[0], ""
        ws.git.set_ref(f"refs/heads/{branch}", commit, old=tip or "", why="mux: purge")
    return branch


def _empty_trash(ws: Workspace) -> list[str]:
    """Empty the trash, and return the paths that remain in the worktree folder."""
    areas = {ws.area}
    for card in ws.board.cards():
        for operation in ws.board.operations.of_task(card.task.id):
            if operation.machine == ws.board.machine and (saved := operation.saved):
                areas.add(ws.area if saved.in_place else Path(saved.worktree).parent)
                trash.empty(ws, operation.id, saved)
                ws.board.operations.update(operation.id, state=OperationState.EXPIRED)
    with ws.lock(Lock.REPOSITORY):
        for area in areas:
            folders.remove_if_empty(area)
    return sorted(str(path) for path in ws.area.glob("*") if path.name != ".gitignore")


def _keep_orphans(ws: Workspace, env: Mapping[str, str]) -> list[str]:
    """Make branches for snapshots of unknown tasks, as from a lost board: they may be unmerged."""
    branches = []
    for ref, commit in ws.git.refs("refs/mux/tasks/*/work").items():
        if (number := ref.split("/")[3]).isdecimal() and not ws.board.tasks.find(int(number)):
            task = Task(
                id=int(number), state=State.DONE, title="Rescued work", created_at=0, state_at=0
            )
            heads, tree = commits.read(ws.git, commit).parents, ws.git.tree_of(commit)
            work = commits.make(ws.git, tree, heads, f"{task.title}\n", env, sign=False)
            branches.append(naming.free_names(ws, task)[0])
            ws.git.set_ref(f"refs/heads/{branches[-1]}", work, old="", why="mux: purge")
            ws.git.delete_refs({ref: commit})
    return branches
