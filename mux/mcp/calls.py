"""Who calls a tool, and what all tools have in common."""

import inspect
import json
import os
import threading
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mux.agents import environment, mcp_access
from mux.commands.context import Context
from mux.config.schema import Config
from mux.errors import BadInput, MuxError
from mux.merge.recovery import recover
from mux.model import Actor, Run, Task
from mux.ops.task_locks import reconcile_worktrees
from mux.subtasks import teams
from mux.tasks import transitions
from mux.util import trace
from mux.util.text import listing, one_line
from mux.workspace import Workspace

_OUTSIDE_CLIENT_TIMEOUT = 50
"""Most clients time out after a minute, and mux can raise that only for those it launches."""
_GEMINI_ARGUMENT = "wait_for_previous"  # Gemini adds this to every tool, for its scheduler.


@dataclass(frozen=True)
class Caller:
    """An MCP client. `run` is the id of the run whose token it presented, if any."""

    ws: Workspace
    actor: Actor
    run: int | None = None

    @classmethod
    def of_run(cls, ws: Workspace, run: Run) -> Self:
        return cls(ws, Actor(f"task {run.task_id}", run.task_id), run.id)


class Call:
    def __init__(self, caller: Caller, cancel_event: threading.Event) -> None:
        self.ws, self.actor = caller.ws, caller.actor
        self._run, self._cancel_event = caller.run, cancel_event
        self._turn: int | None = None

    @cached_property
    def config(self) -> Config:
        return self.ws.sources.load()

    @property
    def env(self) -> Mapping[str, str]:
        """The environment for what the call starts: the caller's, not the shared server's."""
        kept = environment.of_the_run(self.ws, self.actor.task)
        if kept is None and self._run:
            raise MuxError("your run has ended")
        return kept or os.environ

    @property
    def own(self) -> Task | None:
        return self.ws.board.tasks.find(self.actor.task)

    def context(self, env: Mapping[str, str] = os.environ) -> Context:
        return Context(self.ws, self.actor, env=env, cancelled=self.cancelled, purpose="mcp")

    def task(self, word: str) -> int:
        return teams.resolve(self.ws, self.config, self.actor, word)

    def timeout(self, wanted: float | None) -> float:
        longest = mcp_access.LONGEST_WAIT if self._run else _OUTSIDE_CLIENT_TIMEOUT
        return longest if wanted is None else min(wanted, longest)

    def cancelled(self) -> bool:
        """Whether the caller has stopped waiting, so a result must be sent as a message.

        Not every CLI cancels a call when it is interrupted, so the end of its turn also counts.
        """
        if self._cancel_event.is_set() or self._run is None:
            return self._cancel_event.is_set()
        run = self.ws.board.runs.find(self._run)
        if run is None or not run.live or run.stopped:
            return True
        self._turn = self._turn or run.turn_id
        return self._turn != run.turn_id


class Tool(BaseModel):
    """Base class of the MCP tools. The model reads a subclass's docstring and fields."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )
    is_read_only: ClassVar[bool] = False

    @abstractmethod
    def run(self, call: Call) -> object:
        """Run the tool. Returns text, or a value to encode as JSON."""

    @classmethod
    def purpose(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """The arguments' JSON schema, without unions or references, which some APIs reject."""
        schema = cls.model_json_schema()
        properties = {
            name: {
                key: value
                for key, value in (field.get("anyOf", [{}])[0] | field).items()
                if key not in ("anyOf", "title", "default")
            }
            for name, field in schema["properties"].items()
        }
        required = {"required": schema["required"]} if "required" in schema else {}
        return {"type": "object", "properties": properties, **required}

    @classmethod
    def called(cls, arguments: Mapping[str, Any], call: Call) -> str:
        tool, ws = cls._validated(arguments), call.ws
        call.cancelled()  # The first call records the current turn.
        if not cls.is_read_only:
            recover(ws)
            trace.record(ws.state, "mcp")
        reconcile_worktrees(ws)
        transitions.refresh_board(ws)
        result = tool.run(call)
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)

    @classmethod
    def _validated(cls, arguments: Mapping[str, Any]) -> Self:
        given = {k: v for k, v in arguments.items() if v is not None and k != _GEMINI_ARGUMENT}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = [
                f"`{one_line('.'.join(map(str, fault['loc'])), 60)}`: {fault['msg']}"
                for fault in error.errors()[:5]
            ]
            takes = listing([*cls.model_fields], len(cls.model_fields)) or "no arguments"
            raise BadInput("; ".join(faults), f"The tool takes {takes}.") from error
