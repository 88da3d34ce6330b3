"""Reading a task's work, and noting what the user has seen of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, GitFailed, RemoteFailed
from mux.locks import Lock
from mux.model import Card
from mux.model.work import Changes


@command("diff", first=Context.refreshed)
def diff(ctx: Context, task_id: int, *, stat: bool = False, seen: bool) -> tuple[Changes, str]:
    """The task's changes, and their text. With `seen`, they count as shown to the user."""
    work = current(ctx, task_id)
    if seen:
        mark_seen(ctx, task_id, work.new, work.old)
    return work, ctx.ws.git.diff(work.old, work.new, stat=stat)


@command("diff.current", first=None)
def current(ctx: Context, task_id: int, watching: bool = False) -> Changes:
    from mux.worktrees import changes

    notes = push_work(ctx, task_id) if ctx.ws.board.tasks.get(task_id).worktree else []
    work = changes.changes_of(ctx.ws, task_id, watching=watching)
    return replace(work, notes=[*work.notes, *notes])


@command("work.push", first=None, runs_on="owner if reachable")
def push_work(ctx: Context, task_id: int) -> list[str]:
    """Call this before reading work that may be on another machine, which then pushes it.

    Returns the new snapshot's notes, since they are not on the card.
    """
    from mux.worktrees import shared_snapshots, snapshot

    ws = ctx.ws
    if name := ws.other_owner(task_id):  # It is lost, or did not answer in time.
        owner = ws.board.machines.named(name)
        if owner and not (owner.is_lost or owner.facts.pushes):
            raise _not_shared(task_id, name)
    if not (ctx.is_remote and (taken := snapshot.measure(ws, task_id))):
        return []
    if not ws.remote:
        raise _not_shared(task_id, str(ws.board.machine))
    shared_snapshots.push(ws, [task_id])
    return taken.notes


def _not_shared(task_id: int, machine: str) -> BadInput:
    return BadInput(
        f"task {task_id} is on the machine {machine}, which shares no work",
        "Set `remote` under [machine] there.",
    )


def measure_again(ctx: Context, task_ids: Sequence[int]) -> None:
    """Take new snapshots, so that verdicts on work that has since changed expire."""
    from mux.worktrees import snapshot

    for task_id in task_ids:
        with suppress(GitFailed, RemoteFailed, snapshot.NotPushed):  # Its last snapshot is used.
            if not ctx.ws.board.operations.open_on(task_id):
                push_work(ctx, task_id)
                snapshot.measure(ctx.ws, task_id)


def with_own_edits(ctx: Context, card: Card) -> Card:
    """The card once its worktree has been read again, if that is on this machine."""
    if not ctx.ws.board.is_elsewhere(card.task):
        measure_again(ctx, [card.task.id])
    return ctx.card(card.task.id)


@command("diff.seen", first=None, runs_on="owner if reachable")
def mark_seen(ctx: Context, task_id: int, new: str, old: str = "") -> None:
    """Record that the user was shown the work up to `new`, if that is still the latest snapshot."""
    from mux.worktrees import snapshot

    ws = ctx.ws
    if not ctx.actor.is_agent:
        with ws.lock(Lock.SNAPSHOT, task_id):
            task = ws.board.tasks.get(task_id)
            if task.worktree and task.snapshot == new != task.seen:
                ws.git.hold(snapshot.seen_ref_of(task_id), new, task.shareable or old)
                ws.board.tasks.update(task_id, seen=new)


@command("diff.file_seen", user_only="mark a file as seen", first=None)
def mark_file(ctx: Context, task_id: int, digest: str, *, seen: bool) -> None:
    ctx.ws.board.seen_files.mark(task_id, digest, seen=seen)
