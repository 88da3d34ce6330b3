import click

from mux.cli.base import Section, Session, subcommand
from mux.util.text import count
from mux.views import schema


@subcommand(Section.MACHINES, 3, json=None, cls=click.Group)
def board(_: Session) -> None:
    """Move the board to a PostgreSQL server."""


@subcommand(board)
@click.argument("url")
def copy(session: Session, url: str) -> None:
    """Move this clone's board to an empty database, and use it there from now on.

    URL is like postgresql://mux@db.example.org/myproject, with any password in PGPASSWORD or
    ~/.pgpass. Running agents go on. The old file is kept in mux's folder.
    """
    from mux.commands import workers

    shown, number = workers.copy_board(session, url)
    data = schema.BoardCopy.of(board=shown, tasks=number)
    session.answer(data, f"moved {count(number, 'task')} to {shown}")
