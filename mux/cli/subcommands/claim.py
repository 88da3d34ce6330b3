import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import Duration, task_argument


@subcommand(Section.WORKERS, 1)
@task_argument()
@click.option(
    "--as", "worker", metavar="NAME", envvar="MUX_WORKER", required=True, help="The worker's name."
)
@click.option("--lease", type=Duration(), default="30m", help="How long it holds. Default: 30m.")
def claim(session: Session, task_id: int | None, worker: str, lease: float) -> None:
    """Take a card for a worker that mux did not launch.

    With no id, take the next ready card; exit 3 if there is none. With the id of one's own card,
    renew its lease. No worktree is made. Prints the id.
    """
    from mux.commands.claim import claim

    session.show(claim(session, task_id, worker, lease).id)
