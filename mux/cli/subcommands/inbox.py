import time

from mux.cli.base import Section, Session, subcommand
from mux.util.text import age, one_line
from mux.views import schema
from mux.views.inbox import entries


@subcommand(Section.LOOKING, 2)
def inbox(session: Session) -> None:
    """List what needs you, most urgent first.

    Questions and dialogs come first, then escalations, then conflicts and failed checks, then
    unread messages, then work to review. Within each, the one that has waited longest is first.
    """
    waiting, now = entries(session.refreshed()), time.time()
    rows = [
        (str(e.task_id), e.need, age(now - e.since), f"{one_line(e.title, 60)}: {e.why}")
        for e in waiting
    ]
    head = ("ID", "NEED", "WAITED", "WHAT")
    session.table(schema.InboxEntry.each(waiting), head, rows, otherwise="nothing needs you")
