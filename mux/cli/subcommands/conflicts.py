from mux.cli.base import Section, Session, subcommand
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
    head = ("TASK", "WITH", "FILES")
    session.table(schema.Conflict.each(found), head, rows, otherwise="no conflicts")
