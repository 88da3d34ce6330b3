from mux.cli.base import Section, Session, subcommand
from mux.cli.params import tasks_argument
from mux.model import STARTED


@subcommand(Section.AGENTS, 6)
@tasks_argument(STARTED)
def stop(session: Session, task_ids: tuple[int, ...]) -> int:
    """End agents. Their cards and worktrees stay."""
    from mux.commands.stop import stop

    return session.for_each_agent(
        session.tasks(task_ids),
        lambda each: "stopped" if stop(session, each) else "no agent was running",
    )
