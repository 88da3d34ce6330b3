from mux.cli.base import Section, Session, subcommand
from mux.cli.params import tasks_argument
from mux.model import STARTED


@subcommand(Section.LANDING, 5)
@tasks_argument(STARTED)
def check(session: Session, task_ids: tuple[int, ...]) -> int:
    """Run the check on what a merge would land, and land nothing.

    If the task changes tests, it also runs the old tests on its code and the new ones without it.
    The card shows all this until the work changes, and a merge of the same tree does not run the
    check again. Exits 4 for a conflict, 5 for a failed check.
    """
    from mux.commands import merge

    return session.report(merge.check(session, session.tasks(task_ids)))
