"""The dialogs that only show something or ask one thing: yes or no, a line, a choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from mux.tui.widgets.bars import Bar, key_entry
from mux.util.text import one_line

T = TypeVar("T")

# For a dialog whose list moves while its input has the focus.
LIST_KEYS = (
    Binding("up", "list('cursor_up')"),
    Binding("down", "list('cursor_down')"),
    Binding("pageup", "list('page_up')"),
    Binding("pagedown", "list('page_down')"),
)


def dialog_width(screen_width: int) -> int:
    """The width that the stylesheet gives a dialog, with its border and padding."""
    return min(100, screen_width * 96 // 100)


def line_input(text: str = "", placeholder: str = "", **options: Any) -> Input:
    """An input of one line. Its cursor does not blink, which would wake an idle mux."""
    made = Input(text, placeholder, compact=True, **options)
    made.cursor_blink = False
    return made


def list_bar(verb: str, action: str) -> Bar:
    """The keys below a list, where Enter runs `action`."""
    close = key_entry("Esc", "close", "cancel")
    return Bar([key_entry("↑↓", "choose"), key_entry("Enter", verb, action), close])


class Dialog(ModalScreen[T | None]):
    """Base class of all dialogs. Escape closes one with the result None."""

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

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class TextDialog(Dialog[bool]):
    """Shows a text. With a `yes` label it is a question, and `y` closes it with True."""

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


class InputDialog(Dialog[str]):
    """Asks for one line of text at the bottom of the screen. `typing` is called on each change."""

    AUTO_FOCUS = "Input"

    def __init__(
        self,
        title: str,
        text: str,
        placeholder: str = "",
        typing: Callable[[str], None] = lambda _: None,
    ) -> None:
        super().__init__()
        self._heading, self._typing = title, typing
        self._input = line_input(text, placeholder)

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield self._input

    def on_input_changed(self, event: Input.Changed) -> None:
        self._typing(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.close(event.value)


@dataclass(frozen=True)
class Choice(Generic[T]):
    """An entry to choose. The filter searches `names` and `text`; exact names go first.

    While nothing is typed, the entries stand under the headings of their groups.
    """

    line: Content
    value: T
    names: tuple[str, ...] = ()
    text: str = ""
    group: str = ""


class ChoiceDialog(Dialog[T]):
    """A list to filter and pick from."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        Binding("enter", "list('select')", priority=True),
    ]

    def __init__(
        self, title: str, choices: Sequence[Choice[T]], closes_on: str = "", verb: str = "run"
    ) -> None:
        super().__init__()
        self._verb = verb
        self._heading, self._choices, self._closes_on = title, choices, closes_on
        self._listed: dict[int, Choice[T]] = {}

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield line_input(placeholder="Type to filter")
            yield OptionList(compact=True)
            yield list_bar(self._verb, "list('select')")

    def on_mount(self) -> None:
        options = self.query_one(OptionList)
        options.can_focus = False
        groups = {choice.group for choice in self._choices} - {""}
        options.styles.height = min(
            len(self._choices) + len(groups), self.app.size.height * 7 // 10
        )
        self._list("")

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value and event.value == self._closes_on:
            self.close(None)
        else:
            self._list(event.value.strip())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close(self._listed[event.option_index].value)

    async def action_list(self, action: str) -> None:
        options = self.query_one(OptionList)
        if action != "select":
            await options.run_action(action)
        elif options.highlighted is not None:
            self.close(self._listed[options.highlighted].value)

    def _list(self, wanted: str) -> None:
        def has_all(choice: Choice[T]) -> bool:
            text = " ".join([*choice.names, choice.text]).casefold()
            return all(word in text for word in wanted.casefold().split())

        def rank(choice: Choice[T]) -> tuple[bool, bool]:
            """Exact names go first, and then those in which the filter is a whole word."""
            words = " ".join([*choice.names, choice.text]).casefold().split()
            return wanted not in choice.names, not {*wanted.casefold().split()} <= {*words}

        found = sorted(filter(has_all, self._choices), key=rank) if wanted else self._choices
        listed: list[Option] = []
        self._listed = {}
        for group, choices in groupby(found, lambda choice: "" if wanted else choice.group):
            listed += [Option(Content.styled(group, "bold underline"), disabled=True)] * bool(group)
            for choice in choices:
                self._listed[len(listed)] = choice
                listed.append(Option(choice.line))
        options = self.query_one(OptionList)
        options.set_options(listed)
        options.highlighted = min(self._listed, default=None)
