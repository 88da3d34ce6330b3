from mux.cli import output
from mux.cli.root import Section, subcommand
from mux.cli.session import Session
from mux.util.text import listing
from mux.views import schema


@subcommand(Section.LANDING, 6)
def conflicts(session: Session) -> None:
    """List the tasks that will conflict with each other or with their base.

    Uncommitted work counts. Edits to different parts of one file are no conflict.
    """
    from mux.commands import sync

    found = sync.conflicts(session)
    rows = [
        (str(c.task_id), str(c.other_id or session.card(c.task_id).task.target), listing(c.files))
        for c in found
    ]
    table = output.table(("TASK", "WITH", "FILES"), rows)
    session.answer(schema.Conflict.each(found), table, otherwise="no conflicts")
