from mux.cli.base import Section, Session, subcommand
from mux.cli.params import tasks_argument
from mux.views import schema


@subcommand(Section.LANDING, 8)
@tasks_argument()
def discard(session: Session, task_ids: tuple[int, ...]) -> int:
    """Throw tasks away. Their work is saved, and `mux undo` brings it back.

    Open subtasks go with their parent, and come back with it.
    """
    from mux.commands.discard import discard

    data = []

    def act(task_id: int) -> str:
        done = discard(session, task_id)
        data.append(schema.Discarded.of(session.card(task_id), operation=done and done.operation))
        if not done:
            return "is discarded already"
        return f"discarded; {done.saved}; `mux undo {done.operation}` brings it back"

    code = session.for_each(session.tasks(task_ids), act)
    session.answer(data)
    return code
