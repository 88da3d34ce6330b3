"""Looks up roles, and describes a task's role, parent and team for its agent."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from mux.config.overlay import overlay
from mux.config.schema import Config
from mux.config.teams import Member, Role, Team
from mux.errors import BadInput
from mux.model import Spec
from mux.util.text import nearest, one_line


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def every(config: Config) -> dict[str, Role]:
    """All built-in and configured roles, by lower-case name."""
    own = {n.casefold(): role.model_dump(exclude_unset=True) for n, role in config.roles.items()}
    return {name: Role(**keys) for name, keys in overlay(_built_in(), own).items()}


def find(config: Config, name: str | None) -> Role | None:
    """The role with that name, or None. A key of `[routing]` is a role with no settings."""
    if not name:
        return None
    is_routed = name.casefold() in map(str.casefold, config.routing)
    return every(config).get(name.casefold(), Role() if is_routed else None)


def require(config: Config, name: str) -> Role:
    """The role with that name, or raise: a mistyped read-only role must not get write access."""
    if role := find(config, name):
        return role
    raise BadInput(
        f"there is no role named `{one_line(name, 60)}`",
        f"Did you mean `{nearest(name, every(config))}`? A [roles.NAME] table adds one;"
        " `mux roles` lists them.",
    )


def briefing(config: Config, task: Spec) -> list[str]:
    """The paragraphs of a brief that come from the task's role, its parent and its team."""
    role, team = find(config, task.role), config.teams.get(task.team or "")
    parts = []
    if role and role.instructions.strip():
        parts.append(f"Your role is `{task.role}`. {role.instructions.strip()}")
    if task.parent:
        name = f"You are `{task.member}` in the team `{task.team}`. " if task.member else ""
        merged = "" if task.read_only else ", and your changes are merged into its folder"
        parts.append(
            f"{name}This is a subtask of task {task.parent}. When your turn ends, your last message"
            f" goes to that task's agent as the result{merged}. Make the message complete in"
            " itself, and end it with a question only if you cannot go on."
        )
    elif task.closes_automatically:
        parts.append("Your last message is kept as the result, so make it complete in itself.")
    if team and team.members and not task.parent:
        parts.append(_roster(config, task.team or "", team))
    return parts


def _roster(config: Config, name: str, team: Team) -> str:
    def line(member_name: str, member: Member) -> str:
        role = find(config, member.role) or Role()
        facts = [member.agent or role.agent, member.role, "read-only" * role.read_only]
        about = member.description or role.description
        traits = ", ".join(filter(None, facts))
        return f"- {member_name}{traits and f' ({traits})'}{about and f': {about}'}"

    return "\n".join(
        [
            f"You lead the team `{name}`. Its members:",
            *(line(*entry) for entry in team.members.items()),
            "Give a member work by name: with mux's `send` tool, or `mux send NAME TEXT`. It starts"
            " from a copy of your folder and knows only what you write to it. Its changes are"
            " merged into your folder, and you get its result: from the `wait` tool or `mux wait`,"
            " or as a message once your turn has ended.",
        ]
    )
