"""`mux down`: every run, the supervisor and the tmux server end, and all work stays."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from mux import process
from mux.errors import MuxError
from mux.model import STARTED, Actor
from mux.tasks import actors, dispatch, stopping
from mux.workspace import Workspace, ring


def down(ws: Workspace, actor: Actor) -> int:
    """Returns how many agents were running."""
    actors.require_user(actor, "shut mux down")
    dispatch.withdraw_order(ws, actor, "mux was shut down")
    task_ids = [card.task.id for card in ws.board.cards(*STARTED) if card.run]
    with ThreadPoolExecutor(16) as pool:
        stopped = sum(pool.map(lambda task_id: stopping.stop(ws, actor, task_id), task_ids))
    end_background(ws)
    return stopped


def end_background(ws: Workspace) -> None:
    """End the supervisor and the tmux server. This needs no board, so it works on a damaged one."""
    deadline = time.monotonic() + 10
    while _supervisor_is_there(ws):
        if time.monotonic() > deadline:
            raise MuxError("the supervisor does not end", "`mux doctor` gives its process id.")
        if identity := supervisor_identity(ws):
            process.end_trees([identity], [])
        time.sleep(0.02)
    with ws.lock(stopping.TMUX_LOCK):
        ws.panes.server.stop()


def supervisor_identity(ws: Workspace) -> int | None:
    """The supervisor's pid, while that very process lives."""
    try:
        pid = int((ws.state / "supervisor.pid").read_bytes())
        started = json.loads((ws.state / "supervisor.started").read_bytes())
    except FileNotFoundError:
        return None
    return pid if process.is_alive(pid, started) else None


def _supervisor_is_there(ws: Workspace) -> bool:
    return ring(ws.bell) or supervisor_identity(ws) is not None
