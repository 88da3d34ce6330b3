"""Working for a board that several machines share, and moving a board to a server."""

import os
from collections.abc import Sequence

from mux.cluster import board_copy, heartbeat, worker_mode
from mux.commands.base import command
from mux.commands.context import Context
from mux.model.machines import Machine
from mux.tasks import transitions
from mux.util.text import count
from mux.workspace import Workspace


@command("worker", first=None)
def work(
    ctx: Context, slots: int | None, labels: Sequence[str], *, merge: bool, drain: bool
) -> tuple[int, str, Machine | None]:
    """Begin to work, or `drain`. Returns the cursor to follow from, and this machine by name."""
    worker_mode.require_shared(ctx.ws)
    ws = ctx.recovered()
    cursor, name = ws.board.events.cursor(), str(ws.board.machine)
    if not drain:
        config = ctx.config
        slots = slots or config.max_parallel
        if heartbeat.work_order(ws):
            ctx.tell("this clone is a worker already; these terms replace its earlier ones")
        worker_mode.begin(ws, config, ctx.actor, slots, ctx.env, labels=labels, merge=merge)
        ctx.tell(f"{name} works for {ws.board.name} with {count(slots, 'slot')}")
    elif heartbeat.work_order(ws):
        worker_mode.drain(ws, ctx.actor, name)
    return cursor, name, ws.board.machines.named(name)


@command("workers", first=None)
def machines(ctx: Context, drain: Sequence[str]) -> tuple[list[Machine], str | None]:
    """Drain those workers. Returns all machines, and the name of this one."""
    worker_mode.require_shared(ctx.ws)
    ws = ctx.refreshed()
    for name in drain:
        worker_mode.drain(ws, ctx.actor, name)
    return ws.board.machines.all(), ws.board.machine


def unassignable(ctx: Context, found: Sequence[Machine]) -> dict[int, str]:
    """The ready cards that no worker can run, each with what the first worker lacks for it."""
    working = (machine for machine in found if machine.standing == "working")
    offers = [heartbeat.Capabilities.from_facts(machine.facts) for machine in working]
    lacking = {i: [offer.lacks(spec) for offer in offers] for i, spec in ctx.ws.board.tasks.ready()}
    return {i: str(needs[0]) for i, needs in lacking.items() if needs and all(needs)}


@command("board.copy", first=None)
def copy_board(ctx: Context, url: str) -> tuple[str, int]:
    """Returns the address without its password, and the number of tasks."""
    moved = board_copy.to_server(ctx.ws, url)
    os.environ.pop("MUX_BOARD", None)
    transitions.refresh_board(ws := Workspace.open(ctx.folder))
    if not ws.remote:
        where = f"under [machine] in {ws.sources.private}"
        ctx.tell(f'to work with other machines, put remote = "origin" {where}')
    return moved
