"""Bringing the base into worktrees, and finding the tasks that will conflict."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.locks import Lock
from mux.merge import feedback, radar
from mux.merge.feedback import SendBackResult
from mux.model import STARTED, PredictedConflict
from mux.ops.task_locks import TASK_LOCK_TIMEOUT
from mux.views import availability as can
from mux.worktrees import remote_bases


@command("sync", guard=can.started, user_only="sync a task", runs_on="owner", updates_try=True)
def sync(
    ctx: Context, task_id: int, *, tell_agent: bool = True, fetch: bool = True
) -> SendBackResult:
    """Take in the base, and send a conflict or the last landing's failure to the agent."""
    ws, config = ctx.ws, ctx.config
    with ws.lock(Lock.SEND_BACK, task_id, timeout=TASK_LOCK_TIMEOUT):
        return feedback.sync_and_tell(
            ws, config, ctx.actor, task_id, ctx.env, tell_agent=tell_agent, fetch=fetch
        )


@command("sync.all", user_only="sync a task")
def sync_all(ctx: Context, *, tell_agent: bool) -> dict[int, SendBackResult | MuxError | None]:
    """Sync every started task, fetching each base once. None stands for a task that is busy."""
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
    return radar.sweep(ctx.ws)
