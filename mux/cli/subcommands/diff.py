import sys

import click

from mux.cli import output
from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.model import State
from mux.util.text import visible
from mux.views import lookup, schema

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@subcommand(Section.LOOKING, 5)
@task_argument(State)
@click.option("--stat", is_flag=True, help="Show only how much changed in each file.")
def diff(session: Session, task_id: int | None, stat: bool) -> None:
    """Show a task's changes: committed, uncommitted and untracked."""
    from mux.commands.diff import diff
    from mux.views.diff_reader import text_in_reading_order, warnings_on

    changes, text = diff(session, task_id := session.task(task_id), stat=stat, seen=not stat)
    if not (stat or session.as_json):
        text = text_in_reading_order(session.ws, task_id, changes, text)
    if session.as_json:
        files = lookup.changed_files(session.ws, changes.old, changes.new)
        output.data(schema.Diff.of(changes, id=task_id, files=files, diff=text))
    elif not text:
        session.tell(f"task {task_id} has no changes")
    elif sys.stdout.isatty():
        lines = visible(text).splitlines(keepends=True)
        sys.stdout.writelines(click.style(line, fg=_COLOURS.get(line[0])) for line in lines)
    else:  # Byte for byte, so that it applies.
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.flush()
    for line in (*changes.notes, *warnings_on(session.ws, changes)):
        session.tell(f"note: {line}")
    card = session.card(task_id)
    if card.evidence_line:
        session.tell(f"evidence: {card.evidence_line}")
    for blocker in changes.blockers:
        session.tell(f"merge blocker: {blocker.text}")
