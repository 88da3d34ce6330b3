"""What tasks leave for each other: notes and handoffs."""

from typing import Any

from mux.model.records import dataclass, field

PROJECT = "project"
"""The widest scope. The others are `plan:ID`, `team:NAME` and `task:ID`."""


@dataclass(kw_only=True)
class Note:
    """`task_id` is the task whose agent wrote it.

    A `confined` author had to ask before acting, so its words reach no agent that need not.
    """

    id: int
    scope: str
    author: str
    task_id: int | None
    confined: bool
    created_at: float
    text: str

    def as_json(self) -> dict[str, Any]:
        shown = ("id", "scope", "author", "text", "created_at")
        return {name: getattr(self, name) for name in shown}


@dataclass(kw_only=True)
class Handoff:
    """What the task with this `id` leaves behind. Its worker said the `summary` at `stated_at`.

    `landed` has the files of each round of work, under the commit that the round began at.
    """

    id: int
    stated_at: float = 0
    summary: str = ""
    assumptions: list[str] = field(default_factory=list)
    open_issues: list[str] = field(default_factory=list)
    landed: dict[str, list[str]] = field(default_factory=dict)
