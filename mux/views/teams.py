"""The configured teams and roles."""

from collections.abc import Mapping

from mux.agents import catalog, roles
from mux.config.schema import Config
from mux.config.teams import LEAD, Role
from mux.model import OPEN, Spec
from mux.views import schema
from mux.views.shape import Json
from mux.workspace import Workspace


def members(ws: Workspace, config: Config) -> list[Json]:
    """The lead and then the members of every configured team."""
    tasks = [card.task for card in ws.board.cards(*OPEN)]
    found = []
    for team_name, team in config.teams.items():
        for name, member in {LEAD: team.lead, **team.members}.items():
            role = roles.find(config, member.role) or Role()
            about = member.description or (team.description if name == LEAD else role.description)
            own = (
                t for t in tasks if (t.team, t.member if t.parent else LEAD) == (team_name, name)
            )
            filled = {"agent": member.agent or role.agent, "model": member.model or role.model}
            place = {"team": team_name, "name": name, "tasks": [task.id for task in own]}
            found.append(schema.TeamMember.of(member, description=about, **filled, **place))
    return found


def agents_for_subtasks(config: Config, env: Mapping[str, str]) -> list[str]:
    """The installed agents that an agent may name: no plain shell, which would have no limits."""
    installed = catalog.installed(config, env)
    return [name for name in installed if not catalog.profile(config, name).unrestricted]


def all_roles(config: Config) -> dict[str, Role]:
    """Every role, with the agent that it names or is routed to."""
    return {
        name: role.model_copy(
            update={"agent": role.agent or catalog.routed(config, Spec(role=name))}
        )
        for name, role in roles.every(config).items()
    }
