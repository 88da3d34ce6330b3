"""`mux inbox`: what needs the user, most urgent first."""

import time

import click

from mux.cli import output
from mux.cli.root import Session, cli, json_option
from mux.util.text import age, one_line
from mux.views import schema


@cli.command()
@json_option
@click.pass_obj
def inbox(session: Session, as_json: bool) -> None:
    """List what needs you, most urgent first.

    Questions and dialogs come first, then escalations, then conflicts and failed checks, then
    unread messages, then work to review. Within each, the one that has waited longest is first.
    """
    from mux.views.inbox import entries

    waiting, now = entries(session.watched()), time.time()
    if as_json:
        output.data(schema.InboxEntry.each(waiting))
    elif waiting:
        rows = [
            (str(e.task_id), e.need, age(now - e.since), f"{one_line(e.title, 60)}: {e.why}")
            for e in waiting
        ]
        output.table([("ID", "NEED", "WAITED", "WHAT"), *rows])
    else:
        output.note("nothing needs you")
