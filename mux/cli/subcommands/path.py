from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.model import STARTED
from mux.views import lookup, schema


@subcommand(Section.LOOKING, 8)
@task_argument(STARTED)
def path(session: Session, task_id: int | None) -> None:
    """Print a task's worktree."""
    worktree = lookup.worktree(session.refreshed(), task_id := session.task(task_id))
    session.answer(schema.Worktree.of(id=task_id, worktree=worktree), worktree)
