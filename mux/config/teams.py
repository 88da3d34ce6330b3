"""The keys of roles, teams and subtasks. Their docstrings are the text of the reference."""

import re
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from mux.config.values import Section

LEAD, PARENT = "lead", "parent"
"""Names that mean the same in every team."""
Entry = TypeVar("Entry")


def named(table: dict[str, Entry]) -> dict[str, Entry]:
    """Validate a table's names. They ignore letter case, and must not look like a task id."""
    if not all(re.fullmatch(r"[^\W\d][\w-]{0,39}", name) for name in table):
        raise ValueError("should have names of one word, which begins with a letter")
    if len({name.casefold() for name in table}) < len(table):
        raise ValueError("has two names that differ in letter case only")
    return table


def _unreserved(table: dict[str, Entry]) -> dict[str, Entry]:
    if {LEAD, PARENT, "user"} & {name.casefold() for name in table}:
        raise ValueError(f"cannot have one named `{LEAD}`, `{PARENT}` or `user`")
    return table


class Role(Section):
    """A kind of work."""

    description: str = ""
    """Shown by `mux roles`, and to the lead of a team."""
    instructions: str = ""
    """Text that is added to the task's first prompt."""
    read_only: bool = False
    """Start the agent in its read-only mode, and never merge its worktree."""
    agent: str | None = None
    """The agent of a task that names none. It overrides `[routing]`."""
    model: str | None = None
    """The model, unless the task names a model, or an agent other than the role's."""


class Member(Section):
    agent: str | None = None
    """The member's agent."""
    role: str | None = None
    """The role of its tasks."""
    model: str | None = None
    """The agent's model."""
    description: str = ""
    """Tells the lead what the member is for."""


class Team(Section):
    description: str = ""
    """Shown by `mux team`."""
    lead: Member = Member()
    """A table with the lead's `agent`, `role` and `model`. Default: the default agent."""
    members: Annotated[dict[str, Member], AfterValidator(named), AfterValidator(_unreserved)] = {}
    """A member of the team."""


class Subtasks(Section):
    max_depth: Annotated[int, Field(ge=0, le=10)] = 2
    """How many levels of subtasks a task may have. 0 allows none."""
    max_open: Annotated[int, Field(ge=1)] = 8
    """How many open subtasks one parent may have."""
    max_total: Annotated[int, Field(ge=1)] = 40
    """How many subtasks may ever be made below one top-level task, at all levels."""
    agents: list[str] | None = None
    """The other agents that an agent may give writing work to. Default: the tested ones whose
    `command` you have not changed."""
