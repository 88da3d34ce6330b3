"""An agent hands part of its work to another."""

from collections.abc import Mapping, Sequence

from mux.config.schema import Config
from mux.model import Actor, Spec, Task
from mux.runs import start
from mux.runs.spawn import DEFAULT_START_OPTIONS, StartOptions
from mux.tasks import cards
from mux.workspace import Workspace


def add(ws: Workspace, config: Config, actor: Actor, spec: Spec, after: Sequence[int] = ()) -> Task:
    """Add a card. An agent's card becomes its subtask, and starts as soon as a slot is free."""
    (task,) = cards.add(ws, config, actor, [cards.Draft(spec, after)])
    return task


def new(
    ws: Workspace,
    config: Config,
    actor: Actor,
    spec: Spec,
    env: Mapping[str, str],
    wishes: StartOptions = DEFAULT_START_OPTIONS,
) -> Task:
    """Add a card and start it, but leave an agent's subtask in `todo` if no slot is free."""
    try:
        return start.new(ws, config, actor, spec, env, wishes)
    except start.NoSlot:
        return add(ws, config, actor, spec)
