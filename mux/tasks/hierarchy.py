"""The tree of tasks and subtasks: walking it, and enforcing its limits."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mux.errors import MuxError
from mux.model import CLOSED, STARTED, Action, Actor, Task
from mux.tasks import transitions
from mux.util.text import count, listing
from mux.workspace import Workspace
from mux.worktrees import strangers

if TYPE_CHECKING:
    from mux.config.schema import Config

_LEASE_SECONDS, _RENEW_EVERY = 10.0, 2.0


def ancestors(ws: Workspace, task: Task) -> list[Task]:
    """The task's ancestors, nearest first."""
    parent = ws.board.tasks.find(task.parent)
    return [parent, *ancestors(ws, parent)] if parent else []


def root_of(ws: Workspace, task: Task) -> Task:
    return [task, *ancestors(ws, task)][-1]


def descendants(ws: Workspace, task_id: int) -> list[Task]:
    """All subtasks at any depth, each listed before its own subtasks."""
    children = ws.board.tasks.children(task_id)
    return [task for child in children for task in (child, *descendants(ws, child.id))]


def open_children(ws: Workspace, task_id: int) -> list[Task]:
    return [child for child in ws.board.tasks.children(task_id) if child.state not in CLOSED]


def require_no_open_children(ws: Workspace, task_id: int) -> None:
    if ids := [child.id for child in open_children(ws, task_id)]:
        raise MuxError(
            f"task {task_id} has {count(len(ids), 'open subtask')}: {listing(ids)}",
            f"Wait for them; or `mux merge {ids[0]}` takes one in, and `mux discard {ids[0]}`"
            " drops it.",
        )


def require_parent(ws: Workspace, parent_id: int) -> Task:
    """Return the parent, or raise if it has no worktree to start from and merge back into."""
    board = ws.board
    strangers.require_trusted(parent := board.tasks.get(parent_id))
    if parent.state in CLOSED or not parent.worktree:
        closed = parent.state in CLOSED
        raise MuxError(
            f"the parent, task {parent_id}, has no worktree: it is in {parent.state}",
            "`mux undo` brings it back." if closed else f"`mux start {parent_id}` gives it one.",
        )
    operation, queued = board.operations.open_on(parent_id), board.landings.queued_for(parent_id)
    leaving = operation and operation.action in (Action.MERGE, Action.DISCARD)
    if leaving or (queued and queued.lands):
        raise MuxError(
            f"the parent, task {parent_id}, is being merged or discarded",
            "Make this a task of its own.",
        )
    return parent


def require_within_limits(ws: Workspace, config: "Config", parent_id: int) -> None:
    """Raise if another subtask would exceed a limit. Call this in the transaction that adds it."""
    caps, parent = config.subtasks, require_parent(ws, parent_id)
    line = [parent, *ancestors(ws, parent)]
    if len(line) > caps.max_depth:
        raise MuxError(
            f"subtasks may go {count(caps.max_depth, 'level')} deep, and this would be level"
            f" {len(line)} (`subtasks.max_depth`)",
            f"Do the work in task {parent_id} itself.",
        )
    if len(open_children(ws, parent_id)) >= caps.max_open:
        raise MuxError(
            f"task {parent_id} may have {count(caps.max_open, 'open subtask')}"
            " (`subtasks.max_open`)",
            "Wait for one to finish, then add this.",
        )
    if len(descendants(ws, line[-1].id)) >= caps.max_total:
        raise MuxError(
            f"task {line[-1].id} has had its {count(caps.max_total, 'subtask')}"
            " (`subtasks.max_total`)",
            f"Do the work in task {parent_id} itself, or ask the user to raise the cap.",
        )


@contextmanager
def lending_slot(ws: Workspace, actor: Actor) -> Iterator[None]:
    """Free the calling agent's slot for other tasks while it is blocked waiting for them.

    A thread keeps renewing a short lease, so the slot also returns if this process is killed.
    """
    task = ws.board.tasks.find(actor.task)
    if task is None or task.state not in STARTED:
        yield
        return
    over = threading.Event()

    def renew() -> None:
        try:
            while not over.wait(_RENEW_EVERY):
                ws.board.tasks.update(task.id, lent_until=time.time() + _LEASE_SECONDS)
        finally:
            ws.board.close()

    ws.board.tasks.update(task.id, lent_until=time.time() + _LEASE_SECONDS)
    transitions.refresh_board(ws)
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        over.set()
        renewer.join()
        ws.board.tasks.update(task.id, lent_until=None)
