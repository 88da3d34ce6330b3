"""The steps that all undos of a merge or a discard share: bringing back the card and worktree."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, TypeVar

from mux.errors import MuxError
from mux.locks import Lock
from mux.model import (
    ALL_FLAGS,
    Actor,
    Flag,
    FlagKind,
    LockedTask,
    OperationState,
    Outcome,
    State,
    Status,
    Task,
    TaskEvent,
)
from mux.model.operations import (
    Closing,
    Discard,
    Merge,
    MergeUndo,
    Operation,
    PullMerge,
    Restore,
    Saved,
    Undo,
)
from mux.ops import journal
from mux.ops.journal import Handler, UndoOptions
from mux.ops.task_locks import locked_task
from mux.tasks import hierarchy, pull_owners, race_pick, transitions, turns
from mux.util.text import count
from mux.workspace import Workspace
from mux.worktrees import earlier_rounds, in_place, naming, snapshot, trash

Closed = TypeVar("Closed", bound=Closing)


class RestorableHandler(Handler[Closed]):
    """The handler of a kind that is undone by a `Restore`."""

    def undo(self, options: UndoOptions) -> None:
        ws, undone = self.ws, self.operation
        with locked_task(ws, undone.task_id) as task:
            if isinstance(undone, Discard):
                if task.parent:
                    _require_parent(ws, task, undone)
                if not undone.to_restore and task.state is not State.DISCARDED:
                    hint = "There is nothing to undo."
                    raise MuxError(f"task {task.id} is on the board again", hint)
            require_restorable(ws, task, Closing, undone.id)
            _restore(ws, self.actor, task, undone)


class RestoreHandler(Handler[Restore]):
    def apply(self, task: LockedTask) -> None:
        """Bring back the task. Its subtasks go first, so that recovering this finishes them too."""
        ws, undo = self.ws, self.operation
        undone = ws.board.operations.get_as(Closing, undo.undoes)
        for part in subtask_discards(ws, undone):
            if part.along == undone.id:
                with locked_task(ws, part.task_id) as child:
                    _restore(ws, self.actor, child, part)
        columns, parts = bring_back(ws, undo, undone)
        if isinstance(undone, PullMerge):
            parts.append(f"{undone.pull} stays merged")
        elif back := hierarchy.open_children(ws, task.id):
            parts.append(f"{count(len(back), 'subtask')} came back with it")
        finish(ws, self.actor, undo, undone, columns, parts)

    recover = apply


def _restore(ws: Workspace, actor: Actor, task: LockedTask, undone: Closing) -> None:
    undo = ws.board.operations.begin(task, actor, Restore(undoes=undone.id))
    RestoreHandler(ws, actor, undo).apply(task)


def subtask_discards(ws: Workspace, operation: Operation) -> list[Discard]:
    """The discards of subtasks, at any depth, that were part of this one and are not undone."""
    found = []
    for child in ws.board.tasks.children(operation.task_id):
        for last in ws.board.operations.undoable(child.id, limit=1):
            if isinstance(last, Discard) and last.along == operation.id:
                found += [last, *subtask_discards(ws, last)]
    return found


def require_restorable(
    ws: Workspace, task: LockedTask, kind: type[Closed], operation_id: int
) -> Closed:
    """Read the operation again, now that nothing can change it. Raises if it cannot be undone."""
    undone = ws.board.operations.get_as(kind, journal.require_undoable(ws, operation_id).id)
    parts: list[Closing] = [*subtask_discards(ws, undone), undone]
    for each in parts:
        pull_owners.require_unadopted(ws, each.task_id)
        now = each.saved and trash.locate(ws, each.saved)
        if now and each.to_restore:
            now = in_place.for_undo(ws, ws.board.tasks.get(each.task_id), now)
        if now != each.saved:
            each.saved = now  # The repository has moved, or an adopted folder has changed.
            ws.board.operations.save(each)
        if each.to_restore:
            trash.require_free_paths(each.to_restore)
    if (queued := ws.board.landings.queued_for(task.id)) and queued.undoes != undone.id:
        raise MuxError(f"task {task.id} is in the merge queue", "Try again when it is through.")
    return undone


def _require_parent(ws: Workspace, task: Task, discard: Discard) -> None:
    whole = ws.board.operations.find(discard.along)
    if whole and whole.state is OperationState.DONE:
        raise MuxError(
            f"task {task.id} was discarded with its parent",
            f"`mux undo {whole.id}` brings back both.",
        )
    hierarchy.require_parent(ws, task.parent or 0)


def bring_back(ws: Workspace, undo: Undo, undone: Closing) -> tuple[dict[str, Any], list[str]]:
    """Restore any worktree. Returns the card's columns for `finish`, and what to tell the user."""
    saved, held = undone.to_restore, {"claimed_by": undone.holder}
    if not saved:  # After a merge, the task has gone on, and stays where it is.
        return held if isinstance(undone, Discard) else {}, []
    where = "still" if saved.in_place else "back at"
    said = f"its worktree is {where} {saved.worktree}"
    if saved.moved_from:
        said = f"{saved.moved_from} has changed and is left alone, so it is in {saved.worktree}"
    return held | _restore_worktree(ws, undo, saved), [said]


def finish(
    ws: Workspace,
    actor: Actor,
    undo: Undo,
    undone: Closing,
    columns: dict[str, Any],
    parts: list[str],
    flag: Flag | None = None,
) -> None:
    """End both operations, and update the card. `parts` say what was done."""
    board = ws.board
    if fork := columns.get("fork"):
        ws.git.set_ref(snapshot.fork_ref_of(undo.task_id), fork)
    undone.result = result = "; ".join(parts) or f"it is back in {undone.was}"
    with board.transaction():
        board.operations.update(undone.id, state=OperationState.UNDONE)
        board.operations.update(undo.id, state=OperationState.DONE)
        board.operations.save(undone)
        board.landings.stop_requeueing(undo.task_id)
        if isinstance(undo, MergeUndo) and undo.landing:
            board.landings.land(undo.landing, result)
        if undone.to_restore or isinstance(undone, Discard):
            transitions.apply(board, undo.task_id, TaskEvent.UNDO, undone.was)
        board.tasks.unflag(undo.task_id, *ALL_FLAGS)
        if isinstance(undone, Merge) and not undone.to_restore and undone.before != undone.after:
            _return_work(ws, undone)
        if isinstance(undone, Discard):
            turns.flag_question_again(ws, undo.task_id)
        if flag:
            board.tasks.add_flag(undo.task_id, flag)
        text = f"the {undone.action} was undone: {result}"
        board.tasks.change(undo.task_id, actor, "undone", text, seen=None, **columns)
        if isinstance(undone, Discard) and not undone.along:
            race_pick.take_back(ws, actor, undone)
    trash.empty(ws, undo.id, None)


def back_to_review(ws: Workspace, undone: Operation) -> bool:
    """Offer the work that an undo gave back, unless a turn's end will. True if it is in review.

    Only a merge since then can have moved the card to `doing` without its agent.
    """
    board, task_id = ws.board, undone.task_id
    card, turn = board.card(task_id), board.turns.last_of(task_id)
    was_merged = any(merge.id >= undone.id for merge in board.operations.of_kind(Merge, task_id))
    has_finished = card.status is Status.IDLE or (turn and turn.outcome is Outcome.COMPLETED)
    is_free = card.is_at_rest and not (card.queued or card.awaited)
    if was_merged and has_finished and is_free and card.task.state is State.DOING:
        transitions.apply(board, task_id, TaskEvent.MOVE_TO_WORK, State.REVIEW)
        return True
    return card.task.state is State.REVIEW


def _return_work(ws: Workspace, merge: Merge) -> None:
    """Update the card of a kept or reopened task whose merge was undone."""
    turn = ws.board.turns.last_of(merge.task_id)
    if back_to_review(ws, merge) and turn and turn.started_at > merge.created_at:
        # The user may expect `mux run --merge` to land that turn's work.
        why = "its merge was undone, so it waits for `mux merge`"
        ws.board.tasks.add_flag(merge.task_id, Flag(FlagKind.UNDONE, why))


def _restore_worktree(ws: Workspace, undo: Undo, saved: Saved) -> dict[str, Any]:
    """Restore the worktree, and return the card's columns that name it."""
    if not undo.branch:
        with ws.lock(Lock.REPOSITORY):
            branch = saved.branch
            if not (saved.in_place or _can_have_branch(ws, saved)):
                task = ws.board.tasks.get(undo.task_id)
                branch = naming.free_names(ws, replace(task, title=f"{task.title[:30]} again"))[0]
            undo.branch = branch
            ws.board.operations.save(undo)
    git = trash.restore(ws, saved, undo.branch)
    if saved.in_place:
        earlier_rounds.uncommit(ws, saved)
    # If someone has emptied both the trash and the reflogs, only the branch's commits are left.
    work = ws.git.commit_at(saved.snapshot) or git.line("rev-parse", "HEAD")
    ws.git.hold(snapshot.ref_of(undo.task_id), work, saved.fork)
    return {
        "worktree": saved.worktree,
        "git_dir": str(git.git_dir),
        "branch": undo.branch,
        "adopted": saved.adopted and undo.branch == saved.branch,
        "in_place": saved.in_place,
        "snapshot": work,
        "measured_from": saved.fork,
        "fork": saved.fork,
    }


def _can_have_branch(ws: Workspace, saved: Saved) -> bool:
    """Whether the branch name is free or, for an adopted branch, unmoved and not checked out."""
    branch = saved.branch
    if saved.adopted and saved.tip and ws.git.tip(branch) == saved.tip:
        return all(c.branch != branch for c in ws.git.checkouts(ws.location.checkout))
    above = map(str, PurePosixPath(branch).parents[:-1])
    return not (ws.git.refs(f"refs/heads/{branch}") or any(map(ws.git.tip, above)))
