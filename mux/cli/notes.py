"""`mux note`: what tasks are told of the project, beside their own prompts."""

import time

import click

from mux.cli import output
from mux.cli.root import Session, cli, file_option, json_option, text_from
from mux.model import PROJECT
from mux.util.text import age
from mux.views import schema


@cli.command()
@click.argument("text", required=False)
@click.option(
    "--scope",
    metavar="SCOPE",
    help="project (the default), plan, team or task; or one like plan:2, team:web or task:7.",
)
@click.option("--remove", type=click.IntRange(1, 2**62), metavar="N", help="Remove that note.")
@file_option
@json_option
@click.pass_obj
def note(
    session: Session,
    text: str | None,
    scope: str | None,
    remove: int | None,
    file: str | None,
    as_json: bool,
) -> None:
    """Write a note for the tasks to come, or list the notes.

    With no text it lists them: in a task's worktree, those meant for that task. Writing prints
    the note's number. `mux search` searches them.
    """
    from mux.tasks import notes

    ws, text = session.watched(), text_from(text, file)
    here = ws.task_here()
    task_id = session.actor.task or (here.id if here else None)
    if remove and (text is not None or scope):
        raise click.UsageError("`--remove` takes no text and no scope")
    if remove or text is not None:
        if remove:
            changed = notes.remove(ws, session.actor, remove)
        else:
            changed = notes.write(
                ws, ws.settings(), session.actor, text or "", scope or PROJECT, task_id
            )
        if as_json:
            output.data(schema.Note.of(changed))
        else:
            output.result(f"removed note {remove}" if remove else str(changed.id))
        return
    found = notes.read(ws, scope, task_id)
    if as_json:
        output.data(schema.Note.each(found))
    elif not found:
        output.note('no notes; `mux note "TEXT"` writes one')
    else:
        rows = [("N", "SCOPE", "BY", "AGE", "NOTE")]
        for one in found:
            first, *more = one.text.split("\n")
            rows.append(
                (str(one.id), one.scope, one.author, age(time.time() - one.created_at), first)
            )
            rows += [("", "", "", "", line) for line in more]
        output.table(rows)
