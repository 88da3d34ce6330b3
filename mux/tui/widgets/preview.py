"""The lower half: the selected task's terminal, diff, log or details."""

from typing import Any

from textual.content import Content
from textual.message import Message

from mux import model
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model.dialogs import Dialog
from mux.tui.render import tabs, threads
from mux.tui.render.cards import MUTED
from mux.tui.render.page import Page, wrapped
from mux.tui.widgets.feed import Feed
from mux.tui.widgets.lines import Lines
from mux.util.text import plain
from mux.views.overview import Item, TaskRef
from mux.views.screens import AgentScreen


class Preview(Lines):
    """Shows one tab of one task, and polls only for that."""

    class Changed(Message):
        """Posted when a poll delivers new content."""

    def __init__(self) -> None:
        super().__init__()
        self.feed = Feed(self)
        self._subject: tuple[TaskRef, tabs.Tab[Any]] | None = None
        self._item: Item | None = None
        self._reading: object = None
        self._at_the_end = True

    @property
    def dialog(self) -> Dialog | None:
        """The agent's dialog that the preview shows now, if any."""
        return self._reading.dialog if isinstance(self._reading, AgentScreen) else None

    @property
    def for_user(self) -> list[model.Message]:
        """The unread messages and open questions that the preview shows now."""
        is_messages = self._subject and self._subject[1] is tabs.MESSAGES
        if is_messages and isinstance(self._reading, list):
            return threads.for_user(self._reading)
        return []

    def follow(self, item: Item | None, tab: tabs.Tab[Any]) -> None:
        subject = (item.ref, tab) if item else None
        if subject != self._subject:
            self.feed.stop()
            self._subject, self._reading, self._at_the_end = subject, None, True
            self.show(Page.of([]))
            self.scroll_to(0, 0, animate=False, immediate=True)
        if item and not self.feed.is_on:
            ws = item.ref.ws
            self.feed.start(ws, tab.reader(Context(ws), item.id), self._receive, tab.interval)
        elif item != self._item or tab in (tabs.LOG, tabs.MESSAGES):
            self.feed.poke()
        self._item = item

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._lay_out())

    def on_unmount(self) -> None:
        self.feed.stop()

    def on_resize(self) -> None:
        self._lay_out()

    def scroll_by(self, right: int, down: int) -> None:
        self.scroll_to(self.scroll_x + right, self.scroll_y + down, animate=False, immediate=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._at_the_end = new_value >= self.max_scroll_y

    def _receive(self, reading: object) -> None:
        self._reading = reading
        self._lay_out()
        self.post_message(self.Changed())

    def _lay_out(self) -> None:
        width = self.scrollable_content_region.width
        if self._subject is None or self._reading is None or not width:
            return
        tab, at_the_end = self._subject[1], self._at_the_end
        if isinstance(problem := self._reading, MuxError):
            text = plain(f"{problem.message}\n{problem.output}\n{problem.hint}")
            page = wrapped([Content.styled(s, MUTED) for s in text.split("\n") if s], width)
        else:
            page = tab.page(self._reading, width)
        self.show(page if page.height else Page.of([Content.styled(tab.when_empty, MUTED)]))
        if tab.from_the_end and at_the_end:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True, force=True)
