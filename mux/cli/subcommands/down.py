from mux.cli.base import Section, Session, subcommand
from mux.util.text import count
from mux.views import schema


@subcommand(Section.HOUSEKEEPING, 2)
def down(session: Session) -> None:
    """Stop all agents, the supervisor and mux's tmux server. All work stays."""
    from mux.commands.down import down

    stopped = down(session)
    said = f"stopped {count(stopped, 'agent')}; all work is kept"
    session.answer(schema.Count.of(stopped=stopped), said)
