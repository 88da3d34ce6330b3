"""Giving a card its first agent: a new card, a queued one, a race or a team."""

from collections.abc import Sequence
from dataclasses import replace

import mux.runs.start
from mux.agents import catalog, launch
from mux.commands import cards
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.model import Spec, Task
from mux.runs.spawn import StartOptions
from mux.runs.start import NoSlot, start_or_withdraw
from mux.tasks import inheritance, permissions, roster
from mux.tasks.cards import check_text
from mux.views import availability as can


@command("start", guard=can.startable, runs_on="owner")
def start(ctx: Context, task_id: int) -> Task:
    options = StartOptions(retry=ctx.retry)
    return mux.runs.start.start(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, options)


@command("new")
def new(ctx: Context, spec: Spec, *, with_changes: bool = False) -> Task:
    """Add a card and start it, but leave an agent's subtask in `todo` if no slot is free."""
    config, spec = ctx.config, cards.without_secrets(ctx, spec)
    if config.setup:
        ctx.tell(f"setting up the worktree: {config.setup}")
    try:
        options = StartOptions(with_changes, ctx.retry)
        return mux.runs.start.new(ctx.ws, config, ctx.actor, spec, ctx.env, options)
    except NoSlot:
        return cards.add(ctx, spec)


def agent_for(ctx: Context, name: str | None = None) -> str:
    """The agent that a new task would get. Raises if it could not be started."""
    return catalog.choose(ctx.config, name, ctx.env)[0]


@command("new.card")
def add_to_start(ctx: Context, spec: Spec) -> Task:
    """Add a card for the caller to `start`, in the backlog so that nothing takes it first."""
    if not spec.parent:
        spec = replace(spec, agent=agent_for(ctx, spec.agent))
    return cards.add(ctx, spec, backlog=True)


@command("new.race")
def add_racers(ctx: Context, spec: Spec, agents: Sequence[str], each: int) -> list[Task]:
    """Add a race in the backlog, where nothing can take its cards before `start_racer` does."""
    wanted: Sequence[str | None] = agents or [catalog.routed(ctx.config, spec)]
    names = [agent_for(ctx, name) for name in wanted]
    return cards.add_race(ctx, spec, names, each, backlog=True)


@command("start.racer", user_only="start a race")
def start_racer(ctx: Context, task_id: int, *, with_changes: bool = False) -> Task:
    """Start a card of a new race. If that fails it leaves the race, and the others go on."""
    options = StartOptions(with_changes)
    return start_or_withdraw(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, options)


@command("team.start", user_only="start a team")
def start_team(ctx: Context, word: str, goal: Spec) -> Task:
    """Start a team's lead. Fails now if any member could not be started later."""
    config, env = ctx.config, ctx.env
    name, team = roster.team_named(config, word)
    check_text(goal.prompt, "goal")
    if not goal.prompt.strip():
        raise BadInput("a team needs a goal", f'For example: mux team start {name} "Add search"')
    lead = inheritance.with_role(config, roster.as_member(replace(goal, team=name), team.lead))
    lead.agent = agent_for(ctx, catalog.routed(config, lead))
    for member_name, member in team.members.items():
        try:
            spec = inheritance.with_role(config, roster.as_member(Spec(), member))
            spec.yolo, spec.sandbox = lead.yolo and not spec.read_only, lead.sandbox
            agent, profile = catalog.choose(config, spec.agent or lead.agent, env)
            launch.check_options(agent, profile, spec)
            permissions.require_within_parent(config, lead, replace(spec, agent=agent))
        except MuxError as error:
            place = f"`teams.{name}.members.{member_name}`"
            raise BadInput(f"{place}: {error.message}", error.hint) from error
    return mux.runs.start.new(ctx.ws, config, ctx.actor, lead, env, StartOptions(retry=ctx.retry))
