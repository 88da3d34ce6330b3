"""Teams as the configuration lists them, and the cards that their members get."""

from dataclasses import replace

from mux.config.schema import Config
from mux.config.teams import Member, Team
from mux.errors import BadInput
from mux.model import Spec
from mux.util.text import listing, one_line


def team_named(config: Config, word: str) -> tuple[str, Team]:
    for name, team in config.teams.items():
        if name.casefold() == word.strip().casefold():
            return name, team
    raise BadInput(
        f"there is no team named `{one_line(word, 60)}`",
        f"There {'is' if len(config.teams) == 1 else 'are'} {listing([*config.teams])}."
        if config.teams
        else "A [teams.NAME] table in the configuration makes one.",
    )


def members_of(config: Config, team: str | None) -> dict[str, Member]:
    return config.teams[team].members if team and team in config.teams else {}


def member_named(config: Config, team: str | None, word: str) -> str | None:
    """The member that `word` names, spelled as in the configuration, or None."""
    wanted = word.strip().removeprefix("@").casefold()
    return next((name for name in members_of(config, team) if name.casefold() == wanted), None)


def as_member(spec: Spec, member: Member) -> Spec:
    """Fill in the member's agent, role and model where the spec has none of its own."""
    model = spec.model or (member.model if spec.agent in (None, member.agent) else None)
    return replace(
        spec, agent=spec.agent or member.agent, role=spec.role or member.role, model=model
    )
