import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import text_from
from mux.util.text import count, listing

MAX_BYTES = 32 * 2**20


@subcommand(Section.TASKS, 3)
@click.argument("file")
@click.option("-a", "--agent", metavar="NAME", help="The agent of the cards that name none.")
@click.option("--backlog", is_flag=True, help="Park all of the cards.")
def import_(session: Session, file: str, agent: str | None, backlog: bool) -> None:
    """Add cards from a Markdown list, plain lines or JSON.

    All are added or none. FILE may be - for standard input. Prints their ids.
    """
    from mux.commands import cards

    text = text_from(None, file, MAX_BYTES) or ""
    source = "standard input" if file == "-" else file
    added, left_out = cards.import_list(session, text, source, agent, backlog=backlog)
    session.tell(f"added {count(len(added), 'card')}")
    if left_out:
        lines = "line" if len(left_out) == 1 else "lines"
        session.tell(f"left out, as no part of the list: {lines} {listing(left_out)}")
    session.show_several(added)
