"""What a search looks through, and what it finds."""

from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    """Where a text comes from."""

    PROMPT = "prompt"
    MESSAGE = "message"
    NOTE = "note"
    HANDOFF = "handoff"
    ANSWER = "answer"
    SCREEN = "screen"


class Hit(NamedTuple):
    """A stored text that matches. `excerpt` is the line or so around the match."""

    id: int
    kind: Kind
    at: float
    task_id: int | None
    title: str | None
    agent: str | None
    state: str | None
    text: str
    excerpt: str = ""

    @property
    def whose(self) -> str:
        if self.task_id is None:
            return "The project"
        facts = ", ".join(filter(None, [self.agent, self.state]))
        return f"Task {self.task_id} ({facts}): {self.title}"
