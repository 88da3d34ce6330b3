import time

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import no_check_option
from mux.util.text import age
from mux.views import lookup, schema


@subcommand(Section.LANDING, 9)
@click.argument(
    "operation_id", metavar="[OPERATION]", type=click.IntRange(1, 2**62), required=False
)
@click.option("--list", "only_list", is_flag=True, help="List what can be undone.")
@click.option("-m", "--message", help="The commit message, if it takes a revert.")
@no_check_option
def undo(
    session: Session, operation_id: int | None, only_list: bool, message: str | None, no_check: bool
) -> None:
    """Take back the last merge, discard, rewind or import.

    With a number, it takes back that operation. The worktree comes back whole. A merge that has
    been built on or pushed is taken back by a revert, which must pass the check. A file that you
    dropped from a diff counts as an operation. An import can be taken back until one of its cards
    starts.
    """
    if only_list:
        found, now = lookup.undoable(session.recovered()), time.time()
        rows = [(str(op.id), op.action, age(now - op.created_at), what) for op, what in found]
        data = schema.Operation.each(op for op, _ in found)
        head = ("OPERATION", "ACTION", "AGE", "TASK")
        session.table(data, head, rows, otherwise="there is nothing to undo")
        return

    from mux.commands.undo import undo

    done = undo(session, operation_id, check=not no_check, message=message)
    session.answer(session.as_json and schema.Task.of(done.card), done.text)
