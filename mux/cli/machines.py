"""Commands for a board that several machines share."""

import os
import signal

import click

from mux.cli import output
from mux.cli.dispatch import follow_order
from mux.cli.root import Session, cli, json_option
from mux.util.text import count, one_line
from mux.views import schema
from mux.workspace import Workspace


@cli.command()
@click.option("-j", "slots", type=click.IntRange(1, 10_000), metavar="N", help="Agents at a time.")
@click.option("--label", "labels", multiple=True, metavar="L", help="Take cards with it too.")
@click.option("--merge", is_flag=True, help="Land finished work, and send failures back to agents.")
@click.option("--detach", is_flag=True, help="Return at once, and let it go on.")
@click.option("--drain", is_flag=True, help="Only have this worker finish up, and wait for that.")
@json_option
@click.pass_obj
def worker(
    session: Session,
    slots: int | None,
    labels: tuple[str, ...],
    merge: bool,
    detach: bool,
    drain: bool,
    as_json: bool,
) -> None:
    """Work for a shared board, until drained.

    It takes each card that it has the agent, the labels, the permission and the room for. Whoever
    can write to the board can have agents run here. Ctrl-C takes no more cards, and leaves the
    running agents at work.
    """
    from mux.cluster import heartbeat, worker_mode

    worker_mode.require_shared(session.ws)
    ws, actor = session.recovered(), session.actor
    cursor, name = ws.board.events.cursor(), str(ws.board.machine)
    if not drain:
        config = ws.config()
        slots = slots or config.max_parallel
        if heartbeat.work_order(ws):
            output.note("this clone is a worker already; these terms replace its earlier ones")
        worker_mode.begin(ws, config, actor, slots, os.environ, labels=labels, merge=merge)
        output.note(f"{name} works for {ws.board.name} with {count(slots, 'slot')}")
    elif heartbeat.work_order(ws):
        worker_mode.drain(ws, actor, name)
    if as_json:
        output.data((machine := ws.board.machines.named(name)) and schema.Machine.of(machine))
    if detach:
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    follow_order(ws, actor, cursor)
    output.note(f"{name} takes no more cards")


@cli.command()
@click.option("--drain", "drained", multiple=True, metavar="NAME", help="Have it finish up.")
@json_option
@click.pass_obj
def workers(session: Session, drained: tuple[str, ...], as_json: bool) -> None:
    """List the machines of a shared board, and their load."""
    from mux.cluster import worker_mode
    from mux.views import machine_table

    worker_mode.require_shared(session.ws)
    ws = session.watched()
    for name in drained:
        worker_mode.drain(ws, session.actor, name)
    found = ws.board.machines.all()
    if as_json:
        output.data([schema.Machine.of(m, here=m.name == ws.board.machine) for m in found])
    elif not found:
        output.note("no machine has worked for this board; `mux worker` in a clone starts one")
    else:
        output.table(machine_table.table(found, ws.board.machine))
        for machine in found:
            if not machine.is_lost and (trouble := machine.facts.get("trouble")):
                output.note(f"{machine.name} starts and lands nothing: {one_line(trouble)}")
        for task_id, needed in list(worker_mode.unassignable(ws, found).items())[:10]:
            output.note(f"no worker takes task {task_id}: it needs {needed}")


@cli.group()
def board() -> None:
    """Move the board to a PostgreSQL server."""


@board.command()
@click.argument("url")
@json_option
@click.pass_obj
def copy(session: Session, url: str, as_json: bool) -> None:
    """Move this clone's board to an empty database, and use it there from now on.

    URL is like postgresql://mux@db.example.org/myproject, with any password in PGPASSWORD or
    ~/.pgpass. Running agents go on. The old file is kept in mux's folder.
    """
    from mux.cluster import board_copy

    shown, number = board_copy.to_server(session.ws, url)
    os.environ.pop("MUX_BOARD", None)
    (ws := Workspace.open(session.folder)).refresh_board()
    if not ws.remote:
        where = f"under [machine] in {ws.sources.private}"
        output.note(f'to work with other machines, put remote = "origin" {where}')
    if as_json:
        output.data(schema.BoardCopy.of(board=shown, tasks=number))
    else:
        output.result(f"moved {count(number, 'task')} to {shown}")
