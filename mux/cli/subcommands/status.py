import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import global_option
from mux.views import lookup, schema
from mux.views.repositories import doubted

_SIGNS = {"attention": "!", "review": "✓", "working": "●", "todo": "○"}
_WORDS = {"attention": "for you", "review": "to review"}


@subcommand(Section.LOOKING, 9)
@click.option("--bar", is_flag=True, help="Shorter, and empty where nothing is going on.")
@global_option
def status(session: Session, bar: bool, everywhere: bool) -> None:
    """Sum up the board in one line, as for a status bar."""
    if session.covers_all(everywhere):
        found = session.look_at_all(lambda ws: [lookup.tally(ws, doubted(ws, lookup.cards(ws)))])
    elif lookup.is_in_use(session.folder, or_could_be=not bar):
        found = [lookup.tally(ws := session.refreshed(), lookup.cards(ws))]
    else:
        found = []
    tally = {key: sum(counts[key] for counts in found) for key in _SIGNS}
    signs = " ".join(f"{_SIGNS[key]}{n}" for key, n in tally.items() if n)
    words = ", ".join(f"{n} {_WORDS.get(key, key)}" for key, n in tally.items() if n)
    session.answer(schema.Counts.of(**tally), signs if bar else words or "nothing going on")
