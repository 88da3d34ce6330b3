"""A headless call: one question to an agent, without a pane."""

from dataclasses import dataclass

from mux.model.runs import Usage


@dataclass(kw_only=True)
class Call:
    """A finished headless call. Its `answer` is cached for as long as it has a `key`."""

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
