from mux.cli.base import Section, Session, subcommand
from mux.cli.params import tasks_argument
from mux.model import UNSTARTED


@subcommand(Section.AGENTS, 1)
@tasks_argument(UNSTARTED)
def start(session: Session, task_ids: tuple[int, ...]) -> int:
    """Start cards now, however many agents are running."""
    from mux.commands.start import start

    def act(task_id: int) -> str:
        task = start(session, task_id)
        return f"started {task.agent} on {task.branch}"

    chosen, _ = session.tasks(task_ids), session.config  # Settings that are bad fail only once.
    if len(chosen) == 1:
        session.offer_retry()
    return session.for_each_agent(chosen, act)
