from typing import Any

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.card_options import after_option, spec_options
from mux.cli.params import agent_names, given, task_argument, text_from
from mux.errors import BadInput


@subcommand(Section.TASKS, 4)
@task_argument()
@click.option("--prompt", help="The new prompt.")
@click.option("-a", "--agent", metavar="NAME", shell_complete=agent_names, help="The agent.")
@spec_options
@after_option
@click.option("--no-after", is_flag=True, help="Wait for no other task.")
def edit(session: Session, /, task_id: int | None, no_after: bool, **options: Any) -> None:
    """Change a card.

    A repeatable option replaces the whole list, and an empty value clears it. An agent at work is
    not told; use `mux send`.
    """
    from mux.commands import cards

    task_id, after = session.card(session.task(task_id)).task.id, options.pop("after")
    prompt = text_from(options.pop("prompt"), options.pop("file"))
    changes = given({**options, "prompt": prompt})
    if after and no_after:
        raise click.UsageError("there is both `--after` and `--no-after`")
    if not (changes or after or no_after):
        raise BadInput("there is nothing to change", "`mux edit --help` lists the options.")
    cards.edit(session, task_id, changes, after or (() if no_after else None))
    session.show(task_id, f"edited task {task_id}")
