"""The machines that share a board, and the remote calls between them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mux.model.tasks import Spec
from mux.util.text import listing


@dataclass(frozen=True)
class Capabilities:
    """What a machine can run. `unrestricted` lists its agents that run any command unasked."""

    agents: list[str]
    unrestricted: list[str]
    default_agent: str | None
    labels: list[str]
    permissions: str
    has_sandbox: bool = False

    def lacks(self, spec: Spec) -> str | None:
        """The agent, label or permission that the machine lacks to run the card, or None."""
        if (agent := spec.agent or self.default_agent) not in self.agents:
            return f"the agent {agent}" if agent else "an agent"
        own = {label.casefold() for label in self.labels}
        if labels := [label for label in spec.labels if label.casefold() not in own]:
            return f"the label {listing(labels)}"
        if spec.sandbox and not self.has_sandbox:
            return "a working sandbox"
        return self.lacks_permission(spec)

    def lacks_permission(self, spec: Spec) -> str | None:
        """The permission level that the card needs, if missing. Extra arguments count as yolo."""
        is_unconfined = spec.agent in self.unrestricted and not spec.sandbox
        needed = "read-only" if spec.read_only else "sandbox" if spec.sandbox else "ask"
        needed = "yolo" if spec.yolo or spec.agent_args or is_unconfined else needed
        levels = ("read-only", "ask", "sandbox", "yolo")
        is_enough = levels.index(self.permissions) >= levels.index(needed)
        return None if is_enough else f'permissions = "{needed}"'


@dataclass(frozen=True, kw_only=True)
class MachineFacts(Capabilities):
    """What a machine reports. `free_memory` is in MB, and `trouble` its last fetch's error."""

    load: float
    cores: int | None
    free_memory: int
    ssh: str
    python: str
    pushes: bool
    trouble: str | None = None


@dataclass(kw_only=True)
class Machine:
    """One clone on a shared board; a worker if it has `slots`. Times are by the server's clock.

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
    facts: MachineFacts
    is_lost: bool = False
    is_steady: bool = False
    tasks: int = 0
    running: int = 0
    busy: int = 0

    @property
    def standing(self) -> Literal["working", "draining", "no worker", "off", "lost"]:
        if self.is_lost:
            return "lost" if self.tasks else "off"
        if self.slots is None:
            return "no worker"
        return "draining" if self.draining else "working"


@dataclass
class Failure:
    kind: str
    message: str
    hint: str
    output: str


@dataclass
class Answer:
    """A command's result as plain data, or its failure, and the progress that it `told`."""

    result: Any = None
    failure: Failure | None = None
    told: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class RemoteCall:
    """A command that `machine` runs for another machine. `answer` is None until it finishes."""

    id: int
    machine: str
    task_id: int
    name: str
    awaited_at: float
    taken: bool
    arguments: dict[str, Any]
    answer: Answer | None
