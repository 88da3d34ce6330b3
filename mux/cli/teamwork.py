"""Commands about roles and teams."""

import os

import click

from mux.cli import output
from mux.cli.root import Session, cli, file_option, json_option, require_terminal, text_from
from mux.model import Spec
from mux.util.text import one_line
from mux.views import schema


@cli.command()
@json_option
@click.pass_obj
def roles(session: Session, as_json: bool) -> None:
    """List the roles that `--role` can name."""
    from mux.agents import catalog
    from mux.agents.roles import every

    config = session.config_anywhere()
    found = [
        schema.Role.of(role, name=name, agent=role.agent or catalog.routed(config, Spec(role=name)))
        for name, role in every(config).items()
    ]
    if as_json:
        output.data(found)
        return
    rows: list[tuple[str, ...]] = [("ROLE", "ACCESS", "AGENT", "MODEL", "DESCRIPTION")]
    for role in found:
        access = "read-only" if role["read_only"] else "writes"
        agent, model, about = (
            one_line(role[key] or "-") for key in ("agent", "model", "description")
        )
        rows.append((str(role["name"]), access, agent, model, about))
    output.table(rows)


@cli.group(invoke_without_command=True)
@json_option
@click.pass_context
def team(context: click.Context, as_json: bool) -> None:
    """List the teams, with their members and open tasks; or start one."""
    if context.invoked_subcommand:
        return
    from mux.subtasks import teams

    ws = context.obj.watched()
    seats = teams.team_members(ws, ws.sources.load())
    if as_json:
        output.data(schema.TeamMember.each(seats))
    elif seats:
        rows: list[tuple[str, ...]] = [("TEAM", "NAME", "AGENT", "ROLE", "TASKS", "DESCRIPTION")]
        for seat in seats:
            facts = (seat.agent, seat.role, ",".join(map(str, seat.tasks)), seat.description)
            rows.append((seat.team, seat.name, *(one_line(fact or "-") for fact in facts)))
        output.table(rows)
    else:
        output.note(f"no teams; a [teams.NAME] table in {ws.sources.private} makes one")


@team.command()
@click.argument("name")
@click.argument("goal", required=False)
@file_option
@click.option("--title", default="", help="The lead's title. Default: the goal's first line.")
@click.option("--accept", multiple=True, help="An acceptance criterion. Repeatable.")
@click.option("--base", metavar="BRANCH", help="Start from this branch, and land on it.")
@click.option("--yolo", is_flag=True, help="Let the lead and its writing members act unasked.")
@click.option("--attach", is_flag=True, help="Attach to the lead once it is up.")
@json_option
@click.pass_obj
def start(
    session: Session,
    /,
    name: str,
    goal: str | None,
    file: str | None,
    title: str,
    accept: tuple[str, ...],
    base: str | None,
    yolo: bool,
    attach: bool,
    as_json: bool,
) -> None:
    """Start a team's lead on a goal. Prints the lead's id.

    A member starts when the lead gives it work, as a subtask of the lead.
    """
    from mux.cli.agents import attach_to, retry_offer
    from mux.runs import spawn
    from mux.subtasks import teams

    prompt = text_from(goal, file) or ""
    spec = Spec(prompt=prompt, title=title, accept=[*accept], base=base, yolo=yolo)
    if attach:
        require_terminal("`--attach`", "Leave it out; `mux peek` shows the agent's screen.")
    ws, wishes = session.recovered(), spawn.StartOptions(retry=retry_offer())
    lead = teams.start(ws, ws.config(), session.actor, name, spec, os.environ, wishes)
    output.note(f"{lead.agent} leads `{lead.team}` on {lead.branch}; `mux ls` shows the tree")
    session.show(lead.id, as_json)
    if attach:
        attach_to(session, lead.id)
