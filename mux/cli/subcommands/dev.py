import click

from mux.cli.base import Section, Session, require_terminal, subcommand
from mux.cli.params import task_argument
from mux.model import STARTED


@subcommand(Section.LANDING, 1)
@task_argument(STARTED)
@click.option("--attach", is_flag=True, help="Show its terminal. Ctrl-q comes back.")
@click.option("--stop", is_flag=True, help="End it.")
def dev(session: Session, task_id: int | None, attach: bool, stop: bool) -> None:
    """Start a task's dev server, and print its URL.

    The command is `dev` in the settings. It runs in the task's worktree and sandbox, with a port of
    its own in $PORT. The last three stay alive, and each ends with its worktree.
    """
    from mux.commands import dev

    if attach and (stop or session.as_json):
        raise click.UsageError(f"there is both `--attach` and `{'--stop' if stop else '--json'}`")
    if attach:
        require_terminal("attaching", "`mux dev` alone prints the URL.")
    task_id = session.task(task_id)
    if stop:
        said = "its dev server is stopped" if dev.stop(session, task_id) else "no dev server runs"
        session.show(task_id, f"task {session.name(task_id)}: {said}")
        return
    dev.start(session, task_id)
    if attach:
        dev.attach(session, task_id)()
        return
    server = dev.wait(session, task_id)
    if not server.url:
        session.tell(f"the dev server {server}; `mux dev {task_id} --attach` shows its output")
    session.show(task_id, server.url)
