"""The keys of roles, teams and subtasks."""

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
    instructions: str = ""
    read_only: bool = False
    agent: str | None = None
    model: str | None = None


class Member(Section):
    agent: str | None = None
    role: str | None = None
    model: str | None = None
    description: str = ""


class Team(Section):
    description: str = ""
    lead: Member = Member()
    members: Annotated[dict[str, Member], AfterValidator(named), AfterValidator(_unreserved)] = {}


class Subtasks(Section):
    max_depth: Annotated[int, Field(ge=0, le=10)] = 2
    max_open: Annotated[int, Field(ge=1)] = 8
    max_total: Annotated[int, Field(ge=1)] = 40
    agents: list[str] | None = None
    """The agents that an agent may give subtasks to, besides its own kind."""
