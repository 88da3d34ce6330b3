import click

from mux.cli import output
from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.model import State
from mux.views import lookup, schema


@subcommand(Section.LOOKING, 7)
@task_argument(State)
@click.option("-n", "limit", type=click.IntRange(1, 2**31), metavar="N", help="The last N only.")
@click.option("--all", "everything", is_flag=True, help="Include each change of usage and size.")
def log(session: Session, task_id: int | None, limit: int | None, everything: bool) -> None:
    """Show what happened, to one task or to all."""
    ws = session.refreshed()
    task_id = session.card(task_id).task.id if task_id else session.task_here()
    events = lookup.events(ws, task_id, limit, quiet=everything)
    if session.as_json:
        output.data(schema.Event.each(events))
    elif events:
        output.result("\n".join(map(lookup.event_line, events)))
