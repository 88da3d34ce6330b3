from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.model import STARTED


@subcommand(Section.SETUP, 4)
@task_argument(STARTED)
def setup(session: Session, task_id: int | None) -> None:
    """Run the setup command again in a task's worktree.

    Files to copy and submodules that the worktree lacks are added first.
    """
    from mux.commands import resume

    resume.set_up(session, task_id := session.task(task_id))
    session.show(task_id, f"task {task_id}: its worktree is set up")
