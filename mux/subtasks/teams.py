"""Starting a team, and reaching its tasks by name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mux.agents import catalog, launch, roles
from mux.config.schema import Config
from mux.config.teams import LEAD, PARENT, Role
from mux.errors import BadInput, MuxError
from mux.model import CLOSED, STARTED, UNSTARTED, Actor, Spec, Task
from mux.runs import start as starting
from mux.runs.spawn import DEFAULT_START_OPTIONS, StartOptions
from mux.subtasks import delegation
from mux.tasks import actors, cards, hierarchy, inheritance, permissions, roster
from mux.util.text import listing, one_line
from mux.workspace import Workspace


@dataclass(frozen=True)
class TeamMember:
    """A team's lead or one of its members, with their open tasks."""

    team: str
    name: str
    agent: str | None
    role: str | None
    model: str | None
    description: str
    tasks: list[int]


def team_members(ws: Workspace, config: Config) -> list[TeamMember]:
    """The lead and then the members of every configured team."""
    tasks = [card.task for card in ws.board.cards(*UNSTARTED, *STARTED)]
    found = []
    for team_name, team in config.teams.items():
        for name, member in {LEAD: team.lead, **team.members}.items():
            role = roles.find(config, member.role) or Role()
            about = member.description or (team.description if name == LEAD else role.description)
            own = (
                t for t in tasks if (t.team, t.member if t.parent else LEAD) == (team_name, name)
            )
            agent, model = member.agent or role.agent, member.model or role.model
            ids = [task.id for task in own]
            found.append(TeamMember(team_name, name, agent, member.role, model, about, ids))
    return found


def start(
    ws: Workspace,
    config: Config,
    actor: Actor,
    word: str,
    goal: Spec,
    env: Mapping[str, str],
    wishes: StartOptions = DEFAULT_START_OPTIONS,
) -> Task:
    """Start a team's lead. Fails now if any member could not be started later."""
    actors.require_user(actor, "start a team")
    name, team = roster.team_named(config, word)
    cards.check_text(goal.prompt, "goal")
    if not goal.prompt.strip():
        raise BadInput("a team needs a goal", f'For example: mux team start {name} "Add search"')
    lead = inheritance.with_role(config, roster.as_member(replace(goal, team=name), team.lead))
    lead.agent = catalog.choose(config, catalog.routed(config, lead), env)[0]
    for member_name, member in team.members.items():
        try:
            spec = inheritance.with_role(config, roster.as_member(Spec(), member))
            spec.yolo = lead.yolo and not spec.read_only
            agent, profile = catalog.choose(config, spec.agent or lead.agent, env)
            launch.check_options(agent, profile, spec)
            permissions.require_within_parent(config, lead, replace(spec, agent=agent))
        except MuxError as error:
            place = f"`teams.{name}.members.{member_name}`"
            raise BadInput(f"{place}: {error.message}", error.hint) from error
    return starting.new(ws, config, actor, lead, env, wishes)


def is_name(config: Config, word: str) -> bool:
    """Whether `word` is `lead`, `parent` or the name of a member of any team."""
    is_relative = word.strip().removeprefix("@").casefold() in (LEAD, PARENT)
    return is_relative or any(roster.member_named(config, team, word) for team in config.teams)


def resolve(ws: Workspace, config: Config, actor: Actor, word: str) -> int:
    """The task that an id, `parent`, `lead` or a member's name stands for."""
    if found := re.fullmatch(r"#?0*([1-9][0-9]{0,17})", word.strip()):
        return ws.board.tasks.get(int(found[1])).id
    wanted, own = word.strip().removeprefix("@").casefold(), _current_task(ws, actor)
    lead = _lead(ws, config, own, word)
    if wanted == PARENT and own and own.parent:
        return own.parent
    if wanted == LEAD and lead and (lead.team or lead != own):
        return lead.id
    if lead and (name := roster.member_named(config, lead.team, word)):
        if task := _open_task_of(ws, lead, name):
            return task.id
        raise BadInput(
            f"`{name}` has no open task", f"The lead, task {lead.id}, can give it one by name."
        )
    names = [PARENT] * bool(own and own.parent)
    names += [LEAD, *roster.members_of(config, lead.team)] if lead and lead.team else []
    raise BadInput(
        f"`{one_line(word, 60)}` is not a task id" + (" or a name in the team" if names else ""),
        f"The names are {listing(names)}." if names else "`mux ls --all` lists the tasks.",
    )


def assign_if_free(
    ws: Workspace, config: Config, actor: Actor, word: str, text: str
) -> Task | None:
    """If the lead addresses a member that has no open task, make `text` its task."""
    lead = ws.board.tasks.find(actor.task)
    name = roster.member_named(config, lead.team, word) if lead and not lead.parent else None
    if not (lead and name):
        return None
    with ws.lock(f"the team of task {lead.id}"):  # An agent can call two tools at once.
        if _open_task_of(ws, lead, name):
            return None
        return delegation.add(ws, config, actor, Spec(prompt=text, member=name))


def _current_task(ws: Workspace, actor: Actor) -> Task | None:
    return ws.board.tasks.find(actor.task) if actor.task else ws.task_here()


def _lead(ws: Workspace, config: Config, own: Task | None, word: str) -> Task | None:
    """The caller's root task or, outside any task, the lead of the only team with that name."""
    if own:
        return hierarchy.root_of(ws, own)
    leads = [
        task
        for task in ws.board.tasks.with_worktree(anywhere=True)
        if task.team and not task.parent
        if word.strip().casefold() == LEAD or roster.member_named(config, task.team, word)
    ]
    if len(leads) > 1:
        raise BadInput(
            f"`{one_line(word)}` is a name in the teams of tasks {listing([t.id for t in leads])}",
            "Give a task's id; `mux ls` lists them.",
        )
    return leads[0] if leads else None


def _open_task_of(ws: Workspace, lead: Task, name: str) -> Task | None:
    """The member's newest open task."""
    tasks = ws.board.tasks.children(lead.id)
    return next((t for t in reversed(tasks) if t.member == name and t.state not in CLOSED), None)
