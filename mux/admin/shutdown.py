"""`mux down`: stops every run, the supervisor and the tmux server. All work is kept."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from mux.errors import BadInput, Busy, GitFailed, MuxError, RemoteFailed, TmuxFailed
from mux.locks import Lock
from mux.merge import background_check
from mux.model import STARTED, SUPERVISOR, Actor, Cause
from mux.model.operations import Start
from mux.ops.task_locks import task_lock
from mux.runs import stop
from mux.runs.spawn import StartHandler
from mux.scheduler import dispatch
from mux.tasks import actors
from mux.util import process
from mux.util.files import read_private, wake
from mux.workspace import Workspace
from mux.worktrees import dev_servers, shared_snapshots, snapshot

_TIMEOUT = 10.0


def down(ws: Workspace, actor: Actor) -> int:
    """Stop everything, even if one task fails to stop. Returns how many agents were running."""
    actors.require_user(actor, "shut mux down")
    dispatch.withdraw_order(ws, actor, "mux was shut down")
    end_supervisor(ws)  # First, so that it starts no more agents and releases its task locks.
    ws.board.reviews.call_off()
    ws.board.reviews.stop_driving()
    for task in ws.board.tasks.with_dev():
        dev_servers.stop(ws, actor, task, "mux was shut down")
    running = {run.task_id for run in ws.board.runs.live()}
    task_ids = running | {card.task.id for card in ws.board.cards(*STARTED, here=True) if card.run}
    with ThreadPoolExecutor(16) as pool:
        stops = [pool.submit(_stop, ws, actor, task_id) for task_id in task_ids]
    background_check.call_off(ws)
    end_background(ws)
    ws.share_cost()
    for stopped in stops:
        stopped.result()
    if ws.address:
        _leave_shared_board(ws)
    return len(running)


def _leave_shared_board(ws: Workspace) -> None:
    """Push all work and end this machine's lease, so that another can take over at once."""
    for task in ws.board.tasks.with_worktree() if ws.remote else ():
        with suppress(GitFailed):  # The previous snapshot is pushed instead.
            snapshot.measure(ws, task.id)
    try:
        shared_snapshots.push(ws)
    except RemoteFailed as error:
        ws.board.events.warn(None, f"{error}; the last work is only here")
    ws.board.machines.leave()


def end_without_board(ws: Workspace) -> None:
    """Kill every agent and its children without the board, which later sees this as a reboot."""
    end_supervisor(ws)
    with suppress(TmuxFailed):  # There is no server.
        panes = ws.panes.all()
        process.end_trees([pane.pid for pane in panes.values() if not pane.dead], list(panes))
    end_background(ws)


def end_background(ws: Workspace) -> None:
    """End the supervisor and the tmux server. This needs no board, so it works on a damaged one."""
    end_supervisor(ws)
    with ws.lock(Lock.TMUX):
        ws.panes.server.stop()


def _stop(ws: Workspace, actor: Actor, task_id: int) -> None:
    stop.cancel_start(ws, task_id)
    with ExitStack() as stack:
        # A long merge may hold the lock: the agent ends with tmux anyway. A new card may have gone.
        with suppress(Busy, BadInput):
            held = stack.enter_context(task_lock(ws, task_id, _TIMEOUT))
            if isinstance(left := ws.board.operations.open_on(task_id), Start):
                StartHandler(ws, SUPERVISOR, left).recover(held)
        if (task := ws.board.tasks.find(task_id)) and (run := ws.board.runs.find(task.run_id)):
            stop.end_run(ws, actor, run, "stopped by `mux down`", Cause.SHUT_DOWN)


def end_supervisor(ws: Workspace) -> None:
    deadline = time.monotonic() + _TIMEOUT
    while True:
        pid = supervisor_pid(ws)
        process.end_trees([pid] if pid else [], [ws.supervisor_mark])
        if not wake(ws.wakeup_fifo):
            return
        if time.monotonic() > deadline:
            raise MuxError("the supervisor does not end", "`mux doctor` gives its process id.")
        time.sleep(0.02)


def supervisor_pid(ws: Workspace) -> int | None:
    """The supervisor's pid, or None if it has exited. The start time guards against pid reuse."""
    try:
        pid = int(read_private(ws.state / "supervisor.pid"))
        started = json.loads(read_private(ws.state / "supervisor.started"))
    except FileNotFoundError:
        return None
    return pid if process.is_alive(pid, started) else None
