import signal
from typing import Any

import click

from mux.cli.base import Section, Session, subcommand
from mux.views import schema


@subcommand(Section.MACHINES, 1)
@click.option("-j", "slots", type=click.IntRange(1, 10_000), metavar="N", help="Agents at a time.")
@click.option("--label", "labels", multiple=True, metavar="L", help="Take cards with it too.")
@click.option("--merge", is_flag=True, help="Land finished work, and send failures back to agents.")
@click.option("--detach", is_flag=True, help="Return at once, and let it go on.")
@click.option("--drain", is_flag=True, help="Only have this worker finish up, and wait for that.")
def worker(session: Session, /, detach: bool, **terms: Any) -> None:
    """Work for a shared board, until drained.

    It takes each card that it has the agent, the labels, the permission and the room for. Whoever
    can write to the board can have agents run here. Ctrl-C takes no more cards, and leaves the
    running agents at work.
    """
    from mux.commands import run, workers

    cursor, name, machine = workers.work(session, **terms)
    session.answer(machine and schema.Machine.of(machine))
    if not detach:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        run.follow(session, cursor)
        session.tell(f"{name} takes no more cards")
