"""The form for a new task."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Label, Select

from mux.errors import BadInput, MuxError, Untrusted
from mux.model import Spec, Task
from mux.tui.dialogs.basic import line_input
from mux.tui.dialogs.forms import Form
from mux.tui.ui_state import Drafts
from mux.tui.widgets.bars import Bar, Entry, key_entry
from mux.util.text import one_line
from mux.views.repositories import Repository

_ASKS, _YOLO, _READ_ONLY = "asks as usual", "acts without asking", "only reads"
_SANDBOX = "acts in a sandbox"


class TaskForm(Form):
    """It stays open until the card is added, so an error loses no text.

    `submit` gets the card, the tasks that it comes after, and whether to start it. If there are
    `repositories` to choose from, `moved` is called after each choice.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit(False)"),
        Binding("ctrl+t", "trust"),
    ]

    def __init__(
        self,
        drafts: Drafts,
        repository: Repository,
        repositories: Sequence[Repository],
        submit: Callable[[Spec, list[int], bool], None],
        trust: Callable[[], None],
        moved: Callable[[], object],
        subtask_of: Task | None = None,
    ) -> None:
        draft, after, chosen = drafts.tasks.get(repository, (Spec(), "", repository))
        if chosen not in (repository, *repositories):
            chosen, after = repository, ""
        self._draft, self._opened_for = draft, repository
        super().__init__(draft.prompt, "What should the agent do?")
        self._drafts, self._submit, self._trust, self.subtask_of = drafts, submit, trust, subtask_of
        self.repository, self._moved = chosen, moved
        named = [(Content(one_line(each.name)), each) for each in repositories]
        self._repository = (
            Select(named, value=chosen, allow_blank=False, compact=True) if named else None
        )
        self._agent = Select[str]([], prompt="default", compact=True)
        self._role = Select[str]([], prompt="none", compact=True)
        self._usual = _ASKS
        """What the settings or the parent give a task. It is shown until the user picks another."""
        usual = _SANDBOX if draft.sandbox else _ASKS
        self._permissions = Select.from_values(
            [_ASKS, _SANDBOX, _YOLO, _READ_ONLY],
            value=_YOLO if draft.yolo else _READ_ONLY if draft.read_only else usual,
            allow_blank=False,
            compact=True,
        )
        self._model = _field(draft.model, "the agent's own")
        self._base = _field(None if subtask_of else draft.base, "")
        self._branch = _field(None if subtask_of else draft.named_branch, "named after the title")
        self._title = _field(draft.title, "the prompt's first line")
        self._after = _field(after, "task ids")
        self._agent_of: dict[str, str] = {}
        self._keys = Bar()
        self._problem: MuxError | None = None
        self._submitted = False

    def compose(self) -> ComposeResult:
        parent = self.subtask_of
        fields: dict[str, Widget] = {"Repository": self._repository} if self._repository else {}
        fields |= {"Agent": self._agent, "Model": self._model}
        fields |= {"Permissions": self._permissions, "Role": self._role}
        fields |= {} if parent else {"Base": self._base, "Branch": self._branch}
        fields |= {"Title": self._title, "After": self._after}
        with self.frame(f"New subtask of {parent.id} {parent.title}" if parent else "New task"):
            yield self.editor
            with Container(id="fields"):
                for name, field in fields.items():
                    yield from (Label(name), field)
            yield self._note
            yield self._keys

    def on_mount(self) -> None:
        self.show_error(None)

    def offer(
        self,
        agents: list[str],
        agent: str | None,
        base: str,
        roles: dict[str, str | None],
        *,
        sandbox: bool,
    ) -> None:
        """Fill in the options, given the defaults. A role may name an agent."""
        before, self._usual = self._usual, _SANDBOX if sandbox else _ASKS
        if self._permissions.value == before and self._draft.sandbox is None:
            self._permissions.value = self._usual
        others = [name for name in agents if name != agent]
        self._agent.prompt = "default" if agent else "none installed"
        names = [agent, *others] if agent else others
        self._agent.set_options((Content(one_line(name)), name) for name in names)
        self._role.set_options((Content(one_line(name)), name) for name in roles)
        if chosen := self._draft.agent if self._draft.agent in names else agent:
            self._agent.value = chosen
        if self._draft.role and self._draft.role in roles:
            self._role.value = self._draft.role
        self._agent_of = {role: own for role, own in roles.items() if own and own in names}
        self._base.placeholder = one_line(base)

    def show_early_error(self, problem: MuxError) -> None:
        """Show an error that submitting would cause, unless the user has already submitted."""
        if not (self._submitted or self._problem):
            self.show_error(problem)

    def show_error(self, problem: MuxError | None) -> None:
        """Show why the task cannot be added, and let the user try again."""
        self._problem, self._submitted = problem, False
        super().show_error(problem)
        trust: list[Entry] = []
        if isinstance(problem, Untrusted):
            trust = [key_entry("Ctrl-t", "read and approve", "trust")]
        self._keys.show(
            [
                *trust,
                key_entry("Enter", "start", "submit"),
                key_entry("Ctrl-s", "add only", "submit(False)"),
                key_entry("Tab", "fields", "app.focus_next"),
                key_entry("Esc", "cancel", "cancel"),
                key_entry("Ctrl-j", "new line"),
                key_entry("Ctrl-g", "$EDITOR", "use_editor"),
            ]
        )

    def on_input_submitted(self) -> None:
        self.action_submit()

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.select is self._repository and event.value is not self.repository:
            assert isinstance(event.value, Repository)
            self.repository = event.value
            self.show_error(None)
            self._moved()
        if event.select.has_focus_within:
            if event.select is self._role and self._role.selection in self._agent_of:
                self._agent.value = self._agent_of[self._role.selection]
            self.set_focus(self.editor)  # So that the next Enter starts the task.

    def action_submit(self, starts: bool = True) -> None:
        spec = self._spec()
        if self._submitted or (after := self.task_ids(self._after.value, self.repository)) is None:
            return
        if spec.prompt or spec.title:
            self._submitted = True
            self._submit(spec, after, starts)
        elif not self._problem:
            hint = "With a title alone, the agent starts and waits for you."
            self.show_error(BadInput("the task needs a prompt or a title", hint))

    def action_cancel(self) -> None:
        spec = self._spec()
        chosen = self.repository if spec.prompt or spec.title else self._opened_for
        after = self._after.value if chosen is self.repository else ""
        self._drafts.tasks[self._opened_for] = spec, after, chosen
        super().action_cancel()

    def close_as_added(self) -> None:
        self._drafts.tasks.pop(self._opened_for, None)
        self.close(None)

    def action_trust(self) -> None:
        if isinstance(self._problem, Untrusted):
            self._trust()

    def _spec(self) -> Spec:
        prompt, level = self.editor.whole_text, self._permissions.value
        return Spec(
            title=self._title.value.strip(),
            prompt=prompt if prompt.strip() else "",
            agent=self._agent.selection,
            model=self._model.value.strip() or None,
            sandbox=None if level in (self._usual, _READ_ONLY) else level == _SANDBOX,
            yolo=level == _YOLO,
            read_only=level == _READ_ONLY,
            role=self._role.selection,
            base=self._base.value.strip() or None,
            named_branch=self._branch.value.strip() or None,
            parent=self.subtask_of.id if self.subtask_of else None,
        )


def _field(text: str | None, placeholder: str) -> Input:
    return line_input(text or "", placeholder)
