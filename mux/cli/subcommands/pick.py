from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.util.text import listing
from mux.views import schema


@subcommand(Section.PLANNING, 5)
@task_argument()
def pick(session: Session, task_id: int | None) -> None:
    """Keep one task of a race, and discard the others.

    Nothing is merged yet. One `mux undo` brings all the others back.
    """
    from mux.commands import race

    discards = race.pick(session, task_id := session.task(task_id))
    gone, said = [operation.task_id for operation in discards], "no other task of its race is open"
    if gone:
        said = f"discarded task {listing(gone)}; `mux undo {discards[-1].id}` takes that back"
    data = schema.Picked.of(session.card(task_id), discarded=gone)
    session.answer(data, session.aimed(f"task {task_id}: picked; {said}"))
