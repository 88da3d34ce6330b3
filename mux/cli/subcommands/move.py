import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import id_in, id_then_state
from mux.errors import BadInput
from mux.model import State
from mux.util.text import listing, one_line


@subcommand(Section.TASKS, 5)
@click.argument(
    "words", metavar="[ID] STATE", nargs=-1, required=True, shell_complete=id_then_state
)
def move(session: Session, words: tuple[str, ...]) -> None:
    """Put a card in another column.

    STATE is backlog, todo, doing, review, done or discarded. A card that goes back to todo or
    backlog has its agent stopped and keeps its worktree.
    """
    from mux.commands import moves

    if len(words) > 2:
        raise click.UsageError("give one id and one state")
    if words[-1].lower() not in tuple(State):
        unknown = f"there is no state `{one_line(words[-1])}`"
        raise BadInput(unknown, f"Name one of {listing([*State])}.")
    state = State(words[-1].lower())
    task_id = session.task(id_in(session, words[0]) if len(words) == 2 else None)
    moves.move(session, task_id, state)
    session.show(task_id, f"task {session.name(task_id)} is in {state}")
