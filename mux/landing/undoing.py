"""Takes back a merge or a discard."""

import time
from collections.abc import Mapping

from mux.errors import BadInput, MuxError
from mux.landing import merging, retiring, target
from mux.model import Action, Actor, Landing, Operation, Progress, State
from mux.tasks.locks import holding
from mux.workspace import Workspace
from mux.worktrees import snapshot, trash

KEPT_FOR_DAYS = 30


def choose(ws: Workspace, operation_id: int | None) -> Operation:
    """That operation, or the last one, provided that it can be undone."""
    operations = ws.board.operations
    if operation_id is None:
        for last in operations.undoable(limit=1):
            return last
        raise MuxError("there is nothing to undo", "Only merges and discards can be undone.")
    operation = operations.find(operation_id)
    if operation is None or operation.action not in (Action.MERGE, Action.DISCARD):
        raise BadInput(
            f"there is no merge or discard numbered {operation_id}", "`mux undo --list` shows them."
        )
    if operation.state is not Progress.DONE:
        raise MuxError(f"operation {operation.id} is {operation.state}", "See `mux undo --list`.")
    (newest,) = operations.undoable(operation.task_id, limit=1)
    if newest.id != operation.id:
        raise MuxError(
            f"task {operation.task_id} has a later {newest.action}",
            f"`mux undo {newest.id}` first.",
        )
    return operation


def request(
    ws: Workspace, actor: Actor, undone: Operation, env: Mapping[str, str], *, check: bool
) -> Landing | None:
    """Undo it now; or, if its commit has been built on or pushed, queue a revert and return that.

    For a merge, call this under the landing lock.
    """
    with holding(ws, undone.task_id) as task:
        undone = choose(ws, undone.id)
        if saved := retiring.saved_by(undone):
            trash.require_room(saved)
        elif undone.action is Action.DISCARD and task.state is not State.DISCARDED:
            raise MuxError(f"task {task.id} is on the board again", "There is nothing to undo.")
        if queued := ws.board.landings.queued_for(task.id):
            if queued.undoes == undone.id:
                return queued
            raise MuxError(
                f"task {task.id} is in the landing queue", "Try again when it is through."
            )
        branch, before, after = (undone.facts.get(key) for key in ("target", "before", "after"))
        tip = branch and ws.git.tip(branch)
        if not tip:  # A discard, or a merge into a branch that has since been deleted.
            before = after
        if before != after and (tip != after or ws.git.is_pushed(tip or "")):
            return merging.enqueue(
                ws,
                ws.config(),
                actor,
                env,
                check=check,
                task_id=task.id,
                target=branch,
                fork=after,
                snapshot=before,
                message=f'Revert "{task.title}"\n\nThis reverts commit {after}.\n',
                undoes=undone.id,
            )
        operation = ws.board.operations.begin(
            task.id, Action.UNDO, actor, undoes=undone.id, target=branch, before=after, after=before
        )
        target.move(ws, operation)
        conclude(ws, actor, operation)
        return None


def conclude(ws: Workspace, actor: Actor, operation: Operation) -> None:
    """The target is as it should be. Now the card and its worktree come back."""
    board, facts = ws.board, operation.facts
    undone = board.operations.get(facts["undoes"])
    columns: dict[str, object] = {
        "state": undone.facts["was"],
        "claimed_by": undone.facts["holder"],
    }
    parts = []
    if undone.action is Action.MERGE:
        columns |= undone.facts["card"]
        if facts["before"] != facts["after"]:
            how = "has a revert, " if "landing" in facts else "is back at "
            parts.append(f"{facts['target']} {how}{facts['after'][:10]}")
    if saved := retiring.saved_by(undone):
        columns |= retiring.bring_back(ws, operation, saved)
        parts.append(f"its worktree is back at {saved.worktree}")
    elif undone.action is Action.MERGE:  # The task went on, and is where it has got to since.
        columns = {**undone.facts["card"], "snapshot": None}
    if fork := columns.get("fork") or (saved and saved.fork):
        ws.git.set_ref(snapshot.fork_ref_of(undone.task_id), str(fork))
    result = "; ".join(parts) or f"it is back in {undone.facts['was']}"
    with board.transaction():
        board.operations.update(undone.id, state=Progress.UNDONE)
        board.operations.update(operation.id, state=Progress.DONE)
        board.operations.note(undone, result=result)
        if "landing" in facts:
            board.landings.update(facts["landing"], exit_code=0, result=result)
        text = f"the {undone.action} was undone: {result}"
        board.tasks.change(undone.task_id, actor, "undone", text, attention=None, **columns)
    ws.git.delete_refs(ws.git.refs(trash.refs_of(operation.id)))


def expire(ws: Workspace) -> None:
    """Let go of what has been undoable for long enough."""
    for operation in ws.board.operations.finished_before(time.time() - KEPT_FOR_DAYS * 86400):
        with holding(ws, operation.task_id):
            trash.empty(ws, operation.id, retiring.saved_by(operation))
            ws.board.operations.update(operation.id, state=Progress.EXPIRED)
