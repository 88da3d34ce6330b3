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

from mux import trace
from mux.agents import environment, toolbox
from mux.config.schema import Config
from mux.errors import BadInput, MuxError
from mux.landing.recovery import recover
from mux.model import Actor, Run, Task
from mux.tasks import teams
from mux.tasks.locks import follow_changes_by_hand
from mux.text import listing, one_line
from mux.workspace import Workspace

_WAIT_OF_OTHERS = 50
"""Most clients give a call a minute, and mux cannot set that for one which it did not launch."""
_GEMINIS_OWN = "wait_for_previous"  # It adds this to every tool, for its own scheduler.


@dataclass(frozen=True)
class Caller:
    """`run` is the id of the run whose token it has."""

    ws: Workspace
    actor: Actor
    run: int | None = None

    @classmethod
    def of_run(cls, ws: Workspace, run: Run) -> Self:
        return cls(ws, Actor(f"task {run.task_id}", run.task_id), run.id)


class Call:
    def __init__(self, caller: Caller, given_up: threading.Event) -> None:
        self.ws, self.actor = caller.ws, caller.actor
        self._run, self._given_up = caller.run, given_up
        self._turn: int | None = None

    @cached_property
    def config(self) -> Config:
        return self.ws.sources.load()

    @property
    def env(self) -> Mapping[str, str]:
        """For whatever the call starts. That of the shared server is nobody's choice."""
        kept = environment.of_the_run(self.ws, self.actor.task)
        if kept is None and self._run:
            raise MuxError("your run has ended")
        return kept or os.environ

    @property
    def own(self) -> Task | None:
        return self.ws.board.tasks.find(self.actor.task)

    def task(self, word: str) -> int:
        return teams.resolve(self.ws, self.config, self.actor, word)

    def patience(self, wanted: float | None) -> float:
        longest = toolbox.LONGEST_WAIT if self._run else _WAIT_OF_OTHERS
        return longest if wanted is None else min(wanted, longest)

    def cancelled(self) -> bool:
        """Whether nobody listens, so that a result must be left to arrive as a message.

        Not every CLI says so when it is interrupted, but then its turn has ended.
        """
        if self._given_up.is_set() or self._run is None:
            return self._given_up.is_set()
        run = self.ws.board.runs.find(self._run)
        if run is None or not run.live or run.stopped:
            return True
        self._turn = self._turn or run.turn_id
        return self._turn != run.turn_id


class Tool(BaseModel):
    """Its docstring and its fields are what the model reads."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )
    only_reads: ClassVar[bool] = False

    @abstractmethod
    def run(self, call: Call) -> object:
        """A text, or else something to give as JSON."""

    @classmethod
    def purpose(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """With no unions and no references, which the APIs of some models refuse."""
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
        tool, ws = cls._checked(arguments), call.ws
        call.cancelled()  # From here on it knows the turn that it belongs to.
        if not cls.only_reads:
            recover(ws)
            trace.record(ws.state, "mcp")
        follow_changes_by_hand(ws)
        ws.keep_current()
        result = tool.run(call)
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)

    @classmethod
    def _checked(cls, arguments: Mapping[str, Any]) -> Self:
        given = {k: v for k, v in arguments.items() if v is not None and k != _GEMINIS_OWN}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = [
                f"`{one_line('.'.join(map(str, fault['loc'])), 60)}`: {fault['msg']}"
                for fault in error.errors()[:5]
            ]
            takes = listing([*cls.model_fields], len(cls.model_fields)) or "no arguments"
            raise BadInput("; ".join(faults), f"The tool takes {takes}.") from error
