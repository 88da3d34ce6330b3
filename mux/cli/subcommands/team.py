from typing import Any

import click

from mux.cli.base import Section, Session, require_terminal, subcommand
from mux.cli.params import file_option, given, sandbox_option, text_from
from mux.cli.subcommands.attach import attach_to
from mux.model import Spec
from mux.util.text import one_line


@subcommand(Section.TEAMWORK, 1, cls=click.Group, invoke_without_command=True)
def team(session: Session) -> None:
    """List the teams, with their members and open tasks; or start one."""
    from mux.views import teams

    members, rows = teams.members(session.refreshed(), session.approved_config), []
    for one in members:
        facts = (one["agent"], one["role"], ",".join(map(str, one["tasks"])), one["description"])
        rows.append((one["team"], one["name"], *(one_line(fact or "-") for fact in facts)))
    head = ("TEAM", "NAME", "AGENT", "ROLE", "TASKS", "DESCRIPTION")
    none = f"no teams; a [teams.NAME] table in {session.ws.sources.private} makes one"
    session.table(members, head, rows, otherwise=none)


@subcommand(team)
@click.argument("name")
@click.argument("goal", required=False)
@file_option
@click.option("--title", default="", help="The lead's title. Default: the goal's first line.")
@click.option("--accept", multiple=True, help="An acceptance criterion. Repeatable.")
@click.option("--base", metavar="BRANCH", help="Start from this branch, and land on it.")
@sandbox_option
@click.option("--yolo", is_flag=True, help="Let the lead and its writing members act unasked.")
@click.option("--attach", is_flag=True, help="Attach to the lead once it is up.")
def start(session: Session, /, name: str, goal: str | None, attach: bool, **options: Any) -> None:
    """Start a team's lead on a goal. Prints the lead's id.

    A member starts when the lead gives it work, as a subtask of the lead.
    """
    from mux.commands.start import start_team

    spec = Spec(prompt=text_from(goal, options.pop("file")) or "", **given(options))
    if attach:
        require_terminal("`--attach`", "Leave it out; `mux peek` shows the agent's screen.")
    session.offer_retry()
    lead = start_team(session, name, spec)
    session.tell(f"{lead.agent} leads `{lead.team}` on {lead.branch}; `mux ls` shows the tree")
    session.show(lead.id)
    if attach:
        attach_to(session, lead.id)
