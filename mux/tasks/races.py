"""Adds a race: one prompt as several cards, of which the user will keep one."""

from collections.abc import Sequence
from dataclasses import replace

from mux.config.schema import Config
from mux.errors import BadInput
from mux.model import Actor, Task
from mux.tasks import actors, cards
from mux.workspace import Workspace

MAX_RACE_SIZE = 20


def add(
    ws: Workspace,
    config: Config,
    actor: Actor,
    draft: cards.Draft,
    agents: Sequence[str | None],
    each: int,
) -> list[Task]:
    """Add `each` copies of the draft for every agent. None stands for the default agent."""
    actors.require_user(actor, "start a race")
    spec = draft.spec
    if len(agents) * each > MAX_RACE_SIZE:
        raise BadInput(f"a race has at most {MAX_RACE_SIZE} tasks", "Give a smaller `-n`.")
    if spec.named_branch:
        raise BadInput("the tasks of a race cannot share a branch", "Leave out `--branch`.")
    if len(set(agents)) > 1 and (spec.model or spec.agent_args):
        raise BadInput(
            f"{'a model' if spec.model else 'agent arguments'} cannot suit different agents",
            "Give each variant an [agents.NAME] table, and race those.",
        )
    drafts = [replace(draft, spec=replace(spec, agent=a)) for a in agents for _ in range(each)]

    def join(tasks: Sequence[Task]) -> None:
        for task in tasks:
            ws.board.tasks.update(task.id, race=tasks[0].id)

    return cards.add(ws, config, actor, drafts, along=join)
