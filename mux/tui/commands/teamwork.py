"""Messages for the user, paused threads, the search, and the way between related tasks."""

from functools import partial

from mux.messaging import search, threads
from mux.model import Actor, Hit
from mux.text import count
from mux.tui import tabs
from mux.tui.commands.errands import Commands, task_of
from mux.tui.finder import Finder
from mux.tui.situation import Situation

_HITS = 50


class Teamwork(Commands):
    def find(self) -> None:
        screen = self._screen

        async def hits(query: str) -> list[Hit]:
            look = partial(search.search, self._ws, query, limit=_HITS)
            return await self._jobs.read(look)

        self._afresh()
        screen.open(Finder(hits, lambda task_id: bool(screen.item(task_id))), screen.select)

    def read(self, now: Situation) -> None:
        """Only what has been on screen counts as read, so the first press may just show it."""
        self._afresh()
        if shown := self._screen.preview.for_user:
            mark = partial(threads.mark_read, self._ws, task_id=task_of(now).id, up_to=shown[-1].id)
            self._screen.finish_first(self._change("reading", None, mark))
        else:
            self._screen.show_tab(tabs.MESSAGES)

    def go_on(self, now: Situation) -> None:
        def resume(actor: Actor, task_id: int) -> str:
            number = threads.resume(self._ws, actor, task_id)
            return f"The thread goes on, with {count(number, 'message')}."

        self._screen.show_tab(tabs.MESSAGES)
        self._each(now, "resuming", resume)

    def decline(self, now: Situation) -> None:
        def drop(actor: Actor, task_id: int) -> str:
            return f"Dropped {count(threads.drop(self._ws, actor, task_id), 'message')}."

        self._each(now, "declining", drop)

    def go_to_blocker(self, now: Situation) -> None:
        if now.item:
            card = now.item.card
            self._screen.select([*card.waits_for, *card.overlaps, *card.open_children][0])
