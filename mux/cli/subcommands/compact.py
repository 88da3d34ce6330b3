from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.model import STARTED


@subcommand(Section.AGENTS, 5)
@task_argument(STARTED)
def compact(session: Session, task_id: int | None) -> None:
    """Compact an agent's context at the first safe point.

    An agent that you have stopped is resumed for it.
    """
    from mux.commands import panes

    panes.compact(session, task_id := session.task(task_id))
    session.show(task_id, f"task {task_id}: compacting at the first safe point")
