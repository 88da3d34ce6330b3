"""Commands that change a card: edit and move."""

from typing import Any

import click

from mux.cli import completion
from mux.cli.card_options import (
    after_option,
    given,
    spec_options,
)
from mux.cli.root import (
    TASK_ID,
    Session,
    cli,
    json_option,
    task_argument,
    text_from,
)
from mux.errors import BadInput
from mux.model import State
from mux.util.text import listing, one_line


@cli.command()
@task_argument
@click.option("--prompt", help="The new prompt.")
@click.option("-a", "--agent", metavar="NAME", shell_complete=completion.agents, help="The agent.")
@spec_options
@after_option
@click.option("--no-after", is_flag=True, help="Wait for no other task.")
@json_option
@click.pass_obj
def edit(
    session: Session,
    /,
    task_id: int | None,
    prompt: str | None,
    file: str | None,
    after: tuple[int, ...],
    no_after: bool,
    as_json: bool,
    **spec: Any,
) -> None:
    """Change a card.

    A repeatable option replaces the whole list, and an empty value clears it. An agent at work is
    not told; use `mux send`.
    """
    from mux.tasks import cards

    ws, task_id = session.watched(), session.task(task_id)
    ws.board.tasks.get(task_id)
    changes = given({**spec, "prompt": text_from(prompt, file)})
    if after and no_after:
        raise click.UsageError("there is both `--after` and `--no-after`")
    if not (changes or after or no_after):
        raise BadInput("there is nothing to change", "`mux edit --help` lists the options.")
    cards.edit(
        ws, ws.config(), session.actor, task_id, changes, after or (() if no_after else None)
    )
    session.show(task_id, as_json, f"edited task {task_id}")


@cli.command()
@click.argument(
    "words", metavar="[ID] STATE", nargs=-1, required=True, shell_complete=completion.id_then_state
)
@json_option
@click.pass_obj
def move(session: Session, words: tuple[str, ...], as_json: bool) -> None:
    """Put a card in another column.

    STATE is backlog, todo, doing, review, done or discarded. A card that goes back to todo or
    backlog has its agent stopped and keeps its worktree.
    """
    from mux.merge import card_moves

    if len(words) > 2:
        raise click.UsageError("give one id and one state")
    if words[-1].lower() not in tuple(State):
        raise BadInput(
            f"there is no state `{one_line(words[-1])}`", f"Name one of {listing([*State])}."
        )
    state = State(words[-1].lower())
    task_id = session.task(TASK_ID(words[0]) if len(words) == 2 else None)
    card_moves.move(session.recovered(), session.actor, task_id, state)
    session.show(task_id, as_json, f"task {task_id} is in {state}")
