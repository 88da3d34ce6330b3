"""The search dialog: lists hits as the user types, and shows the text of the chosen one."""

import re
from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from mux.errors import MuxError
from mux.model import Hit
from mux.tui.dialogs.basic import LIST_KEYS, Dialog, TextDialog, dialog_width, line_input, list_bar
from mux.tui.render import cards
from mux.tui.render.cards import MUTED
from mux.util.text import one_line
from mux.views import search
from mux.views.overview import TaskRef

_HINT = "Prompts, messages, notes, answers and screens, of closed tasks too."
_MAX_CHARS = 64_000
Found = tuple[TaskRef, Hit]


def _whose(found: Found) -> str:
    return f"{found[0].prefix} {found[1].whose}".lstrip()


def _marked(text: str, pattern: re.Pattern[str]) -> Content:
    return Content(text.expandtabs(4)).highlight_regex(pattern, style="bold reverse")


class SearchDialog(Dialog[TaskRef]):
    """Closes with the task to go to. `is_shown` tells whether the board has that task."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS, Binding("enter", "open", priority=True)]

    def __init__(
        self, find: Callable[[str], Awaitable[list[Found]]], is_shown: Callable[[TaskRef], bool]
    ) -> None:
        super().__init__()
        self._find, self._is_shown = find, is_shown
        self._input = line_input(placeholder="Words to find")
        self._list, self._note = OptionList(compact=True), Static(_HINT, id="below")
        self._query = ""
        self._hits: list[Found] = []

    def compose(self) -> ComposeResult:
        self._list.can_focus = self._list.display = False
        with self.frame("Search"):
            yield from (self._input, self._list, self._note, list_bar("read", "open"))

    def on_input_changed(self) -> None:
        self.run_worker(self._search(), exclusive=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._read(self._hits[event.option_index])

    async def action_list(self, action: str) -> None:
        await self._list.run_action(action)

    async def action_open(self) -> None:
        await self._search()  # Enter may be quicker than the search.
        if self._hits:
            self._read(self._hits[self._list.highlighted or 0])

    async def _search(self) -> None:
        query, hits, note = self._input.value.strip(), [], _HINT
        if query == self._query:
            return
        try:
            if query:
                hits, note = await self._find(query), "Nothing was found."
        except MuxError as problem:
            note = f"{problem.message}. {problem.hint}"
        if query == self._input.value.strip():
            self._query, self._hits = query, hits
            self._list.set_options(map(self._row, hits))
            self._list.highlighted = 0 if hits else None
            self._list.display, self._note.display = bool(hits), not hits
            self._note.update(Content(note))

    def _row(self, found: Found) -> Content:
        hit = found[1]
        width = dialog_width(self.app.size.width) - 6
        facts = Content.assemble((f"{hit.kind} ", MUTED), cards.ago(hit.at))
        whose = cards.spread(Content.styled(one_line(_whose(found)), "$primary"), facts, width)
        return Content("\n").join([whose, _marked(hit.excerpt, search.pattern_of(self._query))])

    def _read(self, found: Found) -> None:
        task, hit = found
        text = _marked(hit.text[:_MAX_CHARS], search.pattern_of(self._query))
        report = TextDialog(_whose(found), text, yes="go to the task" * self._is_shown(task))

        def closed(go: bool | None) -> None:
            if go:
                self.call_later(self.close, task)

        self.app.push_screen(report, closed)
