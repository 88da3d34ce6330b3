"""Merging, checking and publishing work. All three go through the merge queue in the same way."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial

from mux.commands import diff
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, GitFailed, MuxError
from mux.locks import Lock
from mux.model import Landing, State
from mux.model.merge_options import Options
from mux.views import availability as can
from mux.views import merge_preview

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
    diff.push_work(ctx, wanted.task_id)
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
        diff.mark_seen(ctx, task_id, read)
        if ws.board.tasks.get(task_id).seen != read:
            raise MuxError(f"task {task_id} has changed since you read it", "Read it again.")
    return tied


@command("merge", guard=can.mergeable, user_only="merge")
def merge(ctx: Context, merges: Sequence[Merge], *, dry_run: bool = False) -> Outcomes:
    """Queue the merges, and wait for them. A dry run takes the options of the first for all."""
    from mux.merge import submit

    if dry_run and merges:
        task_ids = [each.task_id for each in merges]
        parents = (ctx.ws.board.tasks.get(task_id).parent for task_id in task_ids)
        for task_id in {*task_ids, *filter(None, parents)}:
            with suppress(GitFailed):  # Its last snapshot is used.
                diff.push_work(ctx, task_id)
        would_push = partial(_would_push, ctx)
        found = dict(submit.dry_run(ctx.ws, task_ids, merges[0].options, would_push))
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
    from mux.merge import queue, radar

    ws, config = ctx.ws, ctx.config
    if not (config.check or all(each.lands for each in merges)):
        raise BadInput("no check is configured", f'Put check = "COMMAND" in {ws.sources.private}.')
    wanted = {each.task_id: confirm(ctx, each).options for each in merges}
    queued: dict[int, Landing | MuxError | None] = dict.fromkeys(wanted)

    def request(task_ids: Iterable[int]) -> None:
        for task_id in task_ids:
            try:
                options = wanted[task_id]
                queued[task_id] = _request(ctx, task_id, options, _gates(ctx, options))
            except MuxError as failure:
                queued[task_id] = failure
            except KeyboardInterrupt:
                queue.cancel(ws, [row for row in queued.values() if isinstance(row, Landing)])
                raise

    in_order = radar.cleanest_first(ws, [*wanted])
    # Not under the lock: a takeover waits for the landing under way, which waits for this lock.
    request(elsewhere := [task_id for task_id in in_order if ws.other_owner(task_id)])
    with ws.lock(Lock.BATCH):
        request(task_id for task_id in in_order if task_id not in elsewhere)
    return queued


@command("merge.request", user_only="merge", first=None, runs_on="owner")
def _request(ctx: Context, task_id: int, options: Options, gates: list[str]) -> Landing | None:
    """Queue the work on the task's machine, which must have all of the caller's `gates`."""
    from mux.merge import submit

    for name in set(gates) - set(_gates(ctx, options)):
        raise missing_gate_error(ctx, task_id, name)
    return submit.request(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, options)


def _gates(ctx: Context, options: Options) -> list[str]:
    config = ctx.config
    has_panel = config.review.voters and config.review.gate and options.lands
    gates = {
        "check": config.check and options.check,
        "reviewers": has_panel and not options.override,
        "machine.remote": ctx.ws.remote,
    }
    return [name for name, applies in gates.items() if applies]


def missing_gate_error(ctx: Context, task_id: int, name: str) -> BadInput:
    return BadInput(
        f"task {task_id} is on the machine {ctx.ws.board.machine}, which has no `{name}`",
        "Configure it there too, best in the team's .mux.toml.",
    )


@command("pr.dry_run", first=None, runs_on="owner if reachable")
def _would_push(ctx: Context, task_id: int, target: str, fork: str, work: str) -> str:
    from mux.pulls import rounds

    return rounds.dry_run(ctx.ws, ctx.ws.board.tasks.get(task_id), target, fork, work)


@command("take_over", first=None, runs_on="owner")
def _take_over(ctx: Context, task_id: int) -> None:
    """Do nothing. Any command for the owner takes the task over if its machine is lost."""


def _wait_for(ctx: Context, queued: dict[int, Landing | MuxError | None]) -> Outcomes:
    from mux.merge import queue

    outcomes: Outcomes = {
        task_id: row if isinstance(row, MuxError) else "is done already"
        for task_id, row in queued.items()
    }
    rows = [row for row in queued.values() if isinstance(row, Landing)]
    for row in queue.wait_for(ctx.ws, rows, ctx.tell, lambda task: _take_over(ctx, task.id)):
        outcomes[row.task_id] = row.failure or row.result
        for line in [] if row.has_failed else row.hint.splitlines():
            ctx.tell(f"task {row.task_id}: {line}")
    ctx.update_try()
    return outcomes
