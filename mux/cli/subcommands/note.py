import time

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import file_option, text_from
from mux.util.text import age
from mux.views import schema


@subcommand(Section.WORKERS, 5)
@click.argument("text", required=False)
@click.option(
    "--scope", metavar="SCOPE",
    help="project (the default), plan, team or task; or one like plan:2, team:web or task:7.",
)  # fmt: skip
@click.option("--remove", type=click.IntRange(1, 2**62), metavar="N", help="Remove that note.")
@file_option
def note(
    session: Session, text: str | None, scope: str | None, remove: int | None, file: str | None
) -> None:
    """Write a note for the tasks to come, or list the notes.

    With no text it lists them: in a task's worktree, those meant for that task. Writing prints
    the note's number. `mux search` searches them.
    """
    from mux.commands import notes

    text, task_id = text_from(text, file), session.actor.task or session.task_here()
    if remove and (text is not None or scope):
        raise click.UsageError("`--remove` takes no text and no scope")
    if remove:
        session.answer(schema.Note.of(notes.remove(session, remove)), f"removed note {remove}")
    elif text is not None:
        written = notes.write(session, text, scope, task_id)
        session.answer(schema.Note.of(written), str(written.id))
    else:
        found, rows = notes.read(session, scope, task_id), []
        for one in found:
            (first, *more), ago = one.text.split("\n"), age(time.time() - one.created_at)
            rows.append((str(one.id), one.scope, one.author, ago, first))
            rows += [("", "", "", "", line) for line in more]
        head, none = ("N", "SCOPE", "BY", "AGE", "NOTE"), 'no notes; `mux note "TEXT"` writes one'
        session.table(schema.Note.each(found), head, rows, otherwise=none)
