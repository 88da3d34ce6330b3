"""The clients of the MCP server, and the context in which a tool call runs its commands."""

import os
import threading
from dataclasses import dataclass
from typing import Self

from mux.agents import environment, mcp_access
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import STARTED, Actor
from mux.subtasks import teams
from mux.workspace import Workspace

_OUTSIDE_CLIENT_TIMEOUT = 50
"""Most clients time out after a minute, and mux can raise that only for those it launches."""


@dataclass(frozen=True)
class Caller:
    """An MCP client. `run` is the id of the run whose token it presented, if any."""

    ws: Workspace
    actor: Actor
    run: int | None = None

    @classmethod
    def of_token(cls, ws: Workspace, token: str) -> Self | None:
        run = mcp_access.run_for_token(ws, token)
        return cls(ws, Actor(f"task {run.task_id}", run.task_id), run.id) if run else None


class Call(Context):
    """One tool call. What it starts gets the caller's environment, not the shared server's."""

    def __init__(self, caller: Caller, cancel_event: threading.Event) -> None:
        env = environment.of_the_run(caller.ws, caller.actor.task)
        if env is None and caller.run:
            raise MuxError("your run has ended")
        self.told: list[str] = []
        super().__init__(caller.ws, caller.actor, env=env or os.environ, purpose="mcp")
        self.tell, self.cancelled = self.told.append, self._has_stopped_waiting
        self._run, self._cancel_event = caller.run, cancel_event
        self._turn: int | None = None
        self._has_stopped_waiting()  # The first call records the current turn.

    def own_task(self) -> int | None:
        """The agent's task or, for an outside client, a card that it has claimed."""
        if self.actor.task:
            return self.actor.task
        held = (card.task for card in self.refreshed().board.cards(*STARTED))
        return next((t.id for t in held if t.lease_until and t.claimed_by == self.actor.name), None)

    def task_named(self, word: str) -> int:
        return teams.resolve(self.ws, self.approved_config, self.actor, word)

    def timeout(self, wanted: float | None) -> float:
        longest = mcp_access.LONGEST_WAIT if self._run else _OUTSIDE_CLIENT_TIMEOUT
        return longest if wanted is None else min(wanted, longest)

    def _has_stopped_waiting(self) -> bool:
        """Not every CLI cancels a call when it is interrupted, so the end of its turn counts."""
        if self._cancel_event.is_set() or self._run is None:
            return self._cancel_event.is_set()
        run = self.ws.board.runs.find(self._run)
        if run is None or not run.live or run.stopped:
            return True
        self._turn = self._turn or run.turn_id
        return self._turn != run.turn_id
