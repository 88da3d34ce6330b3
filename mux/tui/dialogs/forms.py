"""The dialogs in which the user writes: a card, a message and a comment."""

import re
from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Label, Static, TextArea
from textual.widgets.text_area import Selection

from mux.errors import BadInput, MuxError
from mux.model import Card
from mux.tui import programs
from mux.tui.dialogs.basic import Dialog, line_input
from mux.tui.render.errors import describe
from mux.tui.widgets.bars import Bar, Entry, key_entry
from mux.util.text import plain
from mux.views.background import as_problem
from mux.views.repositories import Repository

_LONGEST_SHOWN = 10_000
_FOLD = re.compile(r"\[long text \d+: [\d,]+ characters\]")


class Editor(TextArea):
    """A text area that leaves Enter to its form. A pasted line break never submits."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+j,shift+enter,alt+enter", "new_line")]

    def __init__(self, draft: str, placeholder: str) -> None:
        self._folded: dict[str, str] = {}
        super().__init__(
            self._fold(draft), compact=True, placeholder=placeholder, highlight_cursor_line=False
        )
        self.cursor_blink = False

    @property
    def whole_text(self) -> str:
        return _FOLD.sub(lambda found: self._folded.get(found[0], found[0]), self.text)

    def _fold(self, text: str) -> str:
        """Replace a long text with a short label, since laying it out would take seconds."""
        if len(text) <= _LONGEST_SHOWN:
            return text
        label = f"[long text {len(self._folded) + 1}: {len(text):,} characters]"
        self._folded[label] = text
        return label

    def rewrite(self, text: str) -> None:
        self.replace(self._fold(plain(text)), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def on_paste(self, event: events.Paste) -> None:
        event.text = self._fold(event.text)

    def on_mount(self) -> None:
        # Select the old draft: typing replaces it, and an arrow key keeps it.
        self.selection = Selection(self.document.end, (0, 0))

    async def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.prevent_default()

    def action_new_line(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)


class Form(Dialog[None]):
    """A dialog with a text editor. `keep` is called with the text when the user cancels."""

    AUTO_FOCUS = "Editor"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit"),
        Binding("ctrl+g", "use_editor"),
    ]

    def __init__(
        self, draft: str, placeholder: str, keep: Callable[[str], None] = lambda _: None
    ) -> None:
        super().__init__()
        self.editor = Editor(draft, placeholder)
        self._note = Static(classes="problem")
        self._note.display = False
        self._keep = keep

    def show_error(self, problem: MuxError | None) -> None:
        self._show_note(problem, 4)

    def _show_note(self, problem: MuxError | None, lines: int) -> None:
        self._note.display = problem is not None
        self._note.update(describe(problem, lines) if problem else "")

    def task_ids(self, text: str, repository: Repository) -> list[int] | None:
        """The ids in an After field. None, with an error shown, if it holds anything else."""
        text = re.sub(rf"(?<![^\s,]){re.escape(repository.name)}:", "", text)
        words = text.replace(",", " ").replace("#", " ").split()
        if all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
            return [*map(int, words)]
        self.show_error(BadInput("After takes task ids of this repository", "For example: 3 5"))
        return None

    def action_cancel(self) -> None:
        self._keep(self.editor.whole_text)
        super().action_cancel()

    def action_use_editor(self) -> None:
        problem = None
        with self.app.suspend():
            try:
                text = programs.edit_text(self.editor.whole_text)
            except Exception as error:  # If this escaped, Textual would not resume.
                problem = as_problem(error)
        self.show_error(problem)
        if not problem:
            self.editor.rewrite(text)


def _usual_keys(verb: str) -> list[Entry]:
    return [
        key_entry("Enter", verb, "submit"),
        key_entry("Esc", "cancel", "cancel"),
        key_entry("Ctrl-j", "new line"),
        key_entry("Ctrl-g", "$EDITOR", "use_editor"),
    ]


class MessageForm(Form):
    """A form for a message or comment. `below` is the context shown under the editor.

    With `can_wait`, a second key sends it for after the agent's turn. `send` is told if it was.
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "submit(True)")]

    def __init__(
        self,
        title: str,
        draft: str,
        placeholder: str,
        *,
        send: Callable[[str, bool], None],
        keep: Callable[[str], None] = lambda _: None,
        below: str = "",
        may_be_empty: bool = False,
        verb: str = "send",
        can_wait: bool = False,
    ) -> None:
        super().__init__(draft, placeholder, keep)
        self._heading, self._send, self._verb = title, send, verb
        self._below, self._may_be_empty, self._can_wait = below, may_be_empty, can_wait

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield self.editor
            if self._below:
                yield Static(Content(plain(self._below[:_LONGEST_SHOWN])), id="below")
            yield self._note
            first, *rest = _usual_keys("send now" if self._can_wait else self._verb)
            later = [key_entry("Ctrl-s", "after this turn", "submit(True)")] * self._can_wait
            yield Bar([first, *later, *rest])

    def action_submit(self, later: bool = False) -> None:
        if self.is_active and (self._may_be_empty or self.editor.whole_text.strip()):
            self.close(None)
            self._send(self.editor.whole_text, later)


class CardForm(Form):
    """`submit` gets the fields that were changed, and the new dependencies if those were."""

    def __init__(
        self,
        card: Card,
        repository: Repository,
        submit: Callable[[dict[str, str], list[int] | None], None],
    ) -> None:
        super().__init__(plain(card.task.prompt), "What should the agent do?")
        self._card, self._repository, self._submit = card, repository, submit
        self._title = line_input(card.task.title, select_on_focus=False)
        self._after = line_input(" ".join(map(str, card.after)), "task ids", id="after")

    def compose(self) -> ComposeResult:
        with self.frame(f"Edit task {self._card.task.id}"):
            yield self.editor
            yield Horizontal(Label("Title"), self._title, Label("After"), self._after, id="options")
            yield self._note
            yield Bar([*_usual_keys("save"), key_entry("Tab", "more", "app.focus_next")])

    def on_mount(self) -> None:
        self.editor.call_later(lambda: self.editor.move_cursor(self.editor.document.end))

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        task = self._card.task
        if (ids := self.task_ids(self._after.value, self._repository)) is None:
            return
        now = {"prompt": self.editor.whole_text, "title": self._title.value}
        before = {"prompt": plain(task.prompt), "title": task.title}
        fields = {name: value for name, value in now.items() if value != before[name]}
        after = None if {*ids} == {*self._card.after} else ids
        if fields or after is not None:
            self._submit(fields, after)
        else:
            self.close(None)
