"""Ending a race: comparing its tasks, and picking one."""

from collections.abc import Sequence

from mux.commands import diff, discard, merge, review
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model.operations import Operation
from mux.tasks import race_pick
from mux.views import availability as can
from mux.views import comparison
from mux.views.merge_preview import WorkChanged


@command("compare", guard=can.in_race)
def measure(
    ctx: Context, task_ids: Sequence[int], *, check: bool = False, for_review: bool = False
) -> list[int]:
    """Snapshot the tasks to compare, and return their ids. One id stands for its race.

    With `check`, the user's finished work that has no verdict is checked. `for_review` refuses at
    once if the reviewers could not be asked afterwards.
    """
    from mux.review import review_run

    ws = ctx.ws
    field = comparison.tasks_to_compare(ws, task_ids)
    if for_review:
        review.review.prepare(ctx)
        review_run.require_reviewers(ws, ctx.config)
    diff.measure_again(ctx, field)
    if check and not ctx.actor.is_agent and ctx.config.check:
        due = comparison.unchecked(comparison.compare(ws, field))
        for outcome in merge.check(ctx, due).values():
            if isinstance(outcome, MuxError):
                ctx.tell(outcome.message)
    return field


@command("pick", guard=can.in_race, user_only="pick the winner of a race")
def pick(ctx: Context, task_id: int, shown: str | None = None) -> list[Operation]:
    """Keep this task, and return the discards of the others. `shown` is the tree the user saw."""
    if shown is not None:
        diff.measure_again(ctx, [task_id])
        if (ctx.ws.board.tasks.get(task_id).tree or "") != shown:
            changed = f"task {task_id} has changed since it was shown, so nothing was picked"
            raise WorkChanged(changed, "Compare the race again.")
    done = [discard.discard(ctx, loser) for loser in race_pick.keep(ctx.ws, ctx.actor, task_id)]
    return [ctx.ws.board.operations.get(each.operation) for each in done if each]
