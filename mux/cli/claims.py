"""Commands for whoever works on a card: claim, release and done."""

import click

from mux.cli.root import (
    Duration,
    Session,
    cli,
    json_option,
    task_argument,
)

worker_option = click.option(
    "--as", "worker", metavar="NAME", envvar="MUX_WORKER", help="The worker that holds the card."
)


@cli.command()
@task_argument
@click.option(
    "--as", "worker", metavar="NAME", envvar="MUX_WORKER", required=True, help="The worker's name."
)
@click.option("--lease", type=Duration(), default="30m", help="How long it holds. Default: 30m.")
@json_option
@click.pass_obj
def claim(session: Session, task_id: int | None, worker: str, lease: float, as_json: bool) -> None:
    """Take a card for a worker that mux did not launch.

    With no id, take the next ready card; exit 3 if there is none. With the id of one's own card,
    renew its lease. No worktree is made. Prints the id.
    """
    from mux.tasks import claims

    task = claims.claim(session.watched(), session.actor, task_id, worker, lease)
    session.show(task.id, as_json)


@cli.command()
@task_argument
@worker_option
@json_option
@click.pass_obj
def release(session: Session, task_id: int | None, worker: str | None, as_json: bool) -> None:
    """Give a claimed card back to todo."""
    from mux.merge import card_moves

    task_id = session.task(task_id)
    card_moves.release(session.recovered(), session.actor, task_id, worker)
    session.show(task_id, as_json, f"task {task_id} is in todo")


@cli.command()
@task_argument
@worker_option
@click.option("-m", "--summary", default="", help="What was done, and why in this way.")
@click.option("--assume", multiple=True, help="What was taken for granted. Repeatable.")
@click.option("--open", "open_issues", multiple=True, help="What is left open. Repeatable.")
@json_option
@click.pass_obj
def done(
    session: Session,
    task_id: int | None,
    worker: str | None,
    summary: str,
    assume: tuple[str, ...],
    open_issues: tuple[str, ...],
    as_json: bool,
) -> None:
    """Finish a task. With unmerged work, it goes to review.

    The three texts are its handoff, for the tasks that come after it.
    """
    from mux.merge import card_moves

    task_id = session.task(task_id)
    state = card_moves.finish(
        session.recovered(), session.actor, task_id, worker, summary, assume, open_issues
    )
    session.show(task_id, as_json, f"task {task_id} is in {state}")
