"""Shows a task's work in the user's own checkout, where their dev server runs.

HEAD is detached there, so no branch moves. What mux, git's hooks and agents read from that checkout
stays the user's own version: trying work is not trusting it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mux.config.schema import Config
from mux.config.sources import TEAM_FILE
from mux.errors import BadInput, GitFailed, MuxError
from mux.git import checkout, hooks
from mux.git.locate import ask_git
from mux.git.repository import Checkout
from mux.git.runner import Git
from mux.locks import Lock
from mux.model import SUPERVISOR, Actor, FlagKind, Task, TryOrder
from mux.util import globs
from mux.util.text import listing, one_line
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots, snapshot, strangers
from mux.worktrees.changes import notes_on


@dataclass(frozen=True)
class Shown:
    trial: TryOrder
    notes: list[str] = field(default_factory=list)


def current(ws: Workspace) -> TryOrder | None:
    return ws.board.orders.get(TryOrder)


def _git_of(trial: TryOrder) -> Git:
    return Git(Path(trial.git_dir), Path(trial.folder))


def begin(
    ws: Workspace, config: Config, actor: Actor, task_id: int, env: Mapping[str, str]
) -> Shown:
    """Show that task's work as it is now, in place of any other's."""
    strangers.require_trusted(ws.board.tasks.get(task_id))
    with ws.lock(Lock.TRY):
        if not (taken := snapshot.measure(ws, task_id)):
            state = ws.board.tasks.get(task_id).state
            raise MuxError(f"task {task_id} has no worktree to try", f"It is in {state}.")
        before = _reconciled(ws)
        trial = before or _prepare(ws, config, task_id, env)
        try:
            trial = _show(ws, actor, trial._replace(task=task_id), taken.commit)
        except MuxError:
            _record(ws, before)
            raise
        if before and before.task != task_id:
            _tell(ws, actor, before, f"task {task_id} is tried in its place")
    ws.wake_supervisor()
    held = globs.matching(trial.guarded, ws.git.changed(taken.fork, taken.commit))
    notes = [f"your own version stays of the protected {listing(held)}"] if held else []
    return Shown(trial, [*notes, *notes_on(taken)])


def end(ws: Workspace, actor: Actor) -> TryOrder | None:
    """End the try and check out the user's branch again. None if nothing is being tried."""
    with ws.lock(Lock.TRY):
        if trial := _reconciled(ws):
            _switch_back(ws, actor, trial)
        return trial


def is_due(ws: Workspace) -> bool:
    """Whether the user's checkout needs an update. Reads only the board, so it is cheap."""
    if not (trial := current(ws)):
        return False
    card = ws.board.card(trial.task)
    if not card.task.worktree:
        return bool(trial.seen)
    is_new = _latest(ws, card.task) not in ("", trial.seen)
    return bool(trial.moving_to) or (is_new and card.is_at_rest)


def _latest(ws: Workspace, task: Task) -> str:
    """The task's latest snapshot; for a task on another machine, the last one pushed."""
    if ws.board.is_elsewhere(task):
        return task.pushed_range[1] if task.pushed else ""
    return task.snapshot or ""


def follow(ws: Workspace) -> None:
    """Show the work of the last turn. Once the task is merged or discarded, the try ends."""
    if not current(ws):
        return
    with ws.lock(Lock.TRY):
        if not ((trial := _reconciled(ws)) and is_due(ws)):
            return
        task = ws.board.tasks.get(trial.task)
        work = (_latest(ws, task) or trial.seen) if task.worktree else None
        try:
            if work and ws.board.is_elsewhere(task):
                shared_snapshots.fetch_new(ws, [task])
            if work:
                _show(ws, SUPERVISOR, trial, work)
            else:
                _switch_back(ws, SUPERVISOR, trial)
        except MuxError as error:
            _record(ws, trial._replace(seen=work or ""))
            why = one_line(f"your checkout does not follow: {error.message}")
            ws.board.tasks.flag(task.id, SUPERVISOR, FlagKind.TRY_STUCK, why)


def _prepare(ws: Workspace, config: Config, task_id: int, env: Mapping[str, str]) -> TryOrder:
    place = _users_checkout(ws)
    git, start = place.git, place.git.maybe("rev-parse", "-q", "--verify", "HEAD")
    if start is None:
        raise MuxError(f"the branch in {place.path} has no commit yet", "Check out another.")
    if what := checkout.command_in_progress(git):
        raise MuxError(f"a {what} is under way in {place.path}", "Finish or abort it first.")
    if edited := sorted(checkout.differing(git, start) | checkout.differing(git, "--cached")):
        raise MuxError(
            f"{place.path} has uncommitted changes: {listing(edited)}",
            "Commit or stash them, then try again. Nothing was changed.",
        )
    guarded = [f"/{TEAM_FILE}", *config.protected]
    if (folder := hooks.folder_of(git, env)).is_relative_to(place.path):
        guarded.append(f"/{folder.relative_to(place.path)}")
    return TryOrder(task_id, str(place.path), str(git.git_dir), place.branch, start, guarded, start)


def _users_checkout(ws: Workspace) -> Checkout:
    """The checkout of the current directory or, from a task's worktree, the main checkout."""
    top = ask_git(ws.location.here, "rev-parse", "--show-toplevel").stdout.rstrip("\n")
    wanted = Path(top).resolve() if top and not ws.task_here() else ws.location.checkout
    for place in ws.git.checkouts(ws.location.checkout):
        if place.path == wanted:
            return place
    raise BadInput("there is no checkout of yours here", "Run this in the one that is to show it.")


def _show(ws: Workspace, actor: Actor, trial: TryOrder, work: str) -> TryOrder:
    tree = ws.git.tree_of(work)
    if held := globs.matching(trial.guarded, ws.git.changed(trial.start, work)):
        tree = checkout.with_paths_of(_git_of(trial), tree, trial.start, held)
    commit = ws.git.wrap(tree, work, message=f"mux try: task {trial.task}")
    _move_files(ws, trial, commit)
    why = f"mux: try task {trial.task}"
    _git_of(trial).line("update-ref", "--no-deref", "-m", why, "HEAD", commit)
    trial = trial._replace(shown=commit, seen=work)
    with ws.board.transaction():
        _record(ws, trial)
        _tell(ws, actor, trial, f"its work is in {trial.folder}")
    return trial


def _switch_back(ws: Workspace, actor: Actor, trial: TryOrder) -> None:
    git, was_at = _git_of(trial), trial.branch and ws.git.tip(trial.branch)
    branch, commit = (trial.branch, was_at) if was_at else (None, trial.start)
    for place in ws.git.checkouts(ws.location.checkout):
        if branch and place.branch == branch:
            raise MuxError(
                f"`{branch}` is checked out in {place.path} by now",
                f"Leave it there, or choose another branch in {trial.folder} with `git switch`.",
            )
    _move_files(ws, trial, commit)
    if branch:
        git.line("symbolic-ref", "-m", "mux: end the try", "HEAD", f"refs/heads/{branch}")
        if (tip := ws.git.tip(branch)) and tip != commit:  # A merge has landed in between.
            checkout.follow(git, commit, tip)
    else:
        git.line("update-ref", "--no-deref", "-m", "mux: end the try", "HEAD", commit)
    _forget(ws, actor, trial, f"{trial.folder} is back on {trial.home}")


def _move_files(ws: Workspace, trial: TryOrder, commit: str) -> None:
    """Switch the files to `commit`. As in `git switch`, edits to unaffected files are kept."""
    changed = ws.git.changed(trial.shown, commit)
    if files := checkout.in_the_way(_git_of(trial), trial.shown, changed):
        raise MuxError(
            f"your files or edits in {trial.folder} are in the way: {listing(files)}",
            "Stash them or move them away, then try again. Nothing was changed.",
        )
    _record(ws, trial._replace(moving_to=commit))
    try:
        checkout.follow(_git_of(trial), trial.shown, commit)
    except GitFailed:
        checkout.undo_follow(_git_of(trial), trial.shown, commit, changed)
        _record(ws, trial)
        raise


def _reconciled(ws: Workspace) -> TryOrder | None:
    """The current try, after recovering from a kill. None if the user has moved HEAD by hand."""
    if not (trial := current(ws)):
        return None
    git = _git_of(trial)
    if not (Path(trial.folder).is_dir() and git.git_dir.is_dir()):
        _forget(ws, SUPERVISOR, trial, f"{trial.folder} is gone")
        return None
    head = git.maybe("rev-parse", "-q", "--verify", "HEAD")
    if target := trial.moving_to:
        if head == trial.shown != target:
            checkout.undo_follow(git, head, target, ws.git.changed(head, target))
        trial = trial._replace(shown=target if head == target else trial.shown, moving_to=None)
        _record(ws, trial)
    if head == trial.shown != trial.start and not git.branch():
        return trial
    # Whatever the user has checked out or committed there is theirs, and stays.
    _forget(ws, SUPERVISOR, trial, f"it has ended: HEAD has been moved in {trial.folder}")
    return None


def _record(ws: Workspace, trial: TryOrder | None) -> None:
    if trial:
        ws.board.orders.give(trial)
    else:
        ws.board.orders.withdraw(TryOrder)


def _forget(ws: Workspace, actor: Actor, trial: TryOrder, why: str) -> None:
    with ws.board.transaction():
        _record(ws, None)
        _tell(ws, actor, trial, why)


def _tell(ws: Workspace, actor: Actor, trial: TryOrder, text: str) -> None:
    ws.board.tasks.unflag(trial.task, FlagKind.TRY_STUCK)
    ws.board.events.add(trial.task, actor, "try", text)
