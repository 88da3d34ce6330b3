"""Adding, editing and reordering cards. None of this starts an agent."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from mux.agents import catalog
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput
from mux.model import UNSTARTED, Spec, Task
from mux.views import availability as can

MAX_RACE_SIZE = 20


@command("draft", first=None)
def draft(ctx: Context, spec: Spec, issue: int | None = None, *, writable: bool = False) -> Spec:
    """The spec with the user's folder and an issue's text. `writable`: the user asked for that."""
    from mux.agents import roles
    from mux.tasks import issues

    if spec.role and writable and roles.require(ctx.config, spec.role).read_only:
        raise BadInput("that role is read-only, so it cannot be --writable", "Give one.")
    if not ctx.actor.is_agent:
        spec = replace(spec, folder=ctx.ws.location.prefix() or None)
    return spec if issue is None else issues.with_issue(ctx.ws, ctx.config, spec, issue, ctx.env)


def without_secrets(ctx: Context, spec: Spec) -> Spec:
    """Hide the secrets of the calling agent's run, as in its messages."""
    from mux.agents import secrets

    return replace(spec, prompt=secrets.hide_own(ctx.ws, ctx.actor, spec.prompt))


@command("add", first=Context.refreshed)
def add(ctx: Context, spec: Spec, after: Sequence[int] = (), *, backlog: bool = False) -> Task:
    """Add a card. An agent's card becomes its subtask, and starts as soon as a slot is free."""
    from mux.tasks import cards

    wanted = cards.Draft(without_secrets(ctx, spec), after, backlog=backlog)
    return cards.add(ctx.ws, ctx.config, ctx.actor, [wanted])[0]


@command("add.race", user_only="start a race", first=Context.refreshed)
def add_race(
    ctx: Context,
    spec: Spec,
    agents: Sequence[str | None],
    each: int,
    after: Sequence[int] = (),
    *,
    backlog: bool = False,
) -> list[Task]:
    """Add `each` copies of the card for every agent. None stands for the default agent."""
    from mux.tasks import cards

    if len(agents) * each > MAX_RACE_SIZE:
        raise BadInput(f"a race has at most {MAX_RACE_SIZE} tasks", "Give a smaller `-n`.")
    if spec.named_branch:
        raise BadInput("the tasks of a race cannot share a branch", "Leave out `--branch`.")
    if len(set(agents)) > 1 and (spec.model or spec.agent_args):
        raise BadInput(
            f"{'a model' if spec.model else 'agent arguments'} cannot suit different agents",
            "Give each variant an [agents.NAME] table, and race those.",
        )

    def join(tasks: Sequence[Task]) -> None:
        for task in tasks:
            ctx.ws.board.tasks.update(task.id, race=tasks[0].id)

    specs = (replace(spec, agent=agent) for agent in agents for _ in range(each))
    drafts = [cards.Draft(one, after, backlog=backlog) for one in specs]
    return cards.add(ctx.ws, ctx.config, ctx.actor, drafts, along=join)


@command("edit", guard=can.is_open, first=Context.refreshed)
def edit(
    ctx: Context, task_id: int, changes: dict[str, Any], after: Sequence[int] | None = None
) -> None:
    from mux.agents import launch, sandboxing
    from mux.tasks import cards

    task = ctx.ws.board.tasks.get(task_id)
    cards.edit(ctx.ws, ctx.config, ctx.actor, task_id, changes, after)
    edited, run = ctx.ws.board.tasks.get(task_id), ctx.ws.board.runs.find(task.run_id)
    if edited.sandbox and changes.get("yolo") is False:
        ctx.tell("in the sandbox its agent still asks nothing; `--no-sandbox` changes that")
    if not (run and task.agent) or (edited.sandbox, edited.mode) == (task.sandbox, task.mode):
        return
    if run.live and run.mode != edited.mode:
        ctx.tell(f"its agent keeps its mode until `mux stop {task_id}` and `mux resume {task_id}`")
    agent = catalog.profile(ctx.config, task.agent)
    if launch.would_keep_mode(ctx.ws, edited, agent, run.conversation):
        ctx.tell(f"{task.agent} would resume in its old mode, so it will get its prompt again")
    elif edited.sandbox != task.sandbox and not sandboxing.can_move_conversation(agent):
        ctx.tell(f"{task.agent} cannot take its conversation along, and will get its prompt again")


@command("reorder", guard=can.unstarted, user_only="reorder cards")
def reorder(ctx: Context, task_id: int, step: int) -> None:
    """Swap a card with the one before (-1) or after (1) it, raising priorities only as needed."""
    board = ctx.ws.board
    with board.transaction():
        state = board.tasks.get(task_id).state
        if state not in UNSTARTED:
            raise BadInput(f"task {task_id} has started, so it has no place in To do")
        line = sorted((c.task for c in board.cards(state)), key=lambda t: (-t.priority, t.id))
        here = [task.id for task in line].index(task_id)
        if not 0 <= here + step < len(line):
            return
        line[here], line[here + step] = line[here + step], line[here]
        for task, below in reversed([*pairwise(line)]):
            if task.priority < (least := below.priority + (task.id > below.id)):
                task.priority = least
                board.tasks.change(task.id, ctx.actor, "edited", "priority", priority=least)
