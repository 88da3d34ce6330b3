"""Reading messages, resuming or dropping threads, searching, and going to a blocking task."""

from functools import partial

from mux.commands import messages
from mux.commands.context import Context
from mux.model import Actor, Hit
from mux.tui.dialogs.search import SearchDialog
from mux.tui.handlers.base import Handler, task_of
from mux.tui.render import tabs
from mux.tui.ui_state import UiState
from mux.util.text import count
from mux.views import search

_HITS = 50


class MessageHandler(Handler):
    def find(self) -> None:
        screen = self._screen

        async def hits(query: str) -> list[Hit]:
            look = partial(search.search, self._ws, query, limit=_HITS)
            return await self._jobs.read(look)

        self._clear_status()
        screen.open(SearchDialog(hits, lambda task_id: bool(screen.item(task_id))), screen.select)

    def read(self, now: UiState) -> None:
        """Mark the messages on screen as read. If none are shown, open the Messages tab first."""
        self._clear_status()
        if shown := self._screen.preview.for_user:

            def mark(actor: Actor) -> None:
                messages.mark_read(Context(self._ws, actor), task_of(now).id, shown[-1].id)

            self._screen.spawn_and_hold(self._change("reading", None, mark))
        else:
            self._screen.show_tab(tabs.MESSAGES)

    def resume_thread(self, now: UiState) -> None:
        def resume(actor: Actor, task_id: int) -> str:
            number = messages.resume(Context(self._ws, actor), task_id)
            return f"The thread goes on, with {count(number, 'message')}."

        self._screen.show_tab(tabs.MESSAGES)
        self._change_each(now, "resuming", resume)

    def decline(self, now: UiState) -> None:
        def drop(actor: Actor, task_id: int) -> str:
            number = messages.drop(Context(self._ws, actor), task_id)
            return f"Dropped {count(number, 'message')}."

        self._change_each(now, "declining", drop)

    def go_to_blocker(self, now: UiState) -> None:
        if now.item:
            card = now.item.card
            self._screen.select([*card.waits_for, *card.overlaps, *card.open_children][0])
