from mux.cli.base import Section, Session, attempt, subcommand
from mux.cli.params import tasks_argument
from mux.model import STARTED


@subcommand(Section.LANDING, 6)
@tasks_argument(STARTED)
def send_back(session: Session, task_ids: tuple[int, ...]) -> int:
    """Have the agent fix what keeps its work from landing.

    That is a failed check or hook, a conflict, or the failures and comments of its pull request. A
    merge that failed is tried again when the agent's turn completes.
    """
    from mux.commands.sync import send_back

    return session.report({i: attempt(send_back, session, i) for i in session.tasks(task_ids)})
