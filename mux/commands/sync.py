"""Bringing the base into worktrees, sending failures back, and finding conflicts to come."""

from mux.commands import pulls
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.locks import Lock
from mux.model import STARTED, PredictedConflict
from mux.model.syncs import SendBackResult
from mux.ops.task_locks import TASK_LOCK_TIMEOUT
from mux.views import availability as can


@command("sync", guard=can.started, user_only="sync a task", runs_on="owner", updates_try=True)
def sync(
    ctx: Context, task_id: int, *, tell_agent: bool = True, fetch: bool = True
) -> SendBackResult:
    """Take in the base, and send a conflict or the last landing's failure to the agent."""
    from mux.merge import feedback

    ws, config = ctx.ws, ctx.config
    with ws.lock(Lock.SEND_BACK, task_id, timeout=TASK_LOCK_TIMEOUT):
        return feedback.sync_and_tell(
            ws, config, ctx.actor, task_id, ctx.env, tell_agent=tell_agent, fetch=fetch
        )


@command("send_back", guard=can.has_failure, user_only="send work back", runs_on="owner")
def send_back(ctx: Context, task_id: int) -> str:
    """Send the agent what keeps its work from landing: here, or else in its pull request."""
    from mux.merge import feedback

    card = ctx.card(task_id)
    if feedback.failure_to_fix(ctx.ws, card) or card.conflicts_with_base:
        return str(sync(ctx, task_id))
    if card.pull:
        return pulls.send_feedback(ctx, task_id)
    raise MuxError(
        f"task {task_id} has no failure to send back",
        f"`mux check {task_id}` runs the check, and `mux send {task_id}` sends your own words.",
    )


@command("sync.all", user_only="sync a task")
def sync_all(ctx: Context, *, tell_agent: bool) -> dict[int, SendBackResult | MuxError | None]:
    """Sync every started task, fetching each base once. None stands for a task that is busy."""
    from mux.merge import radar
    from mux.worktrees import remote_bases

    ws = ctx.ws
    tasks = [task for task in ws.board.tasks.with_worktree(anywhere=True) if task.state in STARTED]
    for base in dict.fromkeys(task.base for task in tasks):
        remote_bases.refresh(ws, base, ctx.env)
    done: dict[int, SendBackResult | MuxError | None] = dict.fromkeys(sorted(t.id for t in tasks))
    for task_id in done:
        if ctx.card(task_id).is_at_rest and not ws.board.landings.queued_for(task_id):
            try:
                done[task_id] = sync(ctx, task_id, tell_agent=tell_agent, fetch=bool(ws.remote))
            except MuxError as error:
                done[task_id] = error
    radar.scan(ws)
    return done


@command("conflicts", first=Context.refreshed)
def conflicts(ctx: Context) -> list[PredictedConflict]:
    from mux.merge import radar

    return radar.sweep(ctx.ws)
