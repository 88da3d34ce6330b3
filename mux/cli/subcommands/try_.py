import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.model import STARTED


@subcommand(Section.LANDING, 1)
@task_argument(STARTED)
@click.option("--off", is_flag=True, help="Put your own branch back.")
def try_(session: Session, task_id: int | None, off: bool) -> None:
    """Show a task's work in your own checkout, and follow its turns.

    The checkout must be clean. HEAD is detached there, so no branch moves. It ends with --off, or
    when the task is merged or discarded.
    """
    from mux.commands import turns

    if not off:
        shown = turns.begin_try(session, task_id := session.task(task_id))
        for line in shown.notes:
            session.tell(f"note: {line}")
        back = f"`mux try --off` goes back to {shown.trial.home}"
        session.show(task_id, f"{shown.trial.folder} shows task {task_id}; {back}")
    elif trial := turns.end_try(session):
        session.show(trial.task, f"{trial.folder} is back on {trial.home}")
    else:
        session.answer(None, otherwise="no task is being tried; your checkout stays as it is")
