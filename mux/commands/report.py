"""An agent's report of what it is doing. This needs no board, so it is quick."""

from collections.abc import Mapping
from pathlib import Path

from mux.agents.spool import REPORT, Spool
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput
from mux.tasks import actors
from mux.workspace import SANDBOX_VARIABLE, Workspace


@command("report", first=None)
def report(ctx: Context, payload: Mapping[str, object]) -> None:
    nobody = BadInput("there is no running agent to report on", "Call it in an agent's pane.")
    if folder := ctx.env.get("MUX_RUN"):
        run_dir = Path(folder)
    elif task_id := actors.by_environment(ctx.ws).task or ctx.task_here():
        run_dir = ctx.ws.run_dir(task_id, ctx.ws.board.tasks.get(task_id).run_id or 0)
    else:
        raise nobody
    spool = Spool(run_dir)
    if not spool.folder.is_dir():
        raise nobody
    was_heard = spool.write(REPORT, {**payload, "run": run_dir.name})
    if not (was_heard or SANDBOX_VARIABLE in ctx.env):
        Workspace.open(run_dir.parents[3]).wake_supervisor()
