"""Picks the cards that can start now, by slots, memory, holds on their agents, and paths."""

from collections import Counter
from collections.abc import Collection, Container, Iterable

from mux.agents import catalog
from mux.config.schema import Config
from mux.model import Card, RunOrder, Spec, Status, Task
from mux.runs import free_memory
from mux.runs.slots import free_slots
from mux.scheduler import fallbacks, task_views
from mux.scheduler.next_step import Step, next_step
from mux.scheduler.pacing import Hold, Holds
from mux.scheduler.sharing import Share
from mux.user_state.loads import Load
from mux.util import globs
from mux.workspace import Workspace


class Picker:
    """Picks the tasks to start, beside the started `cards` and the starts that are `under_way`.

    `held_by` then says why the first ready card was passed over for a hold on its agent.
    """

    def __init__(
        self,
        ws: Workspace,
        config: Config,
        cards: Collection[Card],
        under_way: Collection[int],
        default_agent: str | None,
        load: Load,
    ) -> None:
        self.ws, self.config, self.cards, self.under_way = ws, config, cards, under_way
        self._default_agent, self._holds = default_agent, Holds(ws, config, load)
        self.held_by: str | None = None
        self._agents = {card.task.id: card.task.agent for card in cards}

    def take(self, share: Share, task_ids: list[int]) -> list[int]:
        """Those of the picked tasks for which the other repositories leave room."""
        wanted = {each: self._holds.account_of(self._agents.get(each)) for each in task_ids}
        return share.take(self.config, wanted, self._holds.others) if wanted else []

    def launching(self) -> set[int]:
        return {*self.under_way, *(c.task.id for c in self.cards if c.status is Status.STARTING)}

    def within_memory(self, task_ids: list[int]) -> list[int]:
        return task_ids[: free_memory.memory_allows(self.config, len(self.launching()))]

    def candidates(self, order: RunOrder, free: int, is_any_moving: bool) -> list[int]:
        """The ids of the tasks to resume, followed by those of the cards to start.

        If nothing else can progress, a planned card stops waiting for unmerged work on the same
        paths: that work is stuck, or in a pull request.
        """
        board = self.ws.board
        ended = [c for c in self.cards if free and order.is_unattended and c.run and not c.run.live]
        views = task_views.of_cards(self.ws, ended, self.config)
        interrupted = (view.card.task.id for view in views if next_step(view) is Step.RESUME)
        back = [task_id for task_id in interrupted if task_id not in self.under_way][:free]
        candidates = back + self.with_a_slot(self._eligible(order), free - len(back))
        if candidates or is_any_moving or not order.merge or board.runs.any_live_elsewhere():
            return candidates
        planned = (one for one in self._eligible(order) if board.tasks.get(one[0]).plan)
        return self.with_a_slot(planned, free, check_overlap=False)

    def with_a_slot(
        self, todo: Iterable[tuple[int, Spec]], free: int, *, check_overlap: bool = True
    ) -> list[int]:
        """The first `free` ready cards that can start.

        A card is skipped if its agent is held or has no free slot, or if its paths overlap those
        of an unmerged task with the same parent, or none. Tasks of one race may overlap.
        """
        if not free:
            return []
        ws, cards, under_way = self.ws, self.cards, self.under_way
        starts = [ws.board.tasks.get(task_id) for task_id in under_way]
        left = ws.board.runs.limited_agents()
        room: dict[str | None, int] = {
            name: free_slots(
                [card for card in cards if card.task.agent == name],
                agent.max_parallel,
                # The start of a card whose agent is held may be on any fallback.
                [t.id for t in starts if (own := self._agent_of(t)) == name or own in self._holds],
            )
            for name, agent in self.config.agents.items()
            if agent.max_parallel
        }
        room |= {card.task.agent: 0 for card in cards if card.status is Status.LIMITED}
        chosen: list[int] = []
        by_account = Counter[str | None]()
        unmerged = [*(card.task for card in cards), *starts, *ws.board.tasks.with_paths_elsewhere()]
        areas = [task for task in unmerged if task.paths and check_overlap]
        for task_id, spec in todo:
            # A subtask that an agent waits for is part of a running task, and so is not paced.
            is_paced = not (spec.parent and ws.board.tasks.get(task_id).delegated)
            away: Container[str] = self._holds if is_paced else left
            if (name := self._agent_of(spec)) and name in away:
                name = fallbacks.for_new_card(ws, self.config, task_id, name, away) or name
            if task_id in under_way or (spec.paths and _has_path_overlap(ws, task_id, spec, areas)):
                continue
            account = self._holds.account_of(name)
            hold = self._holds.on(name) if is_paced or name in left else None
            if hold and hold.room <= by_account[account]:
                self.held_by = self.held_by or self._why_held(name, hold)
            elif room.setdefault(name, free):
                areas += [ws.board.tasks.get(task_id)] if spec.paths else []
                room[name] -= 1
                by_account[account] += 1
                chosen.append(task_id)
                self._agents[task_id] = name
                if len(chosen) == free:
                    break
        return chosen

    def _why_held(self, agent: str | None, hold: Hold) -> str:
        fallback = agent and agent in self._holds and catalog.profile(self.config, agent).fallback
        also = self._holds.on(fallback) if fallback else None
        return f"{hold.why}. Its fallback: {also.why}" if also else hold.why

    def _eligible(self, order: RunOrder) -> Iterable[tuple[int, Spec]]:
        ready = self.ws.board.tasks.ready()
        return self.ws.cluster.for_worker(self.config, ready) if order.is_for_worker else ready

    def _agent_of(self, spec: Spec) -> str | None:
        return catalog.routed(self.config, spec) or self._default_agent


def _has_path_overlap(ws: Workspace, task_id: int, spec: Spec, unmerged: Iterable[Task]) -> bool:
    beside = (task for task in unmerged if task.parent == spec.parent)
    races = {task.race for task in beside if globs.overlap(spec.paths, task.paths)}
    return None in races or bool(races and races != {ws.board.tasks.get(task_id).race})
