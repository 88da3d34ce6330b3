import time
from typing import Any

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import TaskId
from mux.model import Kind
from mux.util.text import age, count
from mux.views import schema


@subcommand(Section.TEAMWORK, 5)
@click.argument("words", nargs=-1)
@click.option("--task", "task_id", type=TaskId(), metavar="ID", help="Only in this task.")
@click.option(
    "--kind", "kinds", multiple=True,
    type=click.Choice([kind.value for kind in Kind], case_sensitive=False),
    help="Only texts of this kind. Repeat it for several.",
)  # fmt: skip
@click.option(
    "-n", "limit", type=click.IntRange(1, 1000), default=20, show_default=True, metavar="N",
    help="How many hits to show.",
)  # fmt: skip
@click.option("--full", is_flag=True, help="Print each text whole.")
@click.option("--forget", is_flag=True, help="Take that task's answers and screens out.")
def search(
    session: Session, /, words: tuple[str, ...], task_id: int | None, full: bool, **only: Any
) -> None:
    """Search prompts, messages, notes, answers and screens.

    A text must hold all the words, whole or in part and in any letter case. Double quotes keep a
    phrase together. Put `--` before a word that begins with a dash.
    """
    from mux.commands import messages
    from mux.views.search import search

    if only["forget"]:
        if words or task_id is None:
            raise click.UsageError("--forget takes `--task ID`, and no words")
        number = messages.forget(session, task_id)
        session.answer(schema.Count.of(forgotten=number), f"{count(number, 'text')} forgotten")
        return
    hits = search(session.ws, " ".join(words), task_id, [*map(Kind, only["kinds"])], only["limit"])
    lines = []
    for task in dict.fromkeys(hit.task_id for hit in hits):
        own = [hit for hit in hits if hit.task_id == task]
        lines.append(own[0].whose)
        for hit in own:
            text = "\n".join(f"    {line}" for line in hit.text.splitlines())
            head = f"  {hit.kind:<8}{age(time.time() - hit.at) + ' ago':>8}"
            lines.append(f"{head}\n{text}" if full else f"{head}  {hit.excerpt}")
    data = [schema.Hit.of(hit, text=hit.text) if full else schema.Hit.of(hit) for hit in hits]
    session.answer(data, "\n".join(lines), otherwise="nothing was found")
