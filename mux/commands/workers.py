"""Working for a board that several machines share, and moving a board to a server."""

import os
from collections.abc import Sequence

from mux.cluster import board_copy, this_machine
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput
from mux.git import remotes
from mux.model.machines import Machine
from mux.scheduler import dispatch
from mux.tasks import actors, transitions
from mux.util.text import count, one_line
from mux.workspace import Workspace
from mux.worktrees import remote_bases, shared_snapshots


@command("worker", first=None)
def work(
    ctx: Context, slots: int | None, labels: Sequence[str], *, merge: bool, drain: bool
) -> tuple[int, str, Machine | None]:
    """Begin to work, or `drain`. Returns the cursor to follow from, and this machine by name."""
    _require_shared(ctx.ws)
    ws = ctx.recovered()
    cursor, name = ws.board.events.cursor(), str(ws.board.machine)
    if not drain:
        slots = slots or ctx.config.max_parallel
        if this_machine.work_order(ws):
            ctx.tell("this clone is a worker already; these terms replace its earlier ones")
        _begin(ctx, slots, labels, merge=merge)
        ctx.tell(f"{name} works for {ws.board.name} with {count(slots, 'slot')}")
    elif this_machine.work_order(ws):
        _drain(ctx, name)
    return cursor, name, ws.board.machines.named(name)


@command("workers", first=None)
def machines(ctx: Context, drain: Sequence[str]) -> tuple[list[Machine], str | None]:
    """Drain those workers. Returns all machines, and the name of this one."""
    _require_shared(ctx.ws)
    ws = ctx.refreshed()
    for name in drain:
        _drain(ctx, name)
    return ws.board.machines.all(), ws.board.machine


def unassignable(ctx: Context, found: Sequence[Machine]) -> dict[int, str]:
    """The ready cards that no worker can run, each with what the first worker lacks for it."""
    offers = [machine.facts for machine in found if machine.standing == "working"]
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


def _begin(ctx: Context, jobs: int, labels: Sequence[str], *, merge: bool) -> None:
    ws, config, actor = ctx.ws, ctx.config, ctx.actor
    actors.require_user(actor, "start a worker")
    for remote in {shared_snapshots.require_remote(ws), str(ws.target_remote)}:
        if not remotes.url_of(remote_bases.remote_git(ws), remote):
            raise BadInput(f"this clone has no remote `{remote}`", "`git remote add` makes one.")
    ws.cluster.renew_lease(config)
    ws.board.machines.drain(str(ws.board.machine), False)
    dispatch.give_order(ws, config, actor, jobs, ctx.env, merge=merge, labels=list(labels))
    ws.cluster.renew_lease(config)


def _drain(ctx: Context, name: str) -> None:
    """Stop a worker from taking new cards. Its order ends once its tasks stop progressing."""
    ws, actor = ctx.ws, ctx.actor
    actors.require_user(actor, "drain a worker")
    machine = ws.board.machines.named(name)
    if machine is None or machine.slots is None:
        raise BadInput(f"`{one_line(name)}` is no worker", "`mux workers` lists them.")
    with ws.board.transaction():
        ws.board.machines.drain(name)
        ws.board.events.add(None, actor, "run", f"draining {name}")


def _require_shared(ws: Workspace) -> None:
    if not ws.address:
        raise BadInput(
            "this board is a file, which no other machine can use",
            "Name a PostgreSQL database in MUX_BOARD or `board`; `mux board copy URL` moves there.",
        )
