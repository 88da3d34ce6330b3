"""This machine on a shared board: its lease, the facts it publishes, and what it may run."""

import getpass
import os
import socket
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import psutil

from mux.agents import catalog, environment
from mux.cluster.rpc import IN_REMOTE_CALL
from mux.config.schema import Config
from mux.errors import NotAllowed
from mux.model import USER, Actor, RunOrder, Spec
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots


@dataclass(frozen=True)
class Capabilities:
    """What a machine can run. `unrestricted` lists its agents that run any command unasked."""

    agents: list[str]
    unrestricted: list[str]
    default_agent: str | None
    labels: list[str]
    permissions: str

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> Self:
        return cls(**{key: facts[key] for key in cls.__annotations__})

    def lacks(self, spec: Spec) -> str | None:
        """The agent, label or permission that the machine lacks to run the card, or None."""
        if (agent := spec.agent or self.default_agent) not in self.agents:
            return f"the agent {agent}" if agent else "an agent"
        own = {label.casefold() for label in self.labels}
        if labels := [label for label in spec.labels if label.casefold() not in own]:
            return f"the label {listing(labels)}"
        return self.lacks_permission(spec)

    def lacks_permission(self, spec: Spec) -> str | None:
        """The permission level that the card needs, if missing. Extra arguments count as yolo."""
        is_wide = spec.yolo or spec.agent_args or spec.agent in self.unrestricted
        needed = "yolo" if is_wide else "read-only" if spec.read_only else "ask"
        levels = ("read-only", "ask", "yolo")
        is_enough = levels.index(self.permissions) >= levels.index(needed)
        return None if is_enough else f'permissions = "{needed}"'


def work_order(ws: Workspace) -> RunOrder | None:
    """The active order of `mux worker`, or None."""
    order = ws.board.orders.get(RunOrder) if ws.address else None
    return order if order and order.is_for_worker else None


def local_capabilities(ws: Workspace, config: Config) -> Capabilities:
    env, order = environment.of_the_machine(ws), work_order(ws)
    agents = catalog.installed(config, env)
    return Capabilities(
        agents,
        [name for name in agents if catalog.profile(config, name).unrestricted],
        catalog.default_name(config, env),
        list(dict.fromkeys([*config.machine.labels, *((order and order.labels) or ())])),
        config.machine.permissions,
    )


def as_routed(config: Config, own: Capabilities, spec: Spec) -> Spec:
    return replace(spec, agent=catalog.routed(config, spec) or own.default_agent)


def renew(ws: Workspace, config: Config) -> None:
    """Renew this machine's lease and publish its facts. Does nothing on a SQLite board."""
    if not ws.address:
        return
    host, order = socket.gethostname(), work_order(ws)
    facts = asdict(local_capabilities(ws, config)) | {
        "load": round(os.getloadavg()[0], 2),
        "cores": os.cpu_count(),
        "free_memory": psutil.virtual_memory().available // 2**20,
        "ssh": config.machine.ssh or f"{getpass.getuser()}@{host}",
        "python": sys.executable,
        "pushes": bool(config.machine.remote),
        "trouble": shared_snapshots.last_fetch_error(ws),
    }
    slots = order.slots if order else None
    ws.board.machines.renew(host, str(ws.root), config.machine.lease, slots, facts)


def require_allowed(ws: Workspace, config: Config, actor: Actor, spec: Spec) -> None:
    """Enforce `machine.permissions` on remote calls and on what a worker starts by itself."""
    if not ws.address:
        return
    require_common_remote(ws)
    is_capped = IN_REMOTE_CALL.get() or (actor != USER and work_order(ws))
    if is_capped and (needed := local_capabilities(ws, config).lacks_permission(spec)):
        raise NotAllowed(
            f"the machine {ws.board.machine} does not allow what this task may do",
            f"It would need {needed} under [machine] in its own configuration.",
        )


def require_common_remote(ws: Workspace) -> None:
    """Require a remote if any machine has one: otherwise this clone's work would reach no other."""
    if ws.address and not ws.remote and any(m.facts["pushes"] for m in ws.board.machines.all()):
        shared_snapshots.require_remote(ws)
