"""`mux messages` and `mux search`: what was said, as threads or by its words."""

import time

import click

from mux.cli import output
from mux.cli.root import TASK_ID, Session, cli, json_option, task_argument
from mux.model import Kind, Thread
from mux.util.text import age, count, one_line, plain
from mux.views import schema


@cli.command()
@task_argument
@click.option("--with", "other", type=TASK_ID, metavar="ID", help="Only its thread with that task.")
@click.option("--resume", is_flag=True, help="Send what its paused threads hold.")
@click.option("--drop", is_flag=True, help="Drop what they hold, and decline its questions.")
@click.option(
    "-n",
    "limit",
    type=click.IntRange(1, 10**6),
    default=200,
    show_default=True,
    metavar="N",
    help="How many of the newest to show.",
)
@json_option
@click.pass_obj
def messages(
    session: Session,
    task_id: int | None,
    other: int | None,
    resume: bool,
    drop: bool,
    limit: int,
    as_json: bool,
) -> None:
    """Read the messages of a task, or of all, as threads.

    What was for you leaves the inbox, unless you ask for JSON. A question stays there until you
    answer it with `mux send`.
    """
    from mux.messaging import threads

    ws = session.watched()
    if resume and drop:
        raise click.UsageError("give --resume or --drop, not both")
    if resume or drop or other or ws.task_here():
        task_id = session.task(task_id)
    if task_id and (resume or drop):
        number = (threads.resume if resume else threads.drop)(ws, session.actor, task_id, other)
        done = "queued" if resume else "dropped"
        if as_json:
            output.data(schema.Count.of(**{done: number}))
        else:
            output.result(f"{count(number, 'message')} {done}")
        return
    found = threads.of(ws, task_id, limit, other)
    if as_json:
        output.data(schema.Thread.each(found))
    elif found:
        output.result("\n\n".join(map(_written, found)))
        if not other:
            threads.mark_read(ws, session.actor, task_id, up_to=found[-1].messages[-1].id)
    else:
        output.note("there are no messages")


def _written(thread: Thread) -> str:
    """Each line of a message is indented, so that none can pass for a heading."""
    lines = [thread.title.capitalize()]
    for message in thread.messages:
        moment = time.strftime("%m-%d %H:%M:%S", time.localtime(message.created_at))
        standing = message.standing and f"  [{one_line(message.standing)}]"
        lines.append(f"  {moment}  {message.route}{standing}")
        lines += (f"    {line}".rstrip() for line in plain(message.body).splitlines())
    if thread.paused:
        command = f"mux messages {thread.tasks[0]} --with {thread.tasks[-1]}"
        lines.append(f"  Paused. `{command} --resume` goes on, and `--drop` ends it.")
    return "\n".join(lines)


@cli.command()
@click.argument("words", nargs=-1)
@click.option("--task", "task_id", type=TASK_ID, metavar="ID", help="Only in this task.")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice([kind.value for kind in Kind], case_sensitive=False),
    help="Only texts of this kind. Repeat it for several.",
)
@click.option(
    "-n",
    "limit",
    type=click.IntRange(1, 1000),
    default=20,
    show_default=True,
    metavar="N",
    help="How many hits to show.",
)
@click.option("--full", is_flag=True, help="Print each text whole.")
@click.option("--forget", is_flag=True, help="Take that task's answers and screens out.")
@json_option
@click.pass_obj
def search(
    session: Session,
    words: tuple[str, ...],
    task_id: int | None,
    kinds: tuple[str, ...],
    limit: int,
    full: bool,
    forget: bool,
    as_json: bool,
) -> None:
    """Search prompts, messages, notes, answers and screens.

    A text must hold all the words, whole or in part and in any letter case. Double quotes keep a
    phrase together. Put `--` before a word that begins with a dash.
    """
    from mux.messaging import search as searching

    ws = session.ws
    if forget:
        if words or task_id is None:
            raise click.UsageError("--forget takes `--task ID`, and no words")
        number = searching.forget(ws, session.actor, task_id)
        if as_json:
            output.data(schema.Count.of(forgotten=number))
        else:
            output.result(f"{count(number, 'text')} forgotten")
        return
    hits = searching.search(ws, " ".join(words), task_id, [*map(Kind, kinds)], limit)
    if as_json:
        output.data([schema.Hit.of(h, text=h.text) if full else schema.Hit.of(h) for h in hits])
        return
    if not hits:
        output.note("nothing was found")
    for task in dict.fromkeys(hit.task_id for hit in hits):
        own = [hit for hit in hits if hit.task_id == task]
        output.result(own[0].whose)
        for hit in own:
            text = "\n".join(f"    {line}" for line in hit.text.splitlines())
            when = f"{age(time.time() - hit.at)} ago"
            output.result(
                f"  {hit.kind:<8}{when:>8}" + (f"\n{text}" if full else f"  {hit.excerpt}")
            )
