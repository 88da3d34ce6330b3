from typing import Any

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument, worker_option


@subcommand(Section.WORKERS, 3)
@task_argument()
@worker_option
@click.option("-m", "--summary", default="", help="What was done, and why in this way.")
@click.option("--assume", multiple=True, help="What was taken for granted. Repeatable.")
@click.option("--open", "open_issues", multiple=True, help="What is left open. Repeatable.")
def done(session: Session, /, task_id: int | None, assume: tuple[str, ...], **said: Any) -> None:
    """Finish a task. With unmerged work, it goes to review.

    The three texts are its handoff, for the tasks that come after it.
    """
    from mux.commands import moves

    state = moves.finish(session, task_id := session.task(task_id), assumptions=assume, **said)
    session.show(task_id, f"task {task_id} is in {state}")
