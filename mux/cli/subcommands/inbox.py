import time

from mux.cli import output
from mux.cli.root import Section, subcommand
from mux.cli.session import Session
from mux.util.text import age, one_line
from mux.views import schema


@subcommand(Section.LOOKING, 2)
def inbox(session: Session) -> None:
    """List what needs you, most urgent first.

    Questions and dialogs come first, then escalations, then conflicts and failed checks, then
    unread messages, then work to review. Within each, the one that has waited longest is first.
    """
    from mux.views.inbox import entries

    waiting, now = entries(session.refreshed()), time.time()
    rows = [
        (str(e.task_id), e.need, age(now - e.since), f"{one_line(e.title, 60)}: {e.why}")
        for e in waiting
    ]
    table = output.table(("ID", "NEED", "WAITED", "WHAT"), rows)
    session.answer(schema.InboxEntry.each(waiting), table, otherwise="nothing needs you")
