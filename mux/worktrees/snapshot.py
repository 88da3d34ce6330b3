"""Snapshots: a task's work as a commit, made without disturbing its agent.

This is the one definition that the diff, the card, the radar, reviewers, the check, merges, pull
requests and pushes use. The whole folder, with all that is left out here, is kept by `trash`.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from posixpath import basename

from mux.errors import GitFailed, MuxError
from mux.git import entries, git_crypt
from mux.git.gc_retry import repeat_if_git_fails
from mux.locks import Lock
from mux.model import SUPERVISOR, BlockerKind, LeftOut, LockedTask, MergeBlocker, Task
from mux.model.work import Size
from mux.util.text import count, one_line, plain
from mux.workspace import Workspace
from mux.worktrees import (
    blockers,
    commit_messages,
    forks,
    scopes,
    secret_scan,
    selection,
    shared_snapshots,
)
from mux.worktrees.folders import git_of
from mux.worktrees.selection import Reason, Scope, Selection

PINS = "refs/mux/landings"


class NotPushed(MuxError):
    """The task is on another machine, and the remote has none of its work."""


@dataclass(frozen=True)
class Snapshot:
    """`commit` is a child of the worktree's HEAD; the work is its difference from `fork`.

    `shareable` is `commit` without the files that hold a secret or are bulk. Only that version may
    be named by a ref, or be pushed unasked. `notes` are for whoever reads the work.
    """

    commit: str
    tree: str
    fork: str
    fork_tree: str
    shareable: str
    left_out: list[LeftOut] = field(default_factory=list)
    blockers: list[MergeBlocker] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def has_work(self) -> bool:
        """Whether there is any work. What cannot land counts too, so that the user is told."""
        return (
            self.tree != self.fork_tree
            or self.has_lost_work
            or any(blocker.for_agent for blocker in self.blockers)
        )

    @property
    def has_lost_work(self) -> bool:
        return any(blocker.kind is BlockerKind.LEFT_OUT for blocker in self.blockers)


def refs_of(task_id: int) -> str:
    return f"refs/mux/tasks/{task_id}"


def ref_of(task_id: int) -> str:
    return f"{refs_of(task_id)}/work"


def fork_ref_of(task_id: int) -> str:
    """The ref that protects a fork which is on no branch: the last round that was merged."""
    return f"{refs_of(task_id)}/fork"


def seen_ref_of(task_id: int) -> str:
    return f"{refs_of(task_id)}/seen"


def pin_of(task_id: int) -> str:
    """The ref that protects the snapshot which the task has in the landing queue."""
    return f"{PINS}/{task_id}"


def take(ws: Workspace, task: Task, *, watching: bool = False, rescan: bool = True) -> Snapshot:
    """The work as it is now. If someone has removed the folder, the work as last seen.

    With `watching`, no new version of a binary or large file is stored. Without `rescan`, work that
    is as on the card is not searched again for secrets and bulk.
    """
    git = git_of(task)
    if not git.folder.is_dir():
        return last_known(ws, task)
    git_crypt.follow_unlock(git)
    heads = forks.heads_of(git)
    scope = scopes.scope_of(ws, task, heads)
    previous = task.snapshot if watching else None
    if previous and ws.git.missing([previous]):
        previous = None
    chosen = selection.of_folder(git, scope, previous=previous)
    if (fork := forks.fork_of_files(ws, task, heads, scope.fork, chosen.tree)) != scope.fork:
        scope = replace(scope, fork=fork)
        chosen = selection.of_folder(git, scope, previous=previous)
    chosen = _without_resets(ws, task, heads, scope, chosen)
    commit = ws.git.wrap(chosen.tree, *heads or [scope.fork])
    if (commit, scope.fork) == (previous, task.measured_from):
        return _as_on_card(ws, task, scope.fork, commit)
    found = blockers.of_worktree(git, scope, chosen.tree) + blockers.of_other_branch(git, task)
    is_known = not (rescan or found) and (commit, scope.fork) == (task.snapshot, task.measured_from)
    if is_known and blockers.summarise_left_out(git, chosen.tree, chosen.left_out) == task.left_out:
        return _as_on_card(ws, task, scope.fork, commit)
    taken = _with_blockers(ws, task, scope, chosen, commit)
    return replace(
        taken, blockers=taken.blockers + found + blockers.of_resets(ws, task, scope, chosen.tree)
    )


def _without_resets(
    ws: Workspace, task: Task, heads: list[str], scope: Scope, chosen: Selection
) -> Selection:
    """Leave out what a `git reset` or `git stash` took from a round that was merged uncommitted."""
    landed = ws.board.landings.last_landed(task.id)
    if not (heads and landed and landed.snapshot == scope.fork):
        return chosen
    moves = forks.reflog(ws, forks.head_ref(task))
    if not any(m.subject.startswith("reset:") and m.at >= int(landed.created_at) for m in moves):
        return chosen
    head = f"{scope.fork}^"
    reset = ws.git.changed(head, scope.fork).keys() - ws.git.changed(head, chosen.tree).keys()
    paths = [path for path in reset if not scope.choice(path)]
    tree = selection.without(ws.git, scope.fork, chosen.tree, paths)
    return replace(chosen, tree=tree, left_out=chosen.left_out | dict.fromkeys(paths, Reason.RESET))


def _with_blockers(
    ws: Workspace, task: Task, scope: Scope, chosen: Selection, commit: str
) -> Snapshot:
    """The snapshot of that commit, with the blockers that its content gives."""
    git, fork, tree = ws.git, scope.fork, chosen.tree
    changed = [*entries.between(git, fork, tree).values()] if tree != git.tree_of(fork) else []
    found = blockers.of_bulk(git, scope, tree, changed, chosen.unstaged)
    bulk = [path for blocker in found for path in blocker.paths]
    supplied = secret_scan.supplied_to(ws, task)
    rest = [entry for entry in changed if not selection.is_in(entry.path, bulk)]
    secrets = secret_scan.in_files(git, fork, rest, supplied)
    shareable = _shareable(ws, scope, commit, [*secrets, *bulk], supplied)
    left_out = blockers.summarise_left_out(git, tree, chosen.left_out)
    found = [*blockers.of_secrets(secrets), *blockers.of_left_out(left_out), *found]
    made = scope.baseline.files if scope.baseline else {}
    moved = {basename(e.path) for e in rest if e.status == "D" and e.path in made}
    notes = [
        f"{one_line(entry.path)} was changed by set-up too, and lands whole"
        for entry in rest
        if entry.is_file
        if entry.path in made or (entry.is_new and basename(entry.path) in moved)
    ]
    found += blockers.of_subtasks(ws, task)
    return Snapshot(commit, tree, fork, git.tree_of(fork), shareable, left_out, found, notes[:20])


def _shareable(
    ws: Workspace,
    scope: Scope,
    commit: str,
    withheld: Collection[str],
    supplied: secret_scan.Supplied,
) -> str:
    """`commit` without the `withheld` paths. With a remote, history with a secret is cut too."""
    git, fork = ws.git, scope.fork
    hides_history = ws.remote and secret_scan.in_history(git, fork, f"{commit}^@", supplied)
    if not (withheld or hides_history):
        return commit
    parents = [fork] if hides_history else git.line("rev-parse", f"{commit}^@").split()
    return git.wrap(selection.without(git, fork, commit, withheld), *parents)


def _as_on_card(ws: Workspace, task: Task, fork: str, commit: str) -> Snapshot:
    trees = (ws.git.tree_of(commit), fork, ws.git.tree_of(fork))
    return Snapshot(commit, *trees, task.shareable or commit, task.left_out, task.blockers)


def last_known(ws: Workspace, task: Task) -> Snapshot:
    """The newest snapshot, or the branch if that has commits which the snapshot lacks."""
    assert task.fork
    commit = task.snapshot if task.snapshot and not ws.git.missing([task.snapshot]) else task.fork
    tip = ws.git.tip(task.branch or "")
    if tip and not ws.git.contains(commit, tip) and forks.own_commits(ws, task, tip):
        commit = tip
    return of_commit(ws, task, commit)


def of_commit(ws: Workspace, task: Task, commit: str) -> Snapshot:
    """The work in an earlier snapshot or on a branch, by the rules as they are now."""
    scope, tree = scopes.scope_of(ws, task, [commit]), ws.git.tree_of(commit)
    fork = forks.fork_of_files(ws, task, [commit], scope.fork, tree)
    scope = replace(scope, fork=fork)
    chosen = selection.of_commit(ws.git, scope, commit)
    if chosen.tree != tree:
        is_snapshot = commit in (task.snapshot, task.seen)
        parents = ws.git.line("rev-parse", f"{commit}^@").split() if is_snapshot else [commit]
        commit = ws.git.wrap(chosen.tree, *parents)
    bulk = {path for b in task.blockers if b.kind is BlockerKind.BULK for path in b.paths}
    ignored = {p: Reason.IGNORED for p, why in chosen.left_out.items() if why is Reason.STAGED}
    chosen = Selection(chosen.tree, chosen.left_out | ignored, frozenset(bulk))
    return _with_blockers(ws, task, scope, chosen, commit)


def measure(
    ws: Workspace, task_id: int, *, watching: bool = False, rescan: bool = True
) -> Snapshot | None:
    """Take a snapshot, keep it under a ref, and put its size and its blockers on the card.

    For another machine's task, return the last one that it pushed.
    """
    if ws.other_owner(task_id):
        return _last_pushed(ws, task) if (task := ws.board.tasks.get(task_id)).worktree else None
    with ws.lock(Lock.SNAPSHOT, task_id), ws.board.fence(task_id):
        ws.require_here(task := ws.board.tasks.get(task_id))
        if not task.worktree:
            return None
        taking = partial(take, ws, task, watching=watching, rescan=rescan)
        return repeat_if_git_fails(lambda: _take_and_keep(ws, task, taking))


def of_worktree(ws: Workspace, task: LockedTask) -> Snapshot:
    """`measure` a task that is known to have a worktree, which its lock keeps in place."""
    taken = measure(ws, task.id)
    assert taken
    return taken


def _take_and_keep(ws: Workspace, task: Task, taking: Callable[[], Snapshot]) -> Snapshot:
    try:
        taken = taking()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise GitFailed(f"{error.filename} was removed while it was read", "Try again.") from error
    columns: dict[str, object] = {
        "measured_from": taken.fork,
        "snapshot": taken.commit,
        "shareable": taken.shareable,
        "tree": taken.tree,
        "blockers": taken.blockers,
        "left_out": taken.left_out,
    }
    if any(getattr(task, name) != value for name, value in columns.items()):
        ws.git.hold(ref_of(task.id), taken.commit, taken.shareable)
        _put_on_card(ws, task, taken, columns)
    return taken


def _put_on_card(ws: Workspace, task: Task, taken: Snapshot, columns: dict[str, object]) -> None:
    size = ws.git.size(taken.fork, taken.commit)
    published = commit_messages.published(ws, task.id)
    from_commits = commit_messages.from_commits(ws, task, taken.fork, taken.commit, *published)
    from_agent = commit_messages.from_agent(ws, task.id, taken.commit)
    columns = columns | {"commits_message": plain(from_commits), "agent_message": from_agent}
    same_size = size == Size(task.files, task.added, task.removed)
    if same_size and task.tree in (None, taken.tree) and task.blockers == taken.blockers:
        ws.board.tasks.update(task.id, **columns, **vars(size))
    else:
        text = f"{count(size.files, 'file')}, +{size.added} -{size.removed}"
        ws.board.tasks.change(task.id, SUPERVISOR, "changes", text, **columns, **vars(size))


def _last_pushed(ws: Workspace, task: Task) -> Snapshot:
    shared_snapshots.require_remote(ws)
    shared_snapshots.fetch_new(ws, [task])
    # Nothing is fetched for commits that are here already, so the refs may be older than the card.
    is_here = task.pushed and not ws.git.missing(task.pushed_range)
    if not (ends := task.pushed_range if is_here else shared_snapshots.fetched(ws, task)):
        raise NotPushed(
            f"the machine {task.machine} has pushed no work of task {task.id}",
            "`mux workers` shows whether it answers.",
        )
    return _as_on_card(ws, replace(task, shareable=None), *ends)


def of_parent(ws: Workspace, task: Task) -> Snapshot:
    """Snapshot the parent task. A subtask starts from that, and is merged with it."""
    assert task.parent
    if taken := measure(ws, task.parent):
        return taken
    raise MuxError(
        f"the parent of task {task.id}, task {task.parent}, has no worktree",
        f"`mux merge {task.id} --into BRANCH` lands the subtask's own work.",
    )


def keep_for_rewinding(ws: Workspace, task_id: int, taken: Snapshot) -> None:
    """Keep a turn's snapshot under a ref, for as long as the worktree exists."""
    with ws.lock(Lock.SNAPSHOT, task_id):
        if ws.board.tasks.get(task_id).worktree:
            turns = f"{refs_of(task_id)}/turns"
            ws.git.set_ref(f"{turns}/{taken.fork}", taken.fork)
            ws.git.hold(f"{turns}/{taken.commit}", taken.commit, taken.shareable)
