"""The machines that share a board, and the remote calls between them."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(kw_only=True)
class Machine:
    """One clone on a shared board; a worker if it has `slots`. Times are by the server's clock.

    `facts` is what it reports: its agents, labels, permissions, load, memory and how to reach it.
    It has renewed its lease without a gap since `steady_since`.
    """

    name: str
    host: str
    root: str
    lease: float
    heard_at: float
    steady_since: float
    slots: int | None = None
    draining: bool = False
    facts: dict[str, Any] = field(default_factory=dict)
    is_lost: bool = False
    is_steady: bool = False
    tasks: int = 0
    running: int = 0
    busy: int = 0

    @property
    def standing(self) -> str:
        if self.is_lost:
            return "lost" if self.tasks else "off"
        if self.slots is None:
            return "no worker"
        return "draining" if self.draining else "working"


@dataclass(kw_only=True)
class RemoteCall:
    """A call that `machine` runs for another machine. `answer` is None until it finishes."""

    id: int
    machine: str
    task_id: int
    name: str
    awaited_at: float
    taken: bool
    arguments: dict[str, Any]
    answer: dict[str, Any] | None
