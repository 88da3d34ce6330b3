"""A question to an agent that has no pane."""

from mux.model.records import dataclass
from mux.model.runs import Usage


@dataclass(kw_only=True)
class Call:
    """One headless process that has ended. While it has a `key`, its `answer` is in the cache."""

    id: int
    task_id: int | None
    agent: str
    model: str | None
    purpose: str
    at: float
    seconds: float
    input: int = 0
    output: int = 0
    cost: float | None = None
    limited_until: float | None = None
    key: str | None = None
    answer: str = ""

    @property
    def usage(self) -> Usage:
        return Usage(self.input, self.output, self.cost)
