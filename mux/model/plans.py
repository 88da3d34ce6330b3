"""A plan that has become cards."""

from typing import NamedTuple

from mux.model.runs import Usage


class Plan(NamedTuple):
    """An accepted plan. `digest` hashes goal and base; `cards` maps plan ids to task ids.

    The usage covers the planner and the report. `account` is the summariser's part of the report,
    and `reported` records the cards' states at the time of the last report.
    """

    id: int
    digest: str
    created_at: float
    title: str
    source: str | None
    planner: str | None
    cards: dict[str, int]
    risk_points: list[str]
    goal: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    reported: str | None = None
    account: str = ""

    @property
    def usage(self) -> Usage:
        return Usage(self.input_tokens, self.output_tokens, self.cost)
