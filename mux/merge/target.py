"""Moves a target branch by compare-and-swap, and updates the checkouts that are on it."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

from mux.errors import GitFailed, MuxError
from mux.git import checkout
from mux.git.repository import Checkout
from mux.git.runner import Git
from mux.interfaces import Target
from mux.model import Landing, LockedTask, OperationState
from mux.model.operations import Merge, Move, Replaced
from mux.ops.journal import Handler
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import operation_refs, trash, user_edits

_ROOM = 2**22
Moving = TypeVar("Moving", bound=Move)


class Moved(MuxError):
    """The commits must be rebuilt, usually because someone moved the target."""


@dataclass(frozen=True)
class Part:
    """One task's share of a move: the change from `before` to `after`."""

    task_id: int
    before: str
    after: str


@dataclass(frozen=True)
class _Follower:
    """A checkout of the target. `taken_over` has, by task, the user's edits that it replaces."""

    git: Git
    taken_over: dict[int, set[str]]


@dataclass
class LocalTarget:
    ws: Workspace
    is_local = True

    def locked(self, terms: Landing, tell: Callable[[str], None]) -> nullcontext[None]:
        return nullcontext()

    def tip(self, branch: str) -> str | None:
        return self.ws.git.tip(branch)

    def prepare(self, operations: Sequence[Move]) -> None:
        """The journal is enough."""

    def advance(self, operations: Sequence[Move]) -> None:
        first, (old, new) = operations[0], operations[0].span
        why = f"mux: {first.action} of task {listing([op.task_id for op in operations])}"
        self.ws.git.set_ref(f"refs/heads/{first.target}", new, old=old, why=why)

    def has_moved(self, operation: Move) -> bool:
        git, (old, new) = self.ws.git, operation.span
        if not (operation.touched and (tip := git.tip(operation.target))):
            return False
        is_step_back = git.contains(old, new)
        return not git.contains(tip, old) if is_step_back else git.contains(tip, new)


def of(ws: Workspace) -> Target:
    return ws.cluster.target if ws.remote else LocalTarget(ws)


class MoveHandler(Handler[Moving], ABC):
    """The handler of a kind whose first step is a `move`, which a whole batch shares."""

    @abstractmethod
    def apply(self, task: LockedTask) -> None:
        """Do the rest, once the target has moved."""

    def recover(self, task: LockedTask) -> None:
        ws, operation, (old, new) = self.ws, self.operation, self.operation.span
        # Ask where the move was made: the settings may have changed since.
        made_on = ws.cluster.target if operation.permit else LocalTarget(ws)
        if old == new or operation.moved or made_on.has_moved(operation):
            self.apply(task)
        else:
            _roll_back(ws, operation)


def require_clear(ws: Workspace, target: str, tip: str, part: Part) -> None:
    """Refuse a task's part if something in a checkout of the target is in its way."""
    own = ws.git.changed(part.before, part.after)
    whole = own if part.before == tip else ws.git.changed(tip, part.after)
    _followers(ws, target, tip, {path: how for path, how in whole.items() if path in own}, [part])


def _followers(
    ws: Workspace, target: str, old: str, changed: Mapping[str, str], parts: Sequence[Part]
) -> list[_Follower]:
    """The checkouts of the target. Raises if any has changes in the way of the move."""
    if not of(ws).is_local:
        return []
    following: list[_Follower] = []
    for place in ws.git.checkouts(ws.location.checkout):
        if what := checkout.command_on_branch(place.git, place.branch, target):
            raise MuxError(
                f"a {what} of `{target}` is under way in {place.path}", "Finish or abort it first."
            )
        if place.branch == target:
            files, taken_over = {*checkout.in_the_way(place.git, old, changed)}, {}
            for part in parts if not following else ():  # Undo restores edits only to the first.
                if own := files and files & ws.git.changed(part.before, part.after).keys():
                    task = ws.board.tasks.get(part.task_id)
                    taken_over[task.id] = user_edits.unchanged(place.git, old, task, own)
                    files -= taken_over[task.id]
            if files:
                _require_at(ws, target, old)
                raise MuxError(
                    f"uncommitted changes in {place.path} are in the way: {listing(sorted(files))}",
                    "Commit them or move them away, then try again. Nothing was changed.",
                )
            following.append(_Follower(place.git, taken_over))
    return following


def can_step_back(ws: Workspace, target: str, commit: str) -> bool:
    """Whether the target can be reset from `commit`: it is the tip, and was never pushed."""
    return of(ws).is_local and ws.git.tip(target) == commit and not ws.git.is_pushed(commit)


def move(ws: Workspace, operations: Sequence[Move]) -> None:
    """Carry out the one move that these operations have journalled, or roll them all back.

    The checkouts go first. A kill then leaves the change staged, which harms nothing; the other
    order would leave its reverse staged, for the user to commit by accident.
    """
    first, where = operations[0], of(ws)
    target, (old, new) = first.target, first.span
    if old == new:
        return
    try:
        _require_at(ws, target, old)
        parts = [
            Part(op.task_id, op.before, op.after) for op in operations if isinstance(op, Merge)
        ]
        following = _followers(ws, target, old, ws.git.changed(old, new), parts)
        replaced = _save_edits(ws, operations, following[0], old) if following else None
        ends = {operation_refs.prefix_of(op.id): op for op in operations}.items()
        refs = {f"{prefix}/before": op.before for prefix, op in ends}
        ws.git.set_refs(refs | {f"{prefix}/after": op.after for prefix, op in ends})
        where.prepare(operations)
        for operation in operations:
            operation.touched = True
        ws.board.operations.save(*operations)
        for follower in following:
            if replaced and follower.taken_over:
                user_edits.stage(follower.git, replaced.files, replaced.paths)
                checkout.follow(follower.git, replaced.files, new)
            else:
                checkout.follow(follower.git, old, new)
        where.advance(operations)
    except MuxError:
        # A push can go through although its answer is lost.
        if not (first.permit and where.has_moved(first)):
            for operation in operations:
                _roll_back(ws, operation)
            _require_at(ws, target, old)
            raise
    for operation in operations:
        operation.moved = True
    ws.board.operations.save(*operations)


def _save_edits(
    ws: Workspace, operations: Sequence[Move], follower: _Follower, old: str
) -> Replaced | None:
    """Keep and journal the user's edits that the move replaces, before any of them is touched."""
    if not (paths := {path for own in follower.taken_over.values() for path in own}):
        return None
    replaced = user_edits.save(ws.git, follower.git, old, paths)
    for operation in operations:
        operation_refs.keep_hidden(ws.git, operation.id, "edits", replaced.files, replaced.index)
        own = sorted(follower.taken_over.get(operation.task_id, ()))
        operation.replaced = replace(replaced, own=own)
    ws.board.operations.save(*operations)
    return replaced


def restore_edits(ws: Workspace, merge: Merge) -> list[str]:
    """After the undo of a merge, put back the user's edits that it replaced. Returns notes."""
    if not (replaced := merge.replaced) or not replaced.own:
        return []
    target, left = merge.target, replaced.own
    places = (place for place in ws.git.checkouts(ws.location.checkout) if place.branch == target)
    place, tip = next(places, None), ws.git.tip(target)
    if place and tip and not checkout.command_in_progress(place.git):
        left = user_edits.put_back(ws.git, place.git, tip, replaced)
        if not left:
            return [f"your uncommitted edits are back in {place.path}"]
    where = f"they are in the commit {replaced.files[:10]}"
    return [f"your uncommitted edits of {listing(left)} could not be put back: {where}"]


def _roll_back(ws: Workspace, operation: Move) -> None:
    """Cancel a move that never reached the ref, and restore the checkouts already updated."""
    target, (old, new) = operation.target, operation.span
    if not operation.permit and operation.touched and (tip := ws.git.tip(target)):
        ours = ws.git.changed(old, new)
        # Files that the user has committed or edited since stay as they are.
        if not ours.keys() & ws.git.changed(old, tip):
            replaced = operation.replaced
            for place in ws.git.checkouts(ws.location.checkout):
                if place.branch == target and replaced:
                    user_edits.stage(place.git, replaced.files, replaced.paths)
                    _restore_files(place, replaced.files, new, ws.git.changed(replaced.files, new))
                    user_edits.stage(place.git, replaced.index, replaced.paths)
                    replaced = None  # They were the first checkout's.
                elif place.branch == target:
                    _restore_files(place, old, new, ours)
    trash.empty(ws, operation.id, None)
    ws.board.operations.update(operation.id, state=OperationState.ROLLED_BACK)


def _restore_files(place: Checkout, old: str, new: str, changed: Mapping[str, str]) -> None:
    """Restore a checkout's files. Raises only on a full disk, so that recovery tries again."""
    try:
        checkout.undo_follow(place.git, old, new, changed)
    except GitFailed as error:  # Otherwise an edit of the user's is in the way, and stays.
        if min(shutil.disk_usage(part).free for part in (place.path, place.git.git_dir)) < _ROOM:
            raise MuxError(
                f"the disk is full, and {place.path} is half updated",
                "Make room. The next mux command puts its files back.",
            ) from error


def _require_at(ws: Workspace, target: str, commit: str) -> None:
    if of(ws).tip(target) != commit:
        raise Moved(f"`{target}` has moved", "Nothing was changed. Try again.")
