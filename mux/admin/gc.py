"""`mux gc`: lists mux's disk usage, and removes what is no longer needed.

An item is removed only if the board shows what it belonged to, and that it is no longer needed.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mux.agents import sandboxing
from mux.locks import Lock
from mux.merge import scratch, undo_ops
from mux.model import CLOSED, OperationState, State, Task
from mux.model.operations import Operation, Start
from mux.ops.task_locks import locked_task
from mux.sandbox import policies
from mux.workspace import Workspace
from mux.worktrees import (
    folders,
    lifecycle,
    operation_refs,
    readonly_checkout,
    snapshot,
    spare,
    trash,
)

_NOT_UNDOABLE = (OperationState.EXPIRED, OperationState.ROLLED_BACK)


@dataclass(frozen=True)
class Item:
    """Something that mux keeps on disk. `remove` is None if it must stay."""

    kind: str
    name: str
    size: int
    remove: Callable[[], None] | None = field(default=None, compare=False)


def survey(ws: Workspace, age: float) -> list[Item]:
    """List all that mux keeps. Leftovers, and items older than `age` seconds, are removable."""
    moment = time.time() - age
    tasks = {card.task.id: card.task for card in ws.board.cards()}
    all_operations = (op for task in tasks for op in ws.board.operations.of_task(task))
    operations = {op.id: op for op in all_operations if op.machine == ws.board.machine}
    live = [Path(worktree) for _, worktree, *_ in sorted(ws.board.tasks.places())]
    items = [Item("worktree", str(path), size_of([path])) for path in live]
    items += _kept_for_undo(ws, operations.values(), moment)
    items += _of_closed_tasks(ws, tasks.values(), moment)
    for log in (*lifecycle.logs(ws).glob("*.log"), *scratch.logs(ws).glob("*.log")):
        with suppress(FileNotFoundError):  # Its command has just passed, which removes the log.
            old = partial(log.unlink, missing_ok=True) if log.stat().st_mtime < moment else None
            items.append(Item("log", str(log), size_of([log]), old))
    if (caches := policies.caches_folder(ws)).exists():
        is_used = any(task.sandbox and task.worktree for task in tasks.values())
        remove = None if is_used else partial(folders.remove_tree, caches)
        items.append(Item("caches", str(caches), size_of([caches]), remove))
    for ahead in spare.folders_in_use(ws):
        items.append(
            Item("spare", str(ahead), size_of([ahead]), None if live else partial(spare.remove, ws))
        )
    return [*items, *_unaccounted(ws, tasks, operations, {*live})]


def size_of(paths: Iterable[Path]) -> int:
    """The disk usage of the paths, in bytes. Links are not followed."""
    total = 0
    for path in paths:
        walk = () if path.is_symlink() else os.walk(path)
        inside = (Path(folder, name) for folder, below, files in walk for name in (*below, *files))
        for entry in (path, *inside):
            with suppress(OSError):  # An agent has removed it meanwhile.
                total += entry.lstat().st_blocks * 512
    return total


def _kept_for_undo(ws: Workspace, operations: Iterable[Operation], moment: float) -> Iterator[Item]:
    refs = {ref.rpartition("/")[0] for ref in ws.git.refs("refs/mux/operations")}
    expiring = {operation.id for operation in ws.board.operations.finished_before(moment)}
    for operation in operations:
        saved = operation.saved
        bins = [path for path in trash.bins(ws, saved) if path.exists()] if saved else []
        name = f"{operation.action} {operation.id}, of task {operation.task_id}"
        if bins or operation_refs.prefix_of(operation.id) in refs:
            remove = None
            if operation.id in expiring or operation.state in _NOT_UNDOABLE:
                remove = partial(undo_ops.expire_operation, ws, operation, timeout=0)
            yield Item("trash" if bins else "rescue refs", name, size_of(bins), remove)


def _of_closed_tasks(ws: Workspace, tasks: Iterable[Task], moment: float) -> Iterator[Item]:
    """Closed tasks' screens, signals and prompts. Undo needs them, so they outlast the trash."""
    refs = {ref.rpartition("/")[0] for ref in ws.git.refs("refs/mux/tasks")}
    for task in tasks:
        if task.state not in CLOSED or task.worktree:
            continue
        if (files := undo_ops.run_files(ws, task)) or snapshot.refs_of(task.id) in refs:
            remove = partial(undo_ops.forget, ws, task.id) if task.state_at < moment else None
            yield Item("run files", f"task {task.id}", size_of(files), remove)
        if task.state is State.DONE and (kept := sandboxing.state_root(ws, task.id)).exists():
            yield Item("conversation", f"task {task.id}", size_of([kept]))


def _unaccounted(
    ws: Workspace, tasks: dict[int, Task], operations: dict[int, Operation], live: set[Path]
) -> Iterator[Item]:
    area = ws.area
    saved = (op.saved for op in operations.values() if op.saved)
    known = {*live, *(path for each in saved for path in trash.bins(ws, each))}
    known |= {area / ".gitignore", area / folders.TRASH, spare.folder(ws)}
    under_way = (op for op in operations.values() if op.state is OperationState.OPEN)
    known |= {Path(op.made.worktree) for op in under_way if isinstance(op, Start) and op.made}
    rebuilt = {trash.rebuild_folder(ws, op.id): op for op in operations.values()}
    for path in sorted({*area.glob("*"), *area.glob(f"{folders.TRASH}/*")} - known):
        remove = None
        if path == scratch.folder(ws):
            remove = partial(_clear_scratch, ws)
        elif readonly_checkout.is_readonly_checkout(path):
            remove = partial(readonly_checkout.clear, ws, path)
        elif path in rebuilt:
            remove = partial(_clear_rebuilt, ws, rebuilt[path].task_id, path)
        yield Item("leftover" if remove else "unknown", str(path), size_of([path]), remove)
    owned = {*map(snapshot.refs_of, tasks), *map(operation_refs.prefix_of, operations)}
    refs = ws.git.refs("refs/mux/tasks", "refs/mux/operations")
    for prefix in sorted({"/".join(ref.split("/")[:4]) for ref in refs} - owned):
        yield Item("unknown", prefix, 0)  # From a lost board; may be the only copy of work.


def _clear_scratch(ws: Workspace) -> None:
    with ws.lock(Lock.LANDING, timeout=0):
        scratch.clear(ws)


def _clear_rebuilt(ws: Workspace, task_id: int, path: Path) -> None:
    with locked_task(ws, task_id, timeout=0):
        folders.destroy(ws, path)
