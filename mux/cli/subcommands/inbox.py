import time

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import global_option
from mux.util.text import age, one_line
from mux.views import lookup, schema
from mux.views.inbox import by_urgency, entries
from mux.views.repositories import doubted, with_whole_ids


@subcommand(Section.LOOKING, 2)
@global_option
def inbox(session: Session, everywhere: bool) -> None:
    """List what needs you, most urgent first.

    Questions and dialogs come first, then escalations, then conflicts and failed checks, then
    unread messages, each by longest wait. Then comes work to review: first what would land now,
    and the smallest first.
    """
    if everywhere := session.covers_all(everywhere):
        found = session.look_at_all(lambda ws: entries(ws, doubted(ws, lookup.cards(ws))))
    else:
        found = entries(session.refreshed())
    waiting, rows = by_urgency(found), []
    for each in waiting:
        name = f"{each.repo}:{each.task_id}" if everywhere else str(each.task_id)
        why = with_whole_ids(each.why, each.repo) if everywhere else each.why
        waited = age(time.time() - each.since)
        rows.append((name, each.need, waited, f"{one_line(each.title, 60)}: {why}"))
    head = ("ID", "NEED", "WAITED", "WHAT")
    session.table(schema.InboxEntry.each(waiting), head, rows, otherwise="nothing needs you")
