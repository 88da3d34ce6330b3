"""Reading a task's work, and noting what the user has seen of it."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.worktrees import changes
from mux.worktrees.changes import Changes


@command("diff", first=Context.refreshed)
def diff(ctx: Context, task_id: int, *, stat: bool = False, seen: bool) -> tuple[Changes, str]:
    """The task's changes, and their text. With `seen`, they count as shown to the user."""
    work = changes.changes_of(ctx.ws, task_id)
    if seen:
        mark_seen(ctx, task_id, work.new, work.old)
    return work, ctx.ws.git.diff(work.old, work.new, stat=stat)


@command("diff.seen", first=None)
def mark_seen(ctx: Context, task_id: int, new: str, old: str = "") -> None:
    """Record that the user was shown the work up to the commit `new`."""
    if not ctx.by_agent:
        changes.mark_seen(ctx.ws, ctx.actor, task_id, Changes(old, new))


@command("diff.file_seen", user_only="mark a file as seen", first=None)
def mark_file(ctx: Context, task_id: int, digest: str, *, seen: bool) -> None:
    ctx.ws.board.seen_files.mark(task_id, digest, seen=seen)
