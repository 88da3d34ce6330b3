"""Moves a target branch, once, if it is still where it was. Its checkouts follow."""

import shutil
from collections.abc import Mapping, Sequence

from mux.errors import GitFailed, MuxError
from mux.git import checkout
from mux.git.repository import Checkout
from mux.git.runner import Git
from mux.landing import pushing
from mux.model import Operation, Progress
from mux.text import listing
from mux.workspace import Workspace
from mux.worktrees import bases, trash

LOCK = "the landing queue"
"""Held by whoever moves a target, or finishes such a move."""
_ROOM = 2**22


class Moved(MuxError):
    """What the commits were built on no longer holds: as a rule, someone moved the target."""


def require_clear(ws: Workspace, target: str, old: str, new: str) -> list[Git]:
    """The checkouts of the target, none of which has anything in the way."""
    if ws.remote:  # No checkout follows a branch of the remote.
        return []
    changed = ws.git.changed(old, new)
    following = []
    for place in ws.git.checkouts(ws.location.checkout):
        if what := checkout.unfinished_business(place.git, place.branch, target):
            raise MuxError(
                f"a {what} of `{target}` is under way in {place.path}", "Finish or abort it first."
            )
        if place.branch == target:
            if files := checkout.in_the_way(place.git, old, changed):
                _require_at(ws, target, old)
                raise MuxError(
                    f"uncommitted changes in {place.path} are in the way: {listing(files)}",
                    "Commit them or move them away, then try again. Nothing was changed.",
                )
            following.append(place.git)
    return following


def tip_of(ws: Workspace, target: str) -> str | None:
    """None if there is no such branch to land on."""
    if not ws.remote:
        return ws.git.tip(target)
    return bases.tip_of(ws, target) if bases.local_branch(ws, target) == target else None


def can_step_back(ws: Workspace, target: str, commit: str) -> bool:
    """Whether nobody can have built on that commit."""
    return not ws.remote and ws.git.tip(target) == commit and not ws.git.is_pushed(commit)


def move(ws: Workspace, operations: Sequence[Operation]) -> None:
    """Carry out the one move that these operations have journalled, or roll them all back.

    The checkouts go first. A kill then leaves the change staged, which harms nothing; the other
    order would leave its reverse staged, for the user to commit by accident.
    """
    first = operations[0]
    target, (old, new) = first.facts["target"], first.facts["span"]
    if old == new:
        return
    try:
        _require_at(ws, target, old)
        following = require_clear(ws, target, old, new)
        ends = ((op, name) for op in operations for name in ("before", "after"))
        ws.git.set_refs({f"{trash.refs_of(op.id)}/{name}": op.facts[name] for op, name in ends})
        if ws.remote:
            pushing.prepare(ws, operations)
        _note(ws, operations, touched=True)
        for git in following:
            checkout.follow(git, old, new)
        if ws.remote:
            pushing.push(ws, first)
        else:
            why = f"mux: {first.action} of task {listing([op.task_id for op in operations])}"
            ws.git.set_ref(f"refs/heads/{target}", new, old=old, why=why)
    except MuxError:
        # A push can go through although its answer is lost.
        if not ("permit" in first.facts and pushing.has_landed(ws, first)):
            for operation in operations:
                roll_back(ws, operation)
            _require_at(ws, target, old)
            raise
    _note(ws, operations, moved=True)


def has_moved(ws: Workspace, operation: Operation) -> bool:
    """Whether an interrupted move got as far as the ref."""
    target, (old, new) = operation.facts["target"], operation.facts["span"]
    if old == new or operation.facts.get("moved"):
        return True
    if "permit" in operation.facts:
        return pushing.has_landed(ws, operation)
    tip = ws.git.tip(target)
    if tip is None or not operation.facts.get("touched"):
        return False
    if ws.git.contains(old, new):  # A step back.
        return not ws.git.contains(tip, old)
    return ws.git.contains(tip, new)


def roll_back(ws: Workspace, operation: Operation) -> None:
    """End a move that never reached the ref, and return the checkouts that had followed."""
    target, (old, new) = operation.facts["target"], operation.facts["span"]
    is_local = "permit" not in operation.facts
    if is_local and operation.facts.get("touched") and (tip := ws.git.tip(target)):
        ours = ws.git.changed(old, new)
        # Files that the user has committed or edited since stay as they are.
        if not ours.keys() & ws.git.changed(old, tip):
            for place in ws.git.checkouts(ws.location.checkout):
                if place.branch == target:
                    _turn_back(place, old, new, ours)
    trash.empty(ws, operation.id, None)
    ws.board.operations.update(operation.id, state=Progress.ROLLED_BACK)


def _turn_back(place: Checkout, old: str, new: str, changed: Mapping[str, str]) -> None:
    """Raises, so that the move stays open and is tried again, only if room is what it lacks."""
    try:
        checkout.turn_back(place.git, old, new, changed)
    except GitFailed as error:  # Otherwise an edit of the user's is in the way, and stays.
        if min(shutil.disk_usage(part).free for part in (place.path, place.git.git_dir)) < _ROOM:
            raise MuxError(
                f"the disk is full, and {place.path} is half updated",
                "Make room. The next mux command puts its files back.",
            ) from error


def _note(ws: Workspace, operations: Sequence[Operation], **facts: object) -> None:
    with ws.board.transaction():
        for operation in operations:
            ws.board.operations.note(operation, **facts)


def _require_at(ws: Workspace, target: str, commit: str) -> None:
    if tip_of(ws, target) != commit:
        raise Moved(f"`{target}` has moved", "Nothing was changed. Try again.")
