"""The base class of the handlers: runs a change in a thread and reports the result."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from mux.merge import recovery
from mux.model import Actor, Task
from mux.review import diff_reader
from mux.tasks import actors
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.util import trace
from mux.util.text import listing

T = TypeVar("T")


class Handler:
    """Base class. A method that an action calls returns at once; slow work is spawned."""

    def __init__(self, screen: BoardScreen) -> None:
        self._screen, self._ws, self._jobs, self._keys = screen, screen.ws, screen.jobs, screen.keys

    async def _change(
        self, doing: str, task_id: int | None, work: Callable[[Actor], T], *others: int
    ) -> T:
        """Run `work` in a thread, after crash recovery as in the CLI. The tasks show as busy."""

        def recovered_first() -> T:
            trace.record(self._ws.state, f"{doing} {task_id or ''}".strip())
            recovery.recover(self._ws)
            return work(actors.identify(self._ws))

        async with self._screen.busy([task_id, *others] if task_id else [], doing):
            return await self._jobs.change(doing, task_id, recovered_first)

    def _clear_status(self) -> None:
        """Clear the error and the status message of the previous action."""
        self._screen.show_error(None)
        self._screen.show_status("")

    def _take_ids(self, now: UiState) -> list[int]:
        """Return the ids of the tasks to act on, and clear the marks and the status line."""
        self._clear_status()
        if now.marked:
            self._screen.unmark()
        return [item.id for item in now.chosen]

    def _change_each(
        self, now: UiState, doing: str, work: Callable[[Actor, int], str | None]
    ) -> None:
        """Run `work` on each chosen task. With several, the status line counts those done."""
        task_ids, done = self._take_ids(now), []

        async def change(task_id: int) -> str | None:
            outcome = await self._change(doing, task_id, lambda actor: work(actor, task_id))
            done.append(task_id)
            if len(task_ids) == 1:
                return outcome
            return f"Done {doing} {len(done)} of {len(task_ids)} tasks: {listing(sorted(done))}."

        for task_id in task_ids:
            self._screen.spawn(change(task_id))

    async def _refresh_notes(self, task_id: int) -> None:
        notes = await self._jobs.read(partial(diff_reader.notes_on, self._ws, task_id))
        self._screen.review.annotate(task_id, notes)

    async def _annotate(self, task_id: int, write: Callable[[Actor], object]) -> None:
        ws = self._ws
        await self._jobs.change("saving", task_id, lambda: write(actors.identify(ws)))
        await self._refresh_notes(task_id)


def task_of(now: UiState) -> Task:
    assert now.item, "the action's obstacle rules this out"
    return now.item.card.task
