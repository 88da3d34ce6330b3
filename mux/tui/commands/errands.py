"""How a command waits for the core, and says how it went."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from mux import trace
from mux.attention.background import Jobs, as_problem
from mux.landing import recovery
from mux.model import Actor, Task
from mux.tasks import actors
from mux.text import listing
from mux.tui.situation import Situation
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.tui.board import BoardScreen

T = TypeVar("T")


class Errands:
    def __init__(self, ws: Workspace, jobs: Jobs, screen: "BoardScreen") -> None:
        self.ws, self.jobs, self.screen = ws, jobs, screen
        self._running: set[asyncio.Task[None]] = set()

    def close(self) -> None:
        """Stop waiting for outcomes. The threads go on."""
        for task in self._running:
            task.cancel()

    def begin(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """A text that the work returns is told as news."""

        async def guarded() -> None:
            try:
                if isinstance(outcome := await work, str):
                    self.screen.tell(outcome)
            except Exception as error:
                self.screen.complain(as_problem(error))

        task = asyncio.create_task(guarded())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def finish_first(self, work: Coroutine[Any, Any, object]) -> None:
        """As `begin`, for quick work on which the meaning of the next key depends."""
        self.screen.keyboard.hold(self.begin(work))

    async def change(
        self, doing: str, task_id: int | None, work: Callable[[Actor], T], *others: int
    ) -> T:
        """Do the work as a command would. Meanwhile the cards say so, and take no other."""

        def recovered_first() -> T:
            trace.record(self.ws.state, f"{doing} {task_id or ''}".strip())
            recovery.recover(self.ws)
            return work(actors.identify(self.ws))

        async with self.screen.busy([task_id, *others] if task_id else [], doing):
            return await self.jobs.change(doing, task_id, recovered_first)


class Commands:
    """A public method is a command. It returns at once, with any dialog that it needs open."""

    def __init__(self, errands: Errands) -> None:
        self._errands, self._ws, self._screen = errands, errands.ws, errands.screen
        self._keys, self._change = errands.screen.keys, errands.change

    def _afresh(self) -> None:
        """What was said about the last command makes way."""
        self._screen.complain(None)
        self._screen.tell("")

    def _take(self, now: Situation) -> list[int]:
        """The tasks to act on. Their marks have then served."""
        self._afresh()
        if now.marked:
            self._screen.unmark()
        return [item.id for item in now.chosen]

    def _each(self, now: Situation, doing: str, work: Callable[[Actor, int], str | None]) -> None:
        """Change each chosen task. Of several, the news is how many were changed."""
        task_ids, done = self._take(now), []

        async def change(task_id: int) -> str | None:
            outcome = await self._change(doing, task_id, lambda actor: work(actor, task_id))
            done.append(task_id)
            if len(task_ids) == 1:
                return outcome
            return f"Done {doing} {len(done)} of {len(task_ids)} tasks: {listing(sorted(done))}."

        for task_id in task_ids:
            self._errands.begin(change(task_id))


def task_of(now: Situation) -> Task:
    assert now.item, "the action's obstacle rules this out"
    return now.item.card.task
