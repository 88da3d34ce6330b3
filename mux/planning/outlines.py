"""A plan before it is accepted: its format, and what makes one unusable."""

import json
import re
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from mux.agents import headless_output
from mux.errors import BadInput
from mux.planning import graph
from mux.util.text import one_line, plain

MAX_TASKS = 200
_LONGEST_ID, _TITLE_FROM_DESCRIPTION = 60, 72
_ORDER_WORDS = re.compile(r"after|depend|deps|^requires$|prereq|needs|block|predecessor|follows")


def _text(value: object) -> object:
    is_number = isinstance(value, int) and not isinstance(value, bool)
    return plain(str(value)).strip() if isinstance(value, str) or is_number else value


def _texts(value: object) -> object:
    texts = map(_text, value if isinstance(value, list) else [value])
    return [text for text in texts if text != ""]


def _tidy(data: object) -> Any:
    if not isinstance(data, dict):
        return data
    return {key.strip().lower(): value for key, value in data.items() if value is not None}


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[str], BeforeValidator(_texts)]


class Step(BaseModel):
    """One task. What a planner writes can never choose an agent or its permissions."""

    id: Annotated[Text, Field(min_length=1, max_length=_LONGEST_ID)]
    title: Text = ""
    description: Annotated[Text, Field(min_length=1)]
    acceptance: Texts = []
    after: Texts = []
    paths: Texts = []
    role: Text = ""
    labels: Texts = []

    @model_validator(mode="before")
    @classmethod
    def _no_misnamed_order(cls, given: object) -> object:
        """Unknown keys are ignored, unless one of them seems to hold the dependencies."""
        if isinstance(data := _tidy(given), dict) and not data.get("after"):
            for key in filter(_ORDER_WORDS.search, data):
                if data[key] and key not in cls.model_fields:
                    raise ValueError(f"its dependencies go in `after`, not `{one_line(key, 40)}`")
        return data

    @property
    def heading(self) -> str:
        first = one_line(self.description.partition("\n")[0], _TITLE_FROM_DESCRIPTION)
        return one_line(self.title) or first


class Outline(BaseModel):
    """A plan's tasks. Validation gives each id in `after` the spelling that its task uses."""

    tasks: Annotated[list[Step], Field(min_length=1, max_length=MAX_TASKS)]
    risk_points: Texts = []

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, data: object) -> object:
        return _tidy(data)

    @model_validator(mode="after")
    def _can_be_carried_out(self) -> Self:
        """Validate the plan. Report all faults at once, since a planner gets only one retry."""
        ids: dict[str, str] = {}
        faults = []
        for step in self.tasks:
            step.id = one_line(step.id)
            if step.id.casefold() in ids:
                faults.append(f"two tasks have the id `{step.id}`")
            ids[step.id.casefold()] = step.id
        for step in self.tasks:
            if not step.acceptance:
                faults.append(f"task `{step.id}` has no acceptance criteria")
            named = [one_line(other, _LONGEST_ID) for other in step.after]
            unknown = (other for other in named if other.casefold() not in ids)
            faults += [f"task `{step.id}` comes after the unknown id `{o}`" for o in unknown]
            step.after = list(dict.fromkeys(ids.get(o.casefold(), o) for o in named))
        try:
            TopologicalSorter({step.id: step.after for step in self.tasks}).prepare()
        except CycleError as error:
            faults.append(f"there is a cycle: {' after '.join(reversed(error.args[1]))}")
        if faults:
            raise ValueError("; ".join(faults))
        return self

    def in_order(self) -> list[Step]:
        steps = {step.id: step for step in self.tasks}
        return [steps[key] for key in graph.in_order({s.id: s.after for s in self.tasks})]

    def as_document(self) -> dict[str, Any]:
        """The plan as its file holds it."""
        tasks = [
            step.model_dump(exclude_defaults=True) | {"after": step.after, "paths": step.paths}
            for step in self.tasks
        ]
        return {"tasks": tasks, "risk_points": self.risk_points}

    def as_text(self) -> str:
        return json.dumps(self.as_document(), indent=2, ensure_ascii=False) + "\n"


class UserStep(Step):
    """A task written by the user. It may choose an agent, and unknown keys are errors."""

    model_config = ConfigDict(extra="forbid")

    agent: Text = ""
    model: Text = ""
    priority: int = 0


class _OwnOutline(Outline):
    tasks: Annotated[list[UserStep], Field(min_length=1, max_length=MAX_TASKS)]  # type: ignore[assignment]


def read(text: str, name: str) -> Outline:
    """Parse a plan that the user has written or edited."""
    try:
        return headless_output.parse(text, _OwnOutline)
    except ValueError as error:
        hint = "Each task needs an `id`, a `description` and `acceptance`; tasks count from 0."
        raise BadInput(f"{name} is no usable plan: {error}", hint) from None
