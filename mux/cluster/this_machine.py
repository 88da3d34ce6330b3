"""This machine on a shared board: its lease, the facts it publishes, and what it may run."""

import getpass
import os
import socket
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace

from mux.agents import catalog, environment
from mux.cluster.remote_target import RemoteTarget
from mux.config.schema import Config
from mux.errors import NotAllowed
from mux.interfaces import Target
from mux.model import USER, Actor, RunOrder, Spec
from mux.model.machines import Capabilities, MachineFacts
from mux.sandbox import bubblewrap
from mux.util import system
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots


def work_order(ws: Workspace) -> RunOrder | None:
    """The active order of `mux worker`, or None."""
    order = ws.board.orders.get(RunOrder)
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
        bubblewrap.is_available(env),
    )


class ThisMachine:
    """What is handed to the core as `Workspace.cluster`."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self.target: Target = RemoteTarget(ws)

    def renew_lease(self, config: Config) -> None:
        """Renew this machine's lease and publish its facts."""
        ws, host, order = self._ws, system.lasting_host_name(), work_order(self._ws)
        facts = MachineFacts(
            **vars(local_capabilities(ws, config)),
            load=round(os.getloadavg()[0], 2),
            cores=os.cpu_count(),
            free_memory=system.available_memory() // 2**20,
            ssh=config.machine.ssh or f"{getpass.getuser()}@{socket.gethostname()}",
            python=sys.executable,
            pushes=bool(config.machine.remote),
            trouble=shared_snapshots.last_fetch_error(ws),
        )
        slots = order.slots if order else None
        ws.board.machines.renew(host, str(ws.root), config.machine.lease, slots, facts)

    def require_common_remote(self) -> None:
        """Require a remote if any machine has one: otherwise this clone's work reaches no other."""
        if not self._ws.remote and any(m.facts.pushes for m in self._ws.board.machines.all()):
            shared_snapshots.require_remote(self._ws)

    def require_allowed(self, config: Config, actor: Actor, spec: Spec) -> None:
        """Enforce `machine.permissions` on remote calls and on what a worker starts by itself."""
        self.require_common_remote()
        is_capped = actor.remote or (actor != USER and work_order(self._ws))
        if is_capped and (needed := local_capabilities(self._ws, config).lacks_permission(spec)):
            raise NotAllowed(
                f"the machine {self._ws.board.machine} does not allow what this task may do",
                f"It would need {needed} under [machine] in its own configuration.",
            )

    def for_worker(
        self, config: Config, ready: Iterable[tuple[int, Spec]]
    ) -> Iterator[tuple[int, Spec]]:
        """Those of the cards that this worker can run; while it drains, only subtasks."""
        own, is_off = local_capabilities(self._ws, config), self._ws.board.machines.is_draining()
        for task_id, spec in ready:
            routed = replace(spec, agent=catalog.routed(config, spec) or own.default_agent)
            if spec.parent or not (is_off or own.lacks(routed)):
                yield task_id, spec
