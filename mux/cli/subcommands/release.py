from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument, worker_option


@subcommand(Section.WORKERS, 2)
@task_argument()
@worker_option
def release(session: Session, task_id: int | None, worker: str | None) -> None:
    """Give a claimed card back to todo."""
    from mux.commands import moves

    moves.release(session, task_id := session.task(task_id), worker)
    session.show(task_id, f"task {task_id} is in todo")
