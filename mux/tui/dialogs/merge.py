"""The merge dialog: what would land and with which message, for one task or several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from mux.commands.merge import Merge
from mux.errors import BadInput, MuxError
from mux.model import Route
from mux.tui.dialogs.forms import Form
from mux.tui.render.cards import MUTED
from mux.tui.render.diff import letter_of, name_of
from mux.tui.widgets.bars import Bar, key_entry
from mux.util.text import count, one_line, plain
from mux.views import merge_preview
from mux.views.merge_preview import PathRow, Preview, Terms
from mux.views.overview import TaskRef

_TASKS_SHOWN, _PATHS_SHOWN = 3, 500


@dataclass
class Proposal:
    """One task in the dialog. `wanted` holds a message only if the user has edited it.

    `passed` means that the user accepted the preview's warnings (`doubts`). `preview` is None while
    it loads, or if there is a `problem`.
    """

    task: TaskRef
    wanted: Merge
    preview: Preview | None = None
    problem: MuxError | None = None
    passed: bool = False

    def show(self, preview: Preview) -> None:
        """Set the preview. If it has changed, the user must accept its warnings again."""
        self.passed &= bool(self.preview and self.preview.mark == preview.mark)
        self.preview, self.problem = preview, None

    @property
    def is_clear(self) -> bool:
        """Whether Enter would merge this task. `override` waives the reviewers' approval."""
        if not (preview := self.preview):
            return False
        asked = replace(preview, unapproved=None) if self.wanted.override else preview
        return self.passed or not asked.doubts

    @property
    def as_shown(self) -> Merge:
        """The merge that Enter asks for. The preview replaces the diff as what the user saw."""
        assert self.preview
        mark, override = self.preview.mark, self.passed or self.wanted.override
        return replace(self.wanted, preview=mark, read=None, anyway=self.passed, override=override)

    @property
    def message(self) -> str | None:
        offered = self.preview.terms.message if self.preview else None
        return offered if self.wanted.message is None or offered is None else self.wanted.message


class Paths(OptionList):
    """The list of files. Enter submits the dialog, and a click only moves the cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.submit"),
        Binding("space", "screen.toggle_path"),
        Binding("j", "cursor_down"),
        Binding("k", "cursor_up"),
    ]


class MergeDialog(Form):
    """Calls `choose` to preview a merge with other options, and `land` to carry merges out.

    After either call, the dialog accepts no further choice until `draw` is called.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "next_part"),
        Binding("ctrl+o", "pass_doubts"),
        Binding("ctrl+s", "next_strategy"),
        Binding("ctrl+n", "go(1)"),
        Binding("ctrl+p", "go(-1)"),
    ]

    def __init__(
        self,
        proposals: Sequence[Proposal],
        *,
        choose: Callable[[Proposal, Merge], None],
        land: Callable[[Sequence[Proposal]], None],
        cancelled: Callable[[], None],
    ) -> None:
        super().__init__("", "")
        self._choose, self._land, self._cancelled = choose, land, cancelled
        self.proposals, self._current = proposals, proposals[0]
        self._editing: Proposal | None = None
        self._shown_message: str | None = None
        self._is_waiting = True
        self._frame = self.frame("Merge")
        self._tasks, self._terms, self._doubts = Static(id="tasks"), Static(id="terms"), Static()
        self._paths, self._size_line = Paths(compact=True), Static(id="size")
        self._label = Static(id="label")
        self._rows: list[PathRow] = []
        self._keys, self._more_keys = Bar(id="first"), Bar(id="second")

    def compose(self) -> ComposeResult:
        self.editor.read_only = True
        self.set_class(len(self.proposals) > 1, "-several")
        with self._frame:
            yield from (self._tasks, self._label, self.editor, self._terms)
            yield VerticalScroll(self._note, self._doubts, id="doubts")
            yield from (self._size_line, self._paths, self._keys, self._more_keys)

    def on_mount(self) -> None:
        self._terms.update(Content.styled("Reading the work…", MUTED))
        self._keys.show([key_entry("Esc", "cancel", "cancel")])

    def on_descendant_focus(self) -> None:
        if self._editing:
            self._draw_keys()

    # What is drawn

    def draw(self, problem: MuxError | None = None) -> None:
        """Show the merges as they are now. `problem` is why the last key did nothing."""
        if not self.is_attached:  # It was cancelled while its work was being read.
            return
        self._is_waiting = False
        self._store_message()
        one, preview = self._current, self._current.preview
        title = f"{one.task} {preview.title if preview else ''}"
        self._frame.border_title = Content(one_line(f"{self._verb.title()} {title}"))
        self._tasks.update(self._task_lines())
        self._draw_message()
        self._terms.update(Content("\n").join(self._term_lines(preview.terms)) if preview else "")
        problem = problem or one.problem or (preview.refusal if preview else None)
        self._show_note(problem, 40)
        sign = ("✓ ", MUTED) if one.is_clear else ("✗ ", "$error")
        doubts = [Content.assemble(sign, said) for said in preview.doubts] if preview else []
        self._doubts.update(Content("\n").join(doubts))
        self._doubts.display = bool(doubts)
        self.set_class(bool(doubts or problem), "-doubts")
        self._draw_paths(preview)
        self._draw_keys()

    def show_error(self, problem: MuxError | None) -> None:
        self.draw(problem)

    @property
    def _verb(self) -> str:
        previews = (one.preview for one in self.proposals if one.preview)
        pushes = any(preview.terms.route is Route.PULL_REQUEST for preview in previews)
        return "push" if pushes else "merge"

    def _draw_message(self) -> None:
        message, editor = self._current.message, self.editor
        editor.display, editor.read_only = message is not None, False
        writer = self._current.preview.terms.summariser if self._current.preview else None
        note = f" · unless you edit it, {one_line(writer)} writes another" if writer else ""
        self._label.update(Content.assemble(("Commit message", MUTED), (note, "$secondary")))
        self._label.display = editor.display
        if message is not None and plain(message) != editor.whole_text:
            editor.rewrite(message)
            editor.history.clear()
            editor.move_cursor((0, len(editor.document[0])))
            editor.scroll_home(animate=False)
        if message is None and self.focused in (editor, None):
            self.set_focus(self._paths)
        self._editing, self._shown_message = self._current, message

    def _store_message(self) -> None:
        """Save the editor's text as the merge's message, if it differs from the suggested one."""
        one, text = self._editing, self.editor.whole_text
        if one and self._shown_message is not None and text != plain(self._shown_message):
            offered = one.preview.terms.message if one.preview else None
            is_own = text.strip() != plain(offered or "").strip()
            one.wanted = replace(one.wanted, message=text if is_own else None)
            self._shown_message = text

    def _term_lines(self, terms: Terms) -> list[Content]:
        return [
            Content(terms.strategies[self._current.wanted.strategy]),
            Content.styled(terms.checking, MUTED if terms.check else "$warning"),
        ]

    def _task_lines(self) -> Content:
        at = self.proposals.index(self._current)
        first = max(0, min(at - 1, len(self.proposals) - _TASKS_SHOWN))
        lines = []
        for one in self.proposals[first : first + _TASKS_SHOWN]:
            said = (one.message or (one.preview.title if one.preview else "")).strip()
            line = Content.assemble(
                ("▌" if one is self._current else " ", "$primary"),
                ("✓ lands ", "$success") if one.is_clear else ("✗ stays ", "$error"),
                (f"{one.task} ", MUTED),
                one_line(said.partition("\n")[0]),
            )
            lines.append(line)
        if len(self.proposals) > _TASKS_SHOWN:
            lines.append(Content.styled(f" {at + 1} of {len(self.proposals)} tasks", MUTED))
        return Content("\n").join(lines)

    def _draw_paths(self, preview: Preview | None) -> None:
        was = self._row
        paths = preview.paths if preview else []
        self._rows = paths[:_PATHS_SHOWN]
        facts = [preview.size] if preview else []
        if preview and preview.left_out:
            facts.append(f"{len(preview.left_out):,} left out")
        if len(paths) > _PATHS_SHOWN:
            facts.append(f"the first {_PATHS_SHOWN} are listed")
        self._size_line.update(Content.styled(" · ".join(facts), "bold"))
        self._paths.set_options(Option(_path_line(row)) for row in self._rows)
        same = (n for n, row in enumerate(self._rows) if was and row.path.startswith(was.path))
        self._paths.highlighted = next(same, 0) if self._rows else None

    @property
    def _row(self) -> PathRow | None:
        at = self._paths.highlighted
        return None if at is None else self._rows[at]

    def on_option_list_option_highlighted(self) -> None:
        self._draw_keys()

    def _draw_keys(self) -> None:
        one, several = self._current, len(self.proposals) > 1
        clear = sum(each.is_clear for each in self.proposals)
        keys, more = [], []
        if clear:
            which = f" {clear} of {count(len(self.proposals), 'task')}" * several
            keys.append(key_entry("Enter", self._verb + which, "submit"))
        if one.preview and not one.is_clear:
            label = "take it anyway" if several else f"{self._verb} anyway"
            keys.append(key_entry("Ctrl-o", label, "pass_doubts"))
        keys.append(key_entry("Esc", "cancel", "cancel"))
        if several:
            keys.append(key_entry("Ctrl-n", "next task", "go(1)"))
        if self.focused is self._paths and (row := self._row):
            more.append(key_entry("Space", "leave out" if row.lands else "take in", "toggle_path"))
        elif self._rows:
            more.append(key_entry("Tab", "files", "next_part"))
        if one.preview and len(one.preview.terms.strategies) > 1:
            more.append(key_entry("Ctrl-s", "strategy", "next_strategy"))
        if self.editor.display:
            more += [key_entry("Ctrl-j", "new line"), key_entry("Ctrl-g", "$EDITOR", "use_editor")]
        self._keys.show(keys)
        self._more_keys.show(more)

    # What the keys do

    def action_submit(self) -> None:
        if self._is_waiting:
            return
        self._store_message()
        clear = [one for one in self.proposals if one.is_clear]
        if empty := [m for m in clear if m.message is not None and not m.message.strip()]:
            self._current = empty[0]
            self._current.passed = False
            self.draw(BadInput("the commit message is empty"))
        elif clear:
            self._is_waiting = True
            self._land(clear)
        elif self._current.preview:
            self.draw(MuxError("Enter passes none of this; Ctrl-o does."))

    def action_pass_doubts(self) -> None:
        if self._is_waiting or not self._current.preview or self._current.is_clear:
            return
        self._current.passed = True
        if len(self.proposals) > 1:
            self.draw()
        else:
            self.action_submit()

    def action_toggle_path(self) -> None:
        if not self._is_waiting and (row := self._row):
            self._try(merge_preview.toggled(self._current.wanted, row))

    def action_next_strategy(self) -> None:
        if not self._is_waiting and (preview := self._current.preview):
            order, options = [*preview.terms.strategies], self._current.wanted
            strategy = order[(order.index(options.strategy) + 1) % len(order)]
            self._try(replace(options, strategy=strategy))

    def _try(self, wanted: Merge) -> None:
        self._is_waiting = True
        self._choose(self._current, wanted)

    def action_next_part(self) -> None:
        """Move the focus on: message, files, then the warnings, which can only be scrolled."""
        parts = [self.editor, self._paths, self.query_one("#doubts")]
        shown = [part for part in parts if part.display]
        at = shown.index(self.focused) if self.focused in shown else -1
        self.set_focus(shown[(at + 1) % len(shown)])

    def action_go(self, step: int) -> None:
        if not self._is_waiting:
            at = self.proposals.index(self._current) + step
            self._current = self.proposals[at % len(self.proposals)]
            self.draw()

    def action_use_editor(self) -> None:
        if self._editing and self.editor.display:
            super().action_use_editor()

    def action_cancel(self) -> None:
        self._store_message()
        self._cancelled()
        self.close(None)


def _path_line(row: PathRow) -> Content:
    name, note = name_of(row.path), f"  {one_line(row.note)}" if row.note else ""
    flag = ("  blocks the merge" * row.flagged, "$error")
    if not row.lands:
        return Content.assemble("[ ]   ", (name, "$warning"), (f"  left out:{note[1:]}", MUTED))
    letter, colour = letter_of(row.status)
    return Content.assemble("[x] ", (f"{letter} ", colour), name, (note, MUTED), flag)
