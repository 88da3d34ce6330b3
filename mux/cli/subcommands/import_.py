from pathlib import Path
from typing import TYPE_CHECKING

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import dry_option, text_from
from mux.util.text import count, listing, one_line
from mux.views import schema

if TYPE_CHECKING:
    from mux.commands.imports import Imported

MAX_BYTES = 32 * 2**20


@subcommand(Section.TASKS, 3)
@click.argument("file")
@click.option("-a", "--agent", metavar="NAME", help="The agent of the cards that name none.")
@click.option("--backlog", is_flag=True, help="Park all of the cards.")
@dry_option
def import_(session: Session, file: str, agent: str | None, backlog: bool, dry_run: bool) -> None:
    """Add a card for each open task of a list.

    It reads a Markdown list, plain lines, the tasks.md of spec-kit or Kiro, the files of
    Taskmaster, Ralph and beads, `gh issue list --json`, CSV from Jira, Linear or a spreadsheet,
    and mux's own JSON. FILE may be - for standard input.

    All are added or none, and their ids are printed. A second import adds only what is new, and
    `mux undo` takes an import back.
    """
    from mux.commands.imports import import_list

    text = text_from(None, file, MAX_BYTES) or ""
    path = None if file == "-" else Path(file)
    done = import_list(session, text, path, agent, backlog=backlog, dry_run=dry_run)
    if dry_run:
        data = session.as_json and schema.ImportPreview.each(done.planned)
        session.table(data, *_table(done))
        session.tell(f"would add {count(len(done.planned), 'card')}, read as {done.format}")
    else:
        session.tell(f"added {count(len(done.added), 'card')}")
    for remark in done.remarks:
        session.tell(remark)
    if not dry_run and (done.added or session.as_json):
        session.show_several(done.added)


def _table(done: "Imported") -> tuple[list[str], list[list[str]]]:
    """The heading and the rows. A card with no id in its file goes by its number."""
    names = {card.number: card.name or f"({card.number})" for card in done.planned}
    rows = [
        [
            names[card.number],
            card.state,
            str(card.priority or ""),
            listing([*(names[n] for n in card.follows), *(f"task {n}" for n in card.after)], 3),
            str(len(card.accept) or ""),
            one_line(card.title, 72),
        ]
        for card in done.planned
    ]
    return ["ITEM", "STATE", "PRIORITY", "AFTER", "CRITERIA", "TITLE"], rows
