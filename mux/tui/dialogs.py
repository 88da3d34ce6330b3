"""The dialogs that only show something or ask yes or no: reports and help."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from mux.errors import MuxError
from mux.text import one_line, plain, visible
from mux.tui import cards
from mux.tui.actions import ACTIONS, Action, Situation
from mux.tui.bars import Bar, key_entry

T = TypeVar("T")


def describe(problem: MuxError, output_lines: int | None = None) -> Content:
    """The cause, what a program printed (or that many of its last lines), and the next step."""
    output = visible(problem.output).expandtabs(4).strip("\n")
    lines = output.split("\n") if output else []
    if output_lines is not None:
        lines = [one_line(line) for line in lines if line.strip()][-output_lines:]
    parts = [
        Content.styled(plain(problem.message), "bold"),
        *(Content.assemble(("│ ", cards.MUTED), line) for line in lines),
        Content(plain(problem.hint)),
    ]
    return Content("\n").join(part for part in parts if part)


class Dialog(ModalScreen[T | None]):
    """Escape backs out of every dialog."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "cancel")]

    def frame(self, title: str) -> Vertical:
        frame = Vertical(classes="frame")
        frame.border_title = Content(one_line(title))
        return frame

    def close(self, result: T | None) -> None:
        if self.is_active:  # A second click may arrive after the first has closed it.
            self.dismiss(result)

    def action_cancel(self) -> None:
        self.close(None)


class Report(Dialog[bool]):
    """A text to read. With `yes`, it is a question, and `y` does that."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree"),
        Binding("q,n,e", "cancel"),
        Binding("j", "scroll(1)"),
        Binding("k", "scroll(-1)"),
    ]

    def __init__(self, title: str, text: Content, yes: str = "") -> None:
        super().__init__()
        self._heading, self._text, self._yes = title, text, yes

    def compose(self) -> ComposeResult:
        agree = [key_entry("y", self._yes, "agree")] if self._yes else []
        with self.frame(self._heading):
            yield VerticalScroll(Static(self._text))
            yield Bar([*agree, key_entry("Esc", "cancel" if agree else "close", "cancel")])

    def action_agree(self) -> None:
        if self._yes:
            self.close(True)

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class Help(Dialog[Action]):
    """The keys as a launcher. One that does not work now stays listed, and says why."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "list('cursor_up')"),
        Binding("down", "list('cursor_down')"),
        Binding("pageup", "list('page_up')"),
        Binding("pagedown", "list('page_down')"),
        Binding("enter", "list('select')", priority=True),
    ]

    def __init__(self, now: Situation) -> None:
        super().__init__()
        self._now = now
        self._listed: list[Action] = []

    def compose(self) -> ComposeResult:
        with self.frame("Keys"):
            yield Input(placeholder="Type to filter", compact=True)
            yield OptionList(compact=True)
            yield Bar(
                [
                    key_entry("↑↓", "choose"),
                    key_entry("Enter", "run", "list('select')"),
                    key_entry("Esc", "close", "cancel"),
                ]
            )

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False
        self.query_one(OptionList).can_focus = False
        self._list("")

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value == "?":
            self.close(None)
        else:
            self._list(event.value.strip().lower())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close(self._listed[event.option_index])

    async def action_list(self, action: str) -> None:
        options = self.query_one(OptionList)
        if action != "select":
            await options.run_action(action)
        elif options.highlighted is not None:
            self.close(self._listed[options.highlighted])

    def _list(self, wanted: str) -> None:
        found = [a for a in ACTIONS if wanted in f"{a.key_names} {a.label} {a.help}".lower()]
        self._listed = sorted(
            found,
            key=lambda a: (
                bool(wanted) and wanted not in (a.label, *a.key_names),
                bool(a.obstacle(self._now)),
            ),
        )
        options = self.query_one(OptionList)
        options.set_options(Option(self._line(action)) for action in self._listed)
        options.highlighted = 0 if found else None

    def _line(self, action: Action) -> Content:
        keys = f"{' '.join(action.key_names):<11}"
        if why := action.obstacle(self._now):
            return Content.styled(f"{keys}{action.help}\n{'':<11}(not now: {why})", cards.MUTED)
        return Content.assemble((keys, "bold $primary"), action.help)
