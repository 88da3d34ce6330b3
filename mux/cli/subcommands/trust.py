import click

from mux.cli.base import Section, Session, confirm_in_terminal, has_terminal, subcommand
from mux.cli.params import task_argument
from mux.errors import MuxError
from mux.util.text import visible
from mux.views import schema


@subcommand(Section.SETUP, 3)
@task_argument()
def trust(session: Session, task_id: int | None) -> None:
    """Approve the repository's .mux.toml as it is now.

    It can run commands as you, so it counts only as last approved. With an ID, this lets that
    task's code run, which came from a stranger's pull request. In a terminal, it asks first.
    """
    from mux.commands.trust import approve, pending

    if task_id:
        was_untrusted = session.card(task_id).task.stranger
        if not ask_about_work(session, task_id):
            raise MuxError("nothing was approved")
        said = f"may run; `mux start {task_id}` gives it an agent"
        session.show(
            task_id,
            f"task {session.name(task_id)} {said if was_untrusted else 'needs no approval'}",
        )
        return
    (text, change), file = pending(session), session.ws.sources.team
    if change:
        session.tell(visible(change))
        confirm_in_terminal("Approve this?", "nothing was approved")
        approve(session, text)
    said = f"approved {file}" if change else "there is nothing new to approve"
    session.answer(schema.Trust.of(file=str(file), change=change or None), said)


def ask_about_work(session: Session, task_id: int) -> bool:
    """Approve a stranger's work, unless the user declines in a terminal."""
    from mux.commands.trust import approve_work, pending_work

    if question := pending_work(session, task_id):
        session.tell(question)
        if has_terminal() and not click.confirm("Let it run?", err=True):
            return False
        approve_work(session, task_id)
    return True
