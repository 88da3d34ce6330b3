"""A plan that has become cards."""

from mux.model.records import dataclass
from mux.model.runs import Usage


@dataclass(kw_only=True)
class Plan:
    """`digest` stands for the goal and the base. `cards` maps the plan's own ids to the tasks'.

    The usage is that of the planner and of the report. `account` is the summariser's part of the
    report, and `reported` says how the cards stood when the last report was made.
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
