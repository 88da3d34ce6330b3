"""The dialogs in which the user writes: a new task, and a message."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Label, Select, Static, TextArea
from textual.widgets.text_area import Selection

from mux.errors import MuxError, Untrusted
from mux.model import Spec
from mux.text import one_line
from mux.tui.bars import Bar, Entry, key_entry
from mux.tui.dialogs import Dialog, describe

_LONGEST_SHOWN = 10_000
_FOLD = re.compile(r"\[long text \d+: [\d,]+ characters\]")


class Editor(TextArea):
    """Enter is left to the form. A pasted line break is no key, so it never submits."""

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
        """Laying out a long text would take seconds, so a label stands in for it."""
        if len(text) <= _LONGEST_SHOWN:
            return text
        label = f"[long text {len(self._folded) + 1}: {len(text):,} characters]"
        self._folded[label] = text
        return label

    def on_paste(self, event: events.Paste) -> None:
        event.text = self._fold(event.text)

    def on_mount(self) -> None:
        # Typing replaces an old draft; an arrow key goes on with it.
        self.selection = Selection(self.document.end, (0, 0))

    async def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.prevent_default()

    def action_new_line(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)


class Form(Dialog[None]):
    """`keep` is given the text when the user backs out."""

    AUTO_FOCUS = "Editor"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit")]

    def __init__(self, draft: str, placeholder: str, keep: Callable[[str], None]) -> None:
        super().__init__()
        self.editor = Editor(draft, placeholder)
        self._keep = keep

    def action_cancel(self) -> None:
        self._keep(self.editor.whole_text)
        super().action_cancel()


class MessageForm(Form):
    def __init__(
        self, title: str, draft: str, keep: Callable[[str], None], send: Callable[[str], None]
    ) -> None:
        super().__init__(draft, "It is typed in once the agent is idle.", keep)
        self._heading, self._send = title, send

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield self.editor
            yield Bar(
                [
                    key_entry("Enter", "send", "submit"),
                    key_entry("Ctrl-j", "new line"),
                    key_entry("Esc", "cancel", "cancel"),
                ]
            )

    def action_submit(self) -> None:
        if self.is_active and self.editor.whole_text.strip():
            self.close(None)
            self._send(self.editor.whole_text)


@dataclass(frozen=True)
class Choices:
    """What a new task can be given, and gets if nothing is chosen."""

    agents: list[str]
    agent: str | None
    base: str


class TaskForm(Form):
    """It stays open until the card is on the board, so that an error costs no typing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit(True)"),
        Binding("ctrl+t", "trust"),
    ]

    def __init__(
        self,
        draft: str,
        keep: Callable[[str], None],
        submit: Callable[["TaskForm", Spec, bool], None],
        trust: Callable[["TaskForm"], None],
    ) -> None:
        super().__init__(draft, "What should the agent do?", keep)
        self._submit, self._trust = submit, trust
        self._agent = Select[str]([], prompt="default", compact=True)
        self._base = Input(compact=True, id="base")
        self._note = Static(classes="problem")
        self._keys = Bar()
        self._problem: MuxError | None = None
        self._submitted = False

    def compose(self) -> ComposeResult:
        with self.frame("New task"):
            yield self.editor
            yield Horizontal(Label("Agent"), self._agent, Label("Base"), self._base, id="options")
            yield self._note
            yield self._keys

    def on_mount(self) -> None:
        self._base.cursor_blink = False
        self.complain(None)

    def offer(self, choices: Choices) -> None:
        others = [name for name in choices.agents if name != choices.agent]
        self._agent.prompt = "default" if choices.agent else "none installed"
        names = [choices.agent, *others] if choices.agent else others
        self._agent.set_options((Content(one_line(name)), name) for name in names)
        if choices.agent:
            self._agent.value = choices.agent
        self._base.placeholder = one_line(choices.base)

    def complain(self, problem: MuxError | None) -> None:
        """Show why the task cannot be added, and let the user try again."""
        self._problem, self._submitted = problem, False
        self._note.display = problem is not None
        self._note.update(describe(problem, 4) if problem else "")
        trust: list[Entry] = []
        if isinstance(problem, Untrusted):
            trust = [key_entry("Ctrl-t", "read and approve", "trust")]
        self._keys.show(
            [
                *trust,
                key_entry("Enter", "start", "submit"),
                key_entry("Ctrl-s", "queue", "submit(True)"),
                key_entry("Esc", "cancel", "cancel"),
                key_entry("Ctrl-j", "new line"),
                key_entry("Tab", "options", "app.focus_next"),
            ]
        )

    def on_input_submitted(self) -> None:
        self.action_submit()

    def on_select_changed(self) -> None:
        if self._agent.has_focus_within:
            self.set_focus(self.editor)  # So that the next Enter starts the task.

    def action_submit(self, queue: bool = False) -> None:
        if not self._submitted and self.editor.whole_text.strip():
            self._submitted = True
            base = self._base.value.strip() or None
            spec = Spec(prompt=self.editor.whole_text, agent=self._agent.selection, base=base)
            self._submit(self, spec, queue)

    def action_trust(self) -> None:
        if isinstance(self._problem, Untrusted):
            self._trust(self)
