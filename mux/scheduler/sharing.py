"""A supervisor's share of the machine: it publishes its load, and takes slots that are left."""

import os
import time
from collections import Counter
from collections.abc import Collection, Mapping

from mux.agents import accounts
from mux.config.schema import Config
from mux.errors import Busy
from mux.model import STARTED, SUPERVISOR, Run, RunOrder, Status
from mux.runs import free_memory
from mux.runs.slots import at_dialogs, holds_slot
from mux.user_state import folder, loads
from mux.user_state.loads import Load
from mux.util import process
from mux.workspace import Workspace

_AT_WORK = (Status.STARTING, Status.WORKING, Status.COMPACTING, Status.LIMITED)
_STILL_WAITING = 10.0
"""Seconds for which a supervisor that was refused a slot is taken to want it still."""
_COST_EVERY = 2.0


class Share:
    """`publish` comes first in each round. `waits_for` says why `take` gave fewer than asked."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self.load = self._published = Load(os.getpid(), process.started_at(os.getpid()))
        self.waits_for: str | None = None
        self._was_overtaken = False
        self.held_by: str | None = None
        """The hold on its agent that keeps a card waiting."""
        self.account_of: dict[int, str] = {}
        """By task, the accounts of the starts that are under way."""
        self._of_run: dict[int, str | None] = {}
        self._is_new = True
        self._cost_due, self._cost_cursor = 0.0, -1

    @property
    def is_waiting(self) -> bool:
        """Whether something that the board does not show can let a card start at any moment."""
        return bool(self.waits_for or self.held_by or self._was_overtaken)

    def publish(self, config: Config, live: Collection[Run], under_way: Collection[int]) -> None:
        ws, known = self._ws, self._of_run
        self._of_run = {run.id: known.get(run.id) or accounts.of_run(ws, run) for run in live}
        self.account_of = {i: each for i, each in self.account_of.items() if i in under_way}
        at_work = [(r, self._of_run[r.id]) for r in live if r.status in _AT_WORK]
        by_task = self.account_of | {run.task_id: account for run, account in at_work if account}
        cards = ws.board.cards(*STARTED, here=True) if config.all_repositories.max_parallel else []
        self.load = self.load._replace(
            busy=len({*under_way, *(card.task.id for card in cards if holds_slot(card))}),
            starting=len({*under_way, *(r.task_id for r in live if r.status is Status.STARTING)}),
            at_dialogs=at_dialogs(cards),
            accounts=dict(Counter(by_task.values())),
            limited=[[a, run.agent] for run, a in at_work if a and run.status is Status.LIMITED],
        )
        if not self.waits_for:
            self.load = self.load._replace(waiting_since=0, asked_at=0)
        self.waits_for = self.held_by = None
        self._was_overtaken = False
        self._write()
        if time.monotonic() >= self._cost_due and self._cost_cursor != ws.board.events.cursor():
            self._cost_due, self._cost_cursor = (
                time.monotonic() + _COST_EVERY,
                ws.board.events.cursor(),
            )
            ws.share_cost()

    def announce(self) -> None:
        """Record in the order why cards wait although it has free slots, and log each reason."""
        board, why = self._ws.board, self.waits_for or self.held_by
        if (order := board.orders.get(RunOrder)) and order.waits_for != why:
            with board.transaction():
                if order := board.orders.get(RunOrder):
                    board.orders.give(order._replace(waits_for=why))
                    if why:
                        board.events.add(None, SUPERVISOR, "run", f"waiting: {why}", is_holdup=True)

    def take(
        self, config: Config, wanted: Mapping[int, str | None], seen: Collection[Load]
    ) -> list[int]:
        """Those of these tasks, each given with its account, for which the machine has room.

        They were picked beside the `seen` loads. If another repository has since started agents on
        the same account, its quota may be spoken for, so they are picked anew in the next round.
        """
        try:
            with folder.locked():
                others = loads.of_others(self._ws.state)
                grown = _by_account(others) - _by_account(seen)
                left = {task_id: each for task_id, each in wanted.items() if each not in grown}
                self._was_overtaken = len(left) < len(wanted)
                return self._take(config, left, others) if left else []
        except Busy:
            self.waits_for = "another repository's supervisor does not answer"
            return []

    def _take(
        self, config: Config, wanted: Mapping[int, str | None], others: Collection[Load]
    ) -> list[int]:
        own, now = self.load, time.time()
        starting = sum(load.starting for load in others)
        fit = free_memory.memory_allows(config, own.starting + starting) if starting else None
        taken = list(wanted)[:fit]
        if len(taken) < len(wanted):
            self.waits_for = "memory is short while other repositories start their agents"
        limit = config.all_repositories.max_parallel
        if limit and sum(load.at_dialogs for load in (own, *others)) >= limit:
            taken = []
            self.waits_for = "as many agents wait for you as `all_repositories.max_parallel` allows"
        elif limit:
            room = slots_for(
                own._replace(waiting_since=own.waiting_since or now), others, limit, now
            )
            if room < len(taken):
                since = now if room else own.waiting_since or now
                taken, own = taken[:room], own._replace(waiting_since=since, asked_at=now)
                self.waits_for = f"all {limit} slots of `all_repositories.max_parallel` are taken"
            else:
                own = own._replace(waiting_since=0, asked_at=0)
        new = {task_id: account for task_id in taken if (account := wanted[task_id])}
        self.account_of |= new
        self.load = own._replace(
            busy=own.busy + len(taken),
            starting=own.starting + len(taken),
            accounts=dict(Counter(own.accounts) + Counter(new.values())),
        )
        self._write()
        return taken

    def _write(self) -> None:
        if self._is_new or self.load != self._published:
            loads.publish(self._ws.state, self.load)
            self._is_new, self._published = False, self.load


def _by_account(some: Collection[Load]) -> Counter[str]:
    return sum((Counter(load.accounts) for load in some), Counter[str]())


def slots_for(own: Load, others: Collection[Load], limit: int, now: float) -> int:
    """How many of the free slots are this supervisor's.

    Each goes to whoever has the fewest agents, and then to whoever has waited longest.
    """
    free = limit - own.busy - sum(load.busy for load in others)
    waiting = [
        each for each in others if each.asked_at and abs(now - each.asked_at) < _STILL_WAITING
    ]
    claims = [
        (load.busy + more, load.waiting_since, load is own)
        for load in (own, *waiting)
        for more in range(free)
    ]
    return sum(is_own for *_, is_own in sorted(claims)[: max(0, free)])
