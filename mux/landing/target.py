"""Moves a target branch, once, if it is still where it was. Its checkouts follow."""

from contextlib import suppress

from mux.errors import GitFailed, MuxError
from mux.git import checkout
from mux.git.runner import Git
from mux.model import Operation, Progress
from mux.text import listing
from mux.workspace import Workspace
from mux.worktrees import trash

LOCK = "the landing queue"
"""Held by whoever moves a target, or finishes such a move."""


class Moved(MuxError):
    """Someone else moved the target first."""


def require_clear(ws: Workspace, target: str, old: str, new: str) -> list[Git]:
    """The checkouts of the target, none of which has anything in the way."""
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


def move(ws: Workspace, operation: Operation) -> None:
    """Carry out the move that the operation has journalled, or roll the operation back.

    The checkouts go first. A kill then leaves the change staged, which harms nothing; the other
    order would leave its reverse staged, for the user to commit by accident.
    """
    target, old, new = (operation.facts[key] for key in ("target", "before", "after"))
    if old == new:
        return
    try:
        _require_at(ws, target, old)
        following = require_clear(ws, target, old, new)
        for name in ("before", "after"):
            ws.git.set_ref(f"{trash.refs_of(operation.id)}/{name}", operation.facts[name])
        ws.board.operations.note(operation, touched=True)
        for git in following:
            checkout.follow(git, old, new)
        why = f"mux: {operation.action} of task {operation.task_id}"
        ws.git.set_ref(f"refs/heads/{target}", new, old=old, why=why)
    except MuxError:
        roll_back(ws, operation)
        _require_at(ws, target, old)
        raise
    ws.board.operations.note(operation, moved=True)


def has_moved(ws: Workspace, operation: Operation) -> bool:
    """Whether an interrupted move got as far as the ref."""
    target, old, new = (operation.facts[key] for key in ("target", "before", "after"))
    if old == new or operation.facts.get("moved"):
        return True
    tip = ws.git.tip(target)
    if tip is None or not operation.facts.get("touched"):
        return False
    if ws.git.contains(old, new):  # A step back.
        return not ws.git.contains(tip, old)
    return ws.git.contains(tip, new)


def roll_back(ws: Workspace, operation: Operation) -> None:
    """End a move that never reached the ref, and return the checkouts that had followed."""
    target, old, new = (operation.facts[key] for key in ("target", "before", "after"))
    if operation.facts.get("touched") and (tip := ws.git.tip(target)):
        ours = ws.git.changed(old, new)
        # Files that the user has committed or edited since stay as they are.
        if not ours.keys() & ws.git.changed(old, tip):
            for place in ws.git.checkouts(ws.location.checkout):
                if place.branch == target:
                    with suppress(GitFailed):
                        checkout.turn_back(place.git, old, new, ours)
    trash.empty(ws, operation.id, None)
    ws.board.operations.update(operation.id, state=Progress.ROLLED_BACK)


def _require_at(ws: Workspace, target: str, commit: str) -> None:
    if ws.git.tip(target) != commit:
        raise Moved(f"`{target}` keeps moving", "Nothing was changed. Try again.")
