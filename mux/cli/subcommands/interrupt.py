from mux.cli.base import Section, Session, subcommand
from mux.cli.params import tasks_argument
from mux.model import STARTED


@subcommand(Section.AGENTS, 5)
@tasks_argument(STARTED)
def interrupt(session: Session, task_ids: tuple[int, ...]) -> int:
    """End an agent's turn, and keep the agent.

    A queued message then starts its next turn. It is refused while the agent shows a dialog.
    """
    from mux.commands.interrupt import interrupt

    return session.for_each_agent(
        session.tasks(task_ids),
        lambda each: "interrupted" if interrupt(session, each) else "no turn was under way",
    )
