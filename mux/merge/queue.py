"""The landing queue. Whoever holds the landing lock drains its rows, a batch at a time."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import count

from mux.agents import environment
from mux.errors import BoardUnreachable, Busy, GitFailed, MuxError, RemoteUnreachable
from mux.locks import Lock
from mux.merge import (
    activity,
    messages,
    outcomes,
    radar,
    scratch,
    summaries,
    target,
)
from mux.merge.batch import Batch, Outgrown
from mux.merge.recovery import handler_of, recover_moves
from mux.merge.retries import Retries
from mux.model import SUPERVISOR, Action, Actor, Landing, Task
from mux.model.operations import Operation
from mux.ops import archive, journal
from mux.ops.task_locks import locked_task
from mux.workspace import Workspace
from mux.worktrees import setup_steps, snapshot

_SMALL_BATCH = 4
LARGEST_BATCH = 64
"""Each task of a batch holds a lock, and so an open file, while the target moves."""
_ATTEMPTS = 5
_GROWS_FOR = 600.0
"""Seconds for which a merge lets later ones join its batch."""
Tell = Callable[[str], None]


def _quietly(*_: str) -> None:
    """Print nothing. The progress is in the event log anyway."""


def wait_for(
    ws: Workspace,
    landings: Sequence[Landing],
    tell: Tell = _quietly,
    take_over: Callable[[Task], None] | None = None,
) -> list[Landing]:
    """Wait for the outcome of these rows, draining the queue unless another process does.

    Ctrl-C takes them out of the queue. After a kill they stay, and the supervisor lands them.
    A task of a lost machine is passed to `take_over`; without that, the wait fails.
    """
    board = ws.board
    cursor, waiter = board.events.cursor(), activity.WaitReporter(ws, tell)

    def announce() -> None:
        nonlocal cursor
        for event in board.events.since(cursor):
            cursor = event.id
            if event.kind == "landing":
                tell(event.text)

    try:
        while waiting := [r for r in landings if board.landings.get(r.id).is_queued]:
            own = []
            for row in waiting:
                if not (owner := ws.other_owner(row.task_id)):
                    own.append(row.id)
                elif board.machines.is_lost(owner):
                    (take_over or ws.require_here)(board.tasks.get(row.task_id))
            try:
                if own:
                    drain(ws, announce, until=own, timeout=0.2)
                else:
                    time.sleep(0.2)
            except Busy:  # Another process is draining, and may get to these rows.
                waiter.report()
            announce()
    except (KeyboardInterrupt, RemoteUnreachable) as error:
        cancel(ws, landings)
        begun = [row.task_id for row in landings if not board.landings.get(row.id).has_failed]
        if begun and isinstance(error, KeyboardInterrupt):
            tell(f"too late to cancel {activity.name_tasks(begun)}; `mux ls` shows the outcome")
        raise
    while landings and not board.landings.queued():  # Another drainer may still be at the hooks.
        with suppress(Busy), ws.lock(Lock.LANDING, timeout=0.2):
            break
        waiter.report()
    return [board.landings.get(row.id) for row in landings]


def cancel(ws: Workspace, landings: Sequence[Landing]) -> None:
    """Take rows out of the queue, unless their target has begun to move."""
    for row in landings:
        if not ws.board.operations.open_on(row.task_id):
            outcomes.record_failure(ws, row, MuxError("the landing was cancelled"), cancelled=True)
    _unpin(ws)


def undo(
    ws: Workspace,
    actor: Actor,
    operation_id: int,
    env: Mapping[str, str],
    *,
    check: bool = True,
    message: str | None = None,
    tell: Tell = _quietly,
) -> Operation:
    """Undo that operation, and return it. Its `result` describes this."""
    messages.require_usable(message)
    undone = journal.require_undoable(ws, operation_id)
    is_merge = undone.action is Action.MERGE
    with activity.landing_lock(ws, tell) if is_merge else nullcontext():
        if is_merge:
            recover_moves(ws)
        revert = handler_of(ws, actor, undone).undo(journal.UndoOptions(env, check, message or ""))
    if revert and (failure := wait_for(ws, [revert], tell)[0].failure):
        raise failure
    with suppress(MuxError):  # Only what the cards show depends on it.
        if (task := ws.board.tasks.get(undone.task_id)).worktree:
            archive.final_snapshot(ws, task)
    _update_radar(ws)
    with suppress(Busy), locked_task(ws, undone.task_id) as task:
        setup_steps.refresh(ws, task, env, tell)
    return ws.board.operations.get(undone.id)


def drain(
    ws: Workspace,
    announce: Callable[[], None] = _quietly,
    *,
    until: Collection[int] = (),
    timeout: float = 0,
) -> None:
    """Land the queued rows; with `until`, stop once those rows have finished."""
    with ws.lock(Lock.LANDING, timeout=timeout):
        recover_moves(ws)
        scratch.clear(ws)
        restarts: Counter[int] = Counter()
        # An interrupted batch starts over, so a large one might never finish.
        most = _SMALL_BATCH if activity.is_recorded(ws) else LARGEST_BATCH
        retries = Retries(ws)
        while rows := _next_batch(ws, until, most, retries):
            waiting = len(ws.board.landings.queued())
            try:
                activity.begin(ws, "the landing", [row.task_id for row in rows])
                rows = summaries.with_messages(ws, rows, announce)
                with target.of(ws).locked(rows[0], partial(_report, ws, rows[0], announce)):
                    Batch(ws, rows, announce, retries, partial(_can_grow, ws, rows, most)).run()
            except (BoardUnreachable, RemoteUnreachable):
                raise  # The work is not at fault, so the rows stay queued.
            except Outgrown as error:
                ws.board.events.add(None, Actor(rows[0].actor), "landing", f"{error}")
                continue
            except target.Moved as error:
                recover_moves(ws)  # A batch that loses a task cannot record any of its moves.
                text = f"{error}; starting over"
                ws.board.events.add(None, Actor(rows[0].actor), "landing", text)
                if len(ws.board.landings.queued()) >= waiting:
                    restarts.update(row.id for row in rows)
                keeps_moving = MuxError(f"`{rows[0].target}` keeps moving", "Try again.")
                for row in rows:
                    if restarts[row.id] >= _ATTEMPTS:
                        outcomes.record_failure(ws, row, keeps_moving)
            except (MuxError, OSError) as error:
                for row in rows:
                    retries.retry_or_fail(row, error)
            most = _size_after(ws, rows, most)
        activity.end(ws)
        _unpin(ws)
    _update_radar(ws)


def _report(ws: Workspace, row: Landing, announce: Callable[[], None], text: str) -> None:
    ws.board.events.add(row.task_id, Actor(row.actor), "landing", text)
    announce()


def _update_radar(ws: Workspace) -> None:
    with suppress(GitFailed):  # One task that cannot be read keeps no other from landing.
        radar.scan(ws)


def _size_after(ws: Workspace, rows: Sequence[Landing], most: int) -> int:
    """The next batch size. It shrinks after failures, which waste the commits built on them."""
    left = sum(ws.board.landings.get(row.id).is_queued for row in rows)
    if 2 * left > len(rows):
        return max(_SMALL_BATCH, most // 2)
    return min(LARGEST_BATCH, 2 * most)


def _wait_for_rows(ws: Workspace, until: Collection[int], retries: Retries) -> list[Landing]:
    """Wait for queued rows that are not delayed. Empty only when nothing is left to do."""
    for attempt in count():
        with ws.lock(Lock.BATCH):
            queued = ws.board.landings.queued()
        if not queued or (until and not any(row.id in until for row in queued)):
            break
        if due := [row for row in queued if retries.is_due(row)]:
            return due
        if not attempt:
            activity.begin(ws, "a landing that your own git command holds up")
        time.sleep(0.2)
    return []


def _next_batch(
    ws: Workspace, until: Collection[int], most: int, retries: Retries
) -> list[Landing]:
    """The oldest rows that can be checked together, those with the fewest conflicts first."""
    if not (queued := _wait_for_rows(ws, until, retries)):
        return []
    rows = {row.task_id: row for row in _alike(ws, queued[0], queued)[:most]}
    if len(rows) > 1:
        _update_radar(ws)
    return [rows[task_id] for task_id in radar.cleanest_first(ws, list(rows))]


def _alike(ws: Workspace, first: Landing, rows: Sequence[Landing]) -> list[Landing]:
    def batch_key(row: Landing) -> tuple[object, ...]:
        alone = row.id if row.undoes or row.publishes or row.timeouts or not row.lands else None
        terms = row.target, row.check_command, row.setup_command, row.time_limit
        return alone, *terms, ws.board.tasks.get(row.task_id).sandbox

    key = batch_key(first)
    return [row for row in rows if batch_key(row) == key]


def _can_grow(ws: Workspace, rows: Sequence[Landing], most: int) -> bool:
    """Whether the user has since merged more work that, like these rows, has passed by itself.

    One run for all then ends sooner than this run and another. It is rarely spent on a failure.
    """
    newest, began = max(row.id for row in rows), min(row.created_at for row in rows)
    later = [row for row in ws.board.landings.queued() if row.id > newest]
    if not later or len(rows) >= most or time.time() - began > _GROWS_FOR:
        return False
    joining = _alike(ws, rows[0], later)
    if not joining or any(row.actor == SUPERVISOR.name for row in (*rows, *joining)):
        return False
    cards = ws.board.cards_of([row.task_id for row in (*rows, *joining)])
    return all(card.has_passed for card in cards)


def _unpin(ws: Workspace) -> None:
    """Delete the snapshot refs and saved environments of rows that have left the queue."""
    landings = ws.board.landings
    for ref, commit in ws.git.refs(snapshot.PINS).items():
        task_id = int(ref.rpartition("/")[2])
        with suppress(MuxError), locked_task(ws, task_id, timeout=0):  # Or the next drain does it.
            last = landings.last_for(task_id)
            if not last or not (last.is_queued or last.is_sent_back):
                environment.landing_env_file(ws, task_id).unlink(missing_ok=True)
                ws.git.delete_refs({ref: commit})
