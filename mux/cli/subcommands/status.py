import click

from mux.cli.base import Section, Session, subcommand
from mux.views import lookup, schema

_SIGNS = {"attention": "!", "review": "✓", "working": "●", "todo": "○"}
_WORDS = {"attention": "for you", "review": "to review"}


@subcommand(Section.LOOKING, 9)
@click.option("--bar", is_flag=True, help="Shorter, and empty where nothing is going on.")
def status(session: Session, bar: bool) -> None:
    """Sum up the board in one line, as for a status bar."""
    in_use = lookup.is_in_use(session.folder, or_could_be=not bar)
    tally = lookup.tally(session.refreshed() if in_use else None)
    signs = " ".join(f"{_SIGNS[key]}{n}" for key, n in tally.items() if n)
    words = ", ".join(f"{n} {_WORDS.get(key, key)}" for key, n in tally.items() if n)
    session.answer(schema.Counts.of(**tally), signs if bar else words or "nothing going on")
