from mux.cli.base import Section, Session, subcommand
from mux.util.text import one_line
from mux.views import schema


@subcommand(Section.TEAMWORK, 2)
def roles(session: Session) -> None:
    """List the roles that `--role` can name."""
    from mux.views import teams

    found, rows = teams.all_roles(session.config_anywhere()), []
    for name, role in found.items():
        facts = (one_line(fact or "-") for fact in (role.agent, role.model, role.description))
        rows.append((name, "read-only" if role.read_only else "writes", *facts))
    data = [schema.Role.of(role, name=name) for name, role in found.items()]
    session.table(data, ("ROLE", "ACCESS", "AGENT", "MODEL", "DESCRIPTION"), rows)
