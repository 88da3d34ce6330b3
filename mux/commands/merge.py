"""Merging, checking and publishing work. All three go through the merge queue in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.locks import Lock
from mux.merge import queue, radar, submit
from mux.merge.preflight import Options
from mux.model import Landing, State
from mux.views import availability as can
from mux.views import merge_preview
from mux.worktrees.changes import Changes, mark_seen

Outcomes = dict[int, str | MuxError]
"""What came of each task, or why it failed. One failure does not stop the others."""


@dataclass(frozen=True, kw_only=True)
class Merge(Options):
    """One task's merge. `preview` is the mark of the preview that the user confirmed, and `read`
    the commit whose diff they read. With either, exactly that work lands, or nothing.
    """

    task_id: int
    preview: str | None = None
    read: str | None = None

    @property
    def options(self) -> Options:
        """Plain options: the core compares them with the defaults, which no subclass equals."""
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})


@command("merge.list")
def in_review(ctx: Context) -> list[int]:
    """The ids of the tasks in `review` that could land on a branch now."""
    whole = (card.task for card in ctx.ws.board.cards(State.REVIEW) if not card.open_children)
    return [task.id for task in whole if task.worktree and not (task.parent or task.read_only)]


@command("merge.preview")
def preview(ctx: Context, wanted: Merge) -> merge_preview.Preview:
    """What the merge would do now. This changes nothing."""
    return merge_preview.of(ctx.ws, ctx.config, wanted.task_id, wanted.options, read=wanted.read)


@command("merge.confirm", user_only="merge")
def confirm(ctx: Context, wanted: Merge) -> Merge:
    """Tie the merge to what the user saw. Their consent covers only the warnings shown there."""
    ws, task_id, read = ctx.ws, wanted.task_id, wanted.read
    tied = replace(wanted, seen=wanted.seen or read is not None, preview=None, read=None)
    if wanted.preview is not None:
        now = preview(ctx, tied)
        if now.mark != wanted.preview:
            changed = f"task {task_id} has changed since it was shown, so nothing was merged"
            raise merge_preview.WorkChanged(changed, "Look at what it would land now.")
        anyway, override = wanted.anyway and now.blockers, wanted.override and now.unapproved
        tied = replace(tied, shown=now.tree, anyway=bool(anyway), override=bool(override))
    if read is not None and ws.board.tasks.get(task_id).worktree:
        mark_seen(ws, ctx.actor, task_id, Changes("", read))
        if ws.board.tasks.get(task_id).seen != read:
            raise MuxError(f"task {task_id} has changed since you read it", "Read it again.")
    return tied


@command("merge", guard=can.mergeable, user_only="merge")
def merge(ctx: Context, merges: Sequence[Merge], *, dry_run: bool = False) -> Outcomes:
    """Queue the merges, and wait for them. A dry run takes the options of the first for all."""
    if dry_run and merges:
        task_ids = [each.task_id for each in merges]
        found = dict(submit.dry_run(ctx.ws, task_ids, merges[0].options))
        return {task_id: found[task_id] for task_id in task_ids}
    return _wait_for(ctx, _submit(ctx, merges))


@command("check", guard=can.mergeable, user_only="run the check")
def check(ctx: Context, task_ids: Sequence[int]) -> Outcomes:
    return _wait_for(ctx, _submit(ctx, [Merge(task_id=each, lands=False) for each in task_ids]))


@command("merge.enqueue", guard=can.mergeable, user_only="merge")
def enqueue(ctx: Context, merges: Sequence[Merge]) -> dict[int, Landing | MuxError | None]:
    """Queue merges or checks, and leave them to the supervisor. None means "done already"."""
    queued = _submit(ctx, merges)
    ctx.ws.wake_supervisor()
    return queued


def _submit(ctx: Context, merges: Sequence[Merge]) -> dict[int, Landing | MuxError | None]:
    ws, config = ctx.ws, ctx.config
    if not (config.check or all(each.lands for each in merges)):
        raise BadInput("no check is configured", f'Put check = "COMMAND" in {ws.sources.private}.')
    wanted = {each.task_id: confirm(ctx, each).options for each in merges}
    queued: dict[int, Landing | MuxError | None] = dict.fromkeys(wanted)
    with ws.lock(Lock.BATCH):
        for task_id in radar.cleanest_first(ws, [*wanted]):
            try:
                options = wanted[task_id]
                queued[task_id] = submit.request(ws, config, ctx.actor, task_id, ctx.env, options)
            except MuxError as failure:
                queued[task_id] = failure
            except KeyboardInterrupt:
                queue.cancel(ws, [row for row in queued.values() if isinstance(row, Landing)])
                raise
    return queued


def _wait_for(ctx: Context, queued: dict[int, Landing | MuxError | None]) -> Outcomes:
    outcomes: Outcomes = {
        task_id: row if isinstance(row, MuxError) else "is done already"
        for task_id, row in queued.items()
    }
    rows = [row for row in queued.values() if isinstance(row, Landing)]
    for row in queue.wait_for(ctx.ws, rows, ctx.tell):
        outcomes[row.task_id] = queue.failure_of(row) or row.result
        for line in [] if row.has_failed else row.hint.splitlines():
            ctx.tell(f"task {row.task_id}: {line}")
    ctx.update_try()
    return outcomes
