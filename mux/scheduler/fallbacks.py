"""Chooses the agent that a new card starts on, while its own is held back for long."""

from collections.abc import Container
from dataclasses import replace

from mux.agents import catalog, environment, launch
from mux.config.schema import Config
from mux.errors import BadInput
from mux.runs import handover
from mux.workspace import Workspace


def for_new_card(
    ws: Workspace, config: Config, task_id: int, agent: str | None, limited: Container[str]
) -> str | None:
    """The first fallback of `agent` that is not `limited`. None if the card must wait instead.

    It waits where a failover would need the user, and if it is to be compared with other agents'.
    """
    task, tried = ws.board.tasks.get(task_id), {agent}
    name = agent
    while name and name in limited:
        if (name := catalog.profile(config, name).fallback) in tried:
            return None
        tried.add(name)
    if not name or task.race or task.worktree:
        return None
    try:
        profile = catalog.choose(config, name, environment.of_the_machine(ws))[1]
        launch.check_options(name, profile, replace(task, model=None))
    except BadInput:  # It is not installed, or lacks the card's mode.
        return None
    return None if handover.widens_permissions(config, task, agent, name) else name
