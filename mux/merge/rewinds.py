"""Takes a worktree back to the end of an earlier turn. What it held is saved, for an undo."""

from collections.abc import Mapping

from mux.config.schema import Config
from mux.errors import BadInput, Conflict, MuxError
from mux.git import commits
from mux.merge import base_sync
from mux.model import Action, Actor, FlagKind, LockedTask, Purpose, Task
from mux.model.operations import Rewind, Start, Sync
from mux.model.work import Point
from mux.ops import journal
from mux.ops.journal import UndoOptions
from mux.ops.task_locks import locked_task
from mux.runs.send_back import accepts_messages
from mux.tasks import cards
from mux.util.text import LABEL, listing, one_line, plain
from mux.workspace import Workspace
from mux.worktrees import setup_steps, snapshot
from mux.worktrees.snapshot import Snapshot

_FILES_NAMED = 30


def points(ws: Workspace, task_id: int) -> list[Point]:
    """The points that the task can be rewound to, oldest first. None precedes its last merge."""
    task = ws.board.tasks.get(task_id)
    if not (task.worktree and (fork := task.measured_from or task.fork)):
        raise MuxError(f"task {task_id} has no worktree to rewind", f"It is in {task.state}.")
    if task.run_id is None and task.adopted:
        raise MuxError(f"task {task_id} has not started", "So there is no turn to go back to.")
    merges = (o for o in ws.board.operations.of_task(task_id) if o.action is Action.MERGE)
    landed_at = max((merge.created_at for merge in merges if merge.stands), default=0)
    given = (o for o in ws.board.operations.of_kind(Start, task_id) if o.created_at > landed_at)
    starts = (start.began for start in given if start.began)
    found = [Point(0, task.created_at, "the start", *[[fork, fork], *starts][-1])]
    for number, turn in enumerate(ws.board.turns.of_task(task_id), 1):
        if turn.snapshot and turn.fork and turn.ended_at and turn.ended_at > landed_at:
            said = one_line(turn.prompt or turn.last_message or task.title, 80)
            found.append(Point(number, turn.ended_at, said, turn.fork, turn.snapshot))
    # Those from before an undone merge or discard are kept only until git prunes them.
    return [point for point in found if ws.git.commit_at(point.commit)]


def rewind(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    turn: int | None = None,
    *,
    message: str = "",
    tell_agent: bool = True,
) -> Rewind:
    """Go back to that turn, or else take back the last change. Its `text` says what was done.

    `message` is what the agent is to do instead.
    """
    cards.check_text(message, "message")
    with locked_task(ws, task_id) as task:
        base_sync.require_ready(ws, task, "rewind")
        taken = snapshot.of_worktree(ws, task)
        point = _choose(ws, task_id, taken, turn)
        tree, conflicts = _rebased(ws, point, taken.fork)
        if conflicts:
            raise Conflict(
                f"turn {point.number} conflicts with what task {task_id} has taken in since,"
                f" in {listing(conflicts)}",
                "Nothing was changed. Choose a later turn, or 0 to start over.",
            )
        where = f"the end of turn {point.number}" if point.number else "its start"
        if tree == taken.tree:
            raise MuxError(f"task {task_id} is as it was at {where}", "Nothing was changed.")
        told = tell_agent and accepts_messages(config, ws.board.card(task_id))
        notice = _notice(ws, f"has taken the files back to {where}", taken.tree, tree, message)
        head = _head_at(ws, task, point, taken)
        operation = Rewind(new=tree, head=head, text=f"went back to {where}", told=told)
        operation = base_sync.rewrite(ws, actor, task, taken, operation)
        ws.board.tasks.unflag(task_id, FlagKind.LANDING_FAILED)  # That was other work.
        setup_steps.refresh(ws, task, env)
        _tell(ws, actor, task_id, notice if told else "")
    return operation


class RewindHandler(base_sync.RewriteHandler[Rewind]):
    def undo(self, options: UndoOptions) -> None:
        with locked_task(self.ws, self.operation.task_id) as task:
            # Another undo may have come first.
            journal.require_undoable(self.ws, self.operation.id)
            _undo(self.ws, self.actor, task, self.operation)


def _undo(ws: Workspace, actor: Actor, task: LockedTask, undone: Rewind) -> None:
    """Restore what a rewind removed, keeping later changes."""
    base_sync.require_ready(ws, task, "rewind")
    taken = snapshot.of_worktree(ws, task)
    base = ws.git.wrap(undone.new)
    tree, conflicts = ws.git.merge_trees(base, taken.tree, undone.old, ws.location.checkout)
    if conflicts:
        raise Conflict(
            f"task {task.id} has changed {listing(conflicts)} since the rewind",
            f"Nothing was changed. `mux rewind {task.id} --list` shows the turns to go to instead.",
        )
    head = commits.read(ws.git, taken.commit).parents[0]
    head = undone.heads[0] if head == undone.head else head
    sync = Sync(new=tree, head=head, text="what it took is back", undoes=undone.id)
    base_sync.rewrite(ws, actor, task, taken, sync)
    notice = _notice(ws, "has undone the rewind, so the later work is back", taken.tree, tree, "")
    _tell(ws, actor, task.id, notice if undone.told else "")


def _choose(ws: Workspace, task_id: int, taken: Snapshot, turn: int | None) -> Point:
    known = points(ws, task_id)
    if turn is not None:
        for point in known:
            if point.number == turn:
                return point
        raise BadInput(
            f"task {task_id} has no snapshot of a turn {turn}",
            f"`mux rewind {task_id} --list` shows those that it has.",
        )
    # After a rewind, the files are those of the first turn that had them, not of the last.
    for number, point in enumerate(known):
        if _rebased(ws, point, taken.fork)[0] == taken.tree:
            return known[max(0, number - 1)]
    return known[-1]


def _rebased(ws: Workspace, point: Point, fork: str) -> tuple[str, list[str]]:
    """That turn's tree on the current fork, with any conflicts. A sync is never rewound."""
    if point.fork == fork:
        return ws.git.tree_of(point.commit), []
    return ws.git.merge_trees(point.fork, fork, point.commit, ws.location.checkout)


def _head_at(ws: Workspace, task: Task, point: Point, taken: Snapshot) -> str:
    """The new HEAD. Later commits are dropped, except after a sync or on the user's branch."""
    now = commits.read(ws.git, taken.commit).parents[0]
    if task.adopted or point.fork != taken.fork:
        return now
    has_no_work = point.commit == point.fork
    then = point.fork if has_no_work else commits.read(ws.git, point.commit).parents[0]
    return then if ws.git.contains(now, then) else now


def _notice(ws: Workspace, what: str, old: str, new: str, message: str) -> str:
    files = listing(list(ws.git.changed(old, new)), _FILES_NAMED)
    instruction = message.strip() or "Change nothing now, and wait for the next message."
    return plain(
        f"{LABEL} The user {what}. These differ from what you remember, so read them"
        f" again before you edit them: {files}\n\n{instruction}"
    )


def _tell(ws: Workspace, actor: Actor, task_id: int, notice: str) -> None:
    """Queue the message, if any. A stopped agent gets it when it is resumed."""
    if notice:
        ws.board.outbox.add(task_id, actor, Purpose.TEXT, notice)
    ws.wake_supervisor()
