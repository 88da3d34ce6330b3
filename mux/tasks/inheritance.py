"""What a card takes from its role, its parent and its team."""

from collections.abc import Iterable
from dataclasses import replace

from mux.agents import roles
from mux.config.schema import Config
from mux.errors import BadInput, NotAllowed
from mux.model import Actor, Spec
from mux.tasks import actors, hierarchy, roster
from mux.util.text import listing, one_line
from mux.workspace import Workspace


def with_role(config: Config, spec: Spec) -> Spec:
    """Apply the spec's role. The role's model is used only with the role's agent."""
    if not (name := one_line(spec.role or "").casefold()):
        return replace(spec, role=None)
    role = roles.require(config, name)
    if role.read_only and spec.yolo:
        raise BadInput(f"the role `{name}` is read-only, so it cannot be --yolo", "Give one.")
    agent = spec.agent or role.agent
    model = spec.model or (role.model if role.agent in (None, agent) else None)
    read_only = spec.read_only or role.read_only
    return replace(spec, role=name, agent=agent, model=model, read_only=read_only)


def without_role(config: Config, spec: Spec) -> Spec:
    """Remove the agent, model and read-only flag that came from the card's current role."""
    role = roles.find(config, spec.role)
    if role is None:
        return spec
    return replace(
        spec,
        agent=None if spec.agent == role.agent else spec.agent,
        model=None if spec.model == role.model else spec.model,
        read_only=spec.read_only and not role.read_only,
    )


def with_parent(ws: Workspace, config: Config, actor: Actor, spec: Spec, *, parked: bool) -> Spec:
    """Apply what a new card inherits. An agent's card becomes its subtask, unless `parked`."""
    own = ws.board.tasks.find(actor.task)
    if spec.parent is None and own and own.worktree and (spec.member or not parked):
        spec = replace(spec, parent=own.id)
    if spec.parent is None:
        if spec.member:
            raise BadInput("a member's task needs its lead", "Name that with `--parent ID`.")
        return spec
    if actor.task not in (None, spec.parent):
        raise NotAllowed("an agent may not add a subtask to another task", actors.ASK_THE_USER)
    parent = hierarchy.require_parent(ws, spec.parent)
    if spec.named_branch or spec.base not in (None, parent.base):
        raise BadInput(
            f"a subtask starts from the worktree of task {parent.id}, and is merged into it",
            "Leave out `--base` and `--branch`.",
        )
    if spec.member:
        team = None if parent.parent else parent.team
        members = roster.members_of(config, team)
        if not (name := roster.member_named(config, team, spec.member)):
            raise BadInput(
                f"task {parent.id} leads no member named `{one_line(spec.member, 60)}`",
                f"Its members are {listing([*members])}." if members else "Leave out the name.",
            )
        spec = with_role(config, roster.as_member(replace(spec, member=name), members[name]))
        spec.yolo = spec.yolo or (parent.yolo and not spec.read_only)  # --yolo is for the team.
    spec = with_role(config, spec)
    agent = spec.agent or parent.agent
    return replace(
        spec,
        agent=agent,
        agent_args=spec.agent_args or (parent.agent_args if agent == parent.agent else []),
        read_only=spec.read_only or (parent.read_only and not spec.yolo),
        sandbox=parent.sandbox if spec.sandbox is None else spec.sandbox,
        base=parent.base,
        team=parent.team,
    )


def require_siblings(ws: Workspace, spec: Spec, after: Iterable[int]) -> None:
    """Raise unless all in `after` share the card's parent: only then does their work reach it."""
    for other in map(ws.board.tasks.get, after):
        if other.parent == spec.parent:
            continue
        if spec.parent:
            raise BadInput(
                f"a subtask of task {spec.parent} can come only after another of its subtasks",
                f"Leave out task {other.id}; or add the card with `--backlog`, as a task of its"
                " own.",
            )
        raise BadInput(
            f"task {other.id} is a subtask, whose work lands with its parent",
            f"Come after task {hierarchy.root_of(ws, other).id} instead.",
        )
