import click

from mux.cli.base import Section, Session, subcommand
from mux.util.text import in_columns
from mux.views import schema


@subcommand(Section.SETUP, 7)
@click.option("--repair", is_flag=True, help="First restore a damaged board from its backup.")
def doctor(session: Session, repair: bool) -> int:
    """Check git, tmux, the agents, the configuration and the board.

    Exits 1 if something keeps mux from working. A repair ends all agents, keeps the damaged
    file, and lists the worktrees that the backup does not know.
    """
    from mux.commands.doctor import doctor

    findings, rows = doctor(session, repair=repair), list[tuple[str, str, str]]()
    for finding in findings:
        rows.append((finding.level, finding.name, finding.detail))
        rows += [("", "", f"-> {finding.fix}")] if finding.fix else []
    session.answer(schema.Diagnosis.each(findings), in_columns(rows))
    return int(any(finding.level == "error" for finding in findings))
