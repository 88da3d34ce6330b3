"""What tasks leave for each other: notes and handoffs."""

from dataclasses import dataclass, field
from typing import NamedTuple

PROJECT = "project"
"""The widest scope. The others are `plan:ID`, `team:NAME` and `task:ID`."""


class Note(NamedTuple):
    """A note for later tasks. `task_id` is the task whose agent wrote it.

    A `confined` note is from an agent that needs permission to act. It is not shown to agents that
    act without asking.
    """

    id: int
    scope: str
    author: str
    task_id: int | None
    confined: bool
    created_at: float
    text: str


@dataclass(kw_only=True)
class Handoff:
    """What task `id` passes on to later tasks. Its `summary` was written at `stated_at`.

    `landed` maps the commit at which each round of work began to the files that it changed.
    """

    id: int
    stated_at: float = 0
    summary: str = ""
    assumptions: list[str] = field(default_factory=list)
    open_issues: list[str] = field(default_factory=list)
    landed: dict[str, list[str]] = field(default_factory=dict)
