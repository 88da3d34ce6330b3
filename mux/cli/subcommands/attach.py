import click

from mux.cli.base import Section, Session, require_terminal, subcommand
from mux.cli.params import task_argument
from mux.model import STARTED


@subcommand(Section.AGENTS, 3, json=None)
@task_argument(STARTED)
@click.option("--window", "where", flag_value="window", help="In a new window of your own tmux.")
@click.option("--split", "where", flag_value="split", help="Beside this pane of your own tmux.")
@click.option("--here", "where", flag_value="here", help="In this terminal.")
def attach(session: Session, task_id: int | None, where: str | None) -> None:
    """Show an agent's terminal. Ctrl-q or Ctrl-] comes back."""
    attach_to(session, *session.tasks([task_id] if task_id else []), where=where)


def attach_to(session: Session, task_id: int, *, where: str | None = None) -> None:
    from mux.commands import panes

    if (where or session.approved_config.attach) == "here" or not session.env.get("TMUX"):
        require_terminal("attaching", f"`mux peek {task_id}` shows the agent's screen.")
    show, _ = panes.attach(session, task_id, where)
    show()
