"""What a search looks through, and what it finds."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Kind(StrEnum):
    """Where a text comes from."""

    PROMPT = "prompt"
    MESSAGE = "message"
    NOTE = "note"
    HANDOFF = "handoff"
    ANSWER = "answer"
    SCREEN = "screen"


@dataclass(frozen=True, kw_only=True)
class Hit:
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

    def as_json(self) -> dict[str, Any]:
        task = {"task": self.task_id, "title": self.title, "agent": self.agent, "state": self.state}
        return task | {"kind": self.kind, "at": self.at, "excerpt": self.excerpt}
