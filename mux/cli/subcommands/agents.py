import click

from mux.cli.base import Section, Session, subcommand
from mux.views import schema


@subcommand(Section.SETUP, 6, cls=click.Group, invoke_without_command=True)
def agents(session: Session) -> None:
    """List the agents: what is installed, and what mux can do with it.

    A version other than the tested one usually works; where it does not, mux falls back to the
    agent's screen and marks the run.
    """
    from mux.commands.agents import survey

    entries, rows = survey(session), []
    for entry in entries:
        installed = entry.version or ("yes" if entry.installed else "no")
        tested = entry.tested or ("not tested" if entry.install else "-")
        rows.append((entry.name, installed, tested, entry.status, ", ".join(entry.can) or "-"))
    head = ("AGENT", "INSTALLED", "TESTED", "STATUS", "CAN")
    session.table(schema.Agent.each(entries), head, rows)
    for entry in entries:
        if entry.installed and entry.needs_setup:
            session.remark(f"hint: `mux agents setup {entry.name}` gives {entry.name} its hooks.")


@subcommand(agents)
@click.argument("name")
def setup(session: Session, name: str) -> None:
    """Take the one-time step that an agent needs for its hooks.

    For Gemini CLI, this links an extension into your Gemini settings, which does nothing outside
    mux. `gemini extensions uninstall mux` takes it out.
    """
    from mux.commands.agents import set_up

    changed = set_up(session, name)
    said = f"{name} is set up" if changed else f"{name} needs no set-up"
    session.answer(schema.AgentSetup.of(agent=name, changed=changed), said)
