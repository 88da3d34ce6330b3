import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.model import STARTED
from mux.views import schema


@subcommand(Section.LOOKING, 6)
@task_argument(STARTED)
@click.option(
    "-n", "lines", type=click.IntRange(0, 10_000), default=0, metavar="N", help="Lines of history."
)
def peek(session: Session, task_id: int | None, lines: int) -> None:
    """Print an agent's screen."""
    from mux.commands import panes

    screen = panes.peek(session, task_id := session.task(task_id), lines)
    session.answer(schema.Screen.of(id=task_id, screen=screen), screen)
