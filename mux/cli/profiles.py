"""Commands about the agents themselves, apart from any task."""

import os

import click

from mux.cli import output
from mux.cli.root import Session, cli, json_option
from mux.views import schema


@cli.group(invoke_without_command=True)
@json_option
@click.pass_context
def agents(context: click.Context, as_json: bool) -> None:
    """List the agents: what is installed, and what mux can do with it.

    A version other than the tested one usually works; where it does not, mux falls back to the
    agent's screen and marks the run.
    """
    from mux.agents.inventory import list_agents

    if context.invoked_subcommand:
        return
    entries = list_agents(context.obj.config_anywhere(), os.environ)
    if as_json:
        output.data(schema.Agent.each(entries))
        return
    rows = [("AGENT", "INSTALLED", "TESTED", "STATUS", "CAN")]
    for entry in entries:
        installed = entry.version or ("yes" if entry.installed else "no")
        tested = entry.tested or ("not tested" if entry.install else "-")
        rows.append((entry.name, installed, tested, entry.status, ", ".join(entry.can) or "-"))
    output.table(rows)
    for entry in entries:
        if entry.installed and entry.needs_setup:
            output.note(f"hint: `mux agents setup {entry.name}` gives {entry.name} its hooks.")


@agents.command()
@click.argument("name")
@json_option
@click.pass_obj
def setup(session: Session, name: str, as_json: bool) -> None:
    """Take the one-time step that an agent needs for its hooks.

    For Gemini CLI, this links an extension into your Gemini settings, which does nothing outside
    mux. `gemini extensions uninstall mux` takes it out.
    """
    from mux.agents.inventory import set_up
    from mux.errors import NotAllowed
    from mux.tasks.actors import ASK_THE_USER

    if "MUX_RUN" in os.environ:
        raise NotAllowed("an agent may not change the user's agent settings", ASK_THE_USER)
    changed = set_up(session.config_anywhere(), name, os.environ)
    if as_json:
        output.data(schema.AgentSetup.of(agent=name, changed=changed))
    else:
        output.result(f"{name} is set up" if changed else f"{name} needs no set-up")
