"""Holds new cards back from an account that is rate limited, or nearly out of its quota."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import floor

from mux.agents import accounts, environment
from mux.config.schema import Config
from mux.errors import BadInput
from mux.model.quotas import Quota, moment
from mux.user_state import loads, quotas
from mux.user_state.loads import Load
from mux.workspace import Workspace


@dataclass(frozen=True)
class Hold:
    """At most `room` more cards may start on an agent. `until` is 0 if nobody knows the end."""

    why: str
    room: int = 0
    until: float = 0


def hold_by_quota(
    agent: str, windows: Collection[Quota], reserve: float, running: int
) -> Hold | None:
    """The tightest hold. The `running` tasks are each given what a run has used on average."""
    holds = []
    for quota in windows if reserve else ():
        used = f"{agent} has used {quota.used:.0f}% of its {quota.window} window"
        if (left := 100 - reserve - quota.used) <= 0:
            why = f"{used}, and {reserve:g}% is kept for you; it goes on {_at(quota.resets_at)}"
            holds.append(Hold(why, 0, quota.resets_at))
        elif need := quota.need_of_a_run(running):
            room = max(1, floor(left / need)) - running
            why = f"running tasks finish first, as they may use up {agent}'s {quota.window} window"
            holds.append(Hold(why, max(0, room)))
    return min(holds, key=lambda hold: (hold.room, -hold.until), default=None)


def _at(time_: float) -> str:
    return f"at {said}" if " " not in (said := moment(time_)) else f"on {said}"


class Holds:
    """What holds each agent back, as of one moment. `own` is this repository's load.

    An agent is `in` it if its hold lasts so long that new cards go to its fallback.
    """

    def __init__(self, ws: Workspace, config: Config, own: Load | None = None) -> None:
        self._ws, self._config, self._own = ws, config, own
        self._found: dict[str, Hold | None] = {}
        self._accounts: dict[str, str | None] = {}

    def __contains__(self, agent: object) -> bool:
        if not isinstance(agent, str):
            return False
        hold = self.on(agent)
        is_long = hold and hold.until - time.time() > self._config.watchdog.failover_after
        return agent in self._left or bool(is_long)

    def on(self, agent: str | None) -> Hold | None:
        if agent and agent not in self._found:
            self._found[agent] = self._find(agent)
        return self._found.get(agent or "")

    def account_of(self, agent: str | None) -> str | None:
        """None if the agent cannot be started at all, which its start will report."""
        if agent and agent not in self._accounts:
            try:
                self._accounts[agent] = accounts.of_agent(self._ws, self._config, agent, self._env)
            except BadInput:
                self._accounts[agent] = None
        return self._accounts.get(agent or "")

    def _find(self, agent: str) -> Hold | None:
        if not (account := self.account_of(agent)):
            return None
        everyone = [*self.others, *filter(None, [self._own])]
        running = sum(load.accounts.get(account, 0) for load in everyone)
        paced = hold_by_quota(agent, quotas.of(account), self._config.quota_reserve, running)
        if (until := quotas.limited_until(account, agent)) > (paced.until if paced else 0):
            return Hold(f"{agent} is rate limited; it goes on {_at(until)}", 0, until)
        is_limited = agent in self._left or any([account, agent] in o.limited for o in self.others)
        return (
            Hold(f"{agent} is rate limited")
            if is_limited and not (paced and paced.until)
            else paced
        )

    @cached_property
    def _left(self) -> set[str]:
        return self._ws.board.runs.limited_agents()

    @cached_property
    def others(self) -> list[Load]:
        """The loads of the other repositories, on which the holds rest."""
        return loads.of_others(self._ws.state)

    @cached_property
    def _env(self) -> Mapping[str, str]:
        return environment.load_if_there(environment.order_env_file(self._ws)) or self._ws.env
