from mux.cli.base import Section, Session, confirm_in_terminal, subcommand
from mux.util.text import visible
from mux.views import schema


@subcommand(Section.SETUP, 3)
def trust(session: Session) -> None:
    """Approve the repository's .mux.toml as it is now.

    It can run commands as you, so it counts only as last approved. In a terminal, this asks first.
    """
    from mux.commands.trust import approve, pending

    (text, change), file = pending(session), session.ws.sources.team
    if change:
        session.tell(visible(change))
        confirm_in_terminal("Approve this?", "nothing was approved")
        approve(session, text)
    said = f"approved {file}" if change else "there is nothing new to approve"
    session.answer(schema.Trust.of(file=str(file), change=change or None), said)
