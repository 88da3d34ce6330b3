"""The parts common to all views: key handling, the footer, the status line, errors and dialogs."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import Static

from mux.errors import MuxError
from mux.model import Event
from mux.tui import theme
from mux.tui.dialogs.basic import Dialog, TextDialog
from mux.tui.keyboard import Keyboard
from mux.tui.keyboard import now as keyboard_time
from mux.tui.keymap import Action, Keymap, from_tmux, pressed
from mux.tui.render.errors import describe
from mux.tui.screens.answer_mode import AnswerMode
from mux.tui.ui_state import UiState
from mux.tui.widgets import bars
from mux.tui.widgets.bars import Bar
from mux.util.text import key_name, one_line
from mux.views.background import as_problem
from mux.views.overview import TaskRef
from mux.views.repositories import Repository, aimed_at

T = TypeVar("T")
SMALLEST = (40, 12)
_STATUS_SECONDS = 8.0
_DOUBLE_PRESS = 0.7
"""Longer than the delay after which a held key begins to repeat."""
_TYPING_PAUSE = 2.0


class BaseScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, keyboard: Keyboard, keymap: Keymap) -> None:
        super().__init__()
        self.keyboard, self.keys = keyboard, keymap
        self._spawned: set[asyncio.Task[None]] = set()
        self.attaching: asyncio.Task[None] | None = None
        self.answer_mode: AnswerMode | None = None
        self._problem: MuxError | None = None
        self._error_box, self._status = Static(id="problem", classes="problem"), Static(id="status")
        self._footer = Bar(id="keys")
        self._status_timer: Timer | None = None
        self.just_ran: str | None = None
        self._repeat_timer: Timer | None = None
        self._drops_text_until = 0.0

    @property
    def ui_state(self) -> UiState:
        raise NotImplementedError

    def redraw(self) -> None:
        raise NotImplementedError

    def _bottom(self) -> ComposeResult:
        yield self._error_box
        yield self._status
        yield self._footer
        needs = "mux needs {}x{}".format(*SMALLEST)
        yield Static(Content(f"Too small: {needs}.\n{self.keys['quit']} quits."), id="too-small")

    def on_resize(self, event: events.Resize) -> None:
        width, height = event.size
        self.set_class(width < SMALLEST[0] or height < SMALLEST[1], "-too-small")
        self.set_class(height < 30, "-low")
        self.redraw()

    def on_unmount(self) -> None:
        for task in self._spawned:
            task.cancel()  # This only stops the wait for a result: the threads keep running.

    # Background work

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """Run `work` in the background. Show its error, or a string result as the status."""

        async def guarded() -> None:
            try:
                if isinstance(outcome := await work, str):
                    self.show_status(outcome)
            except Exception as error:
                self.show_error(as_problem(error))

        task = asyncio.create_task(guarded())
        self._spawned.add(task)
        task.add_done_callback(self._spawned.discard)
        return task

    def spawn_and_hold(self, work: Coroutine[Any, Any, object]) -> None:
        """Like `spawn`, but delay later keys: for quick work that affects the next key."""
        self.keyboard.hold(self.spawn(work))

    # Status line, errors and dialogs

    @property
    def has_status(self) -> bool:
        return self._status.display

    def show_status(self, outcome: str) -> None:
        """Show a message in the status line for a few seconds, replacing the previous one."""
        if self._status_timer:
            self._status_timer.stop()
        self._status.update(Content(one_line(outcome, 1000)))
        self._status.display = bool(outcome)
        if outcome:
            self._status_timer = self.set_timer(_STATUS_SECONDS, partial(self.show_status, ""))

    def show_error(self, problem: MuxError | None) -> None:
        """Show or clear an error. It is not a dialog, since it may arrive while the user types."""
        item = self.ui_state.item
        on_the_card = problem and item and item.failure and item.failure.result == problem.message
        before, self._problem = self._problem, None if on_the_card else problem
        if before or problem:
            self.redraw()

    def clear_status(self) -> None:
        """Clear the error and the status message of the previous action."""
        self.show_error(None)
        self.show_status("")

    def warn(self, event: Event, task: TaskRef) -> None:
        """Show a warning as an error, since the next status message would otherwise replace it."""
        about = f"task {task}: " if event.task_id else f"{task.prefix} ".lstrip()
        self._problem = self._problem or MuxError(f"{about}{event.text}")

    def open(
        self,
        dialog: Dialog[T],
        then: Callable[[T], object] = lambda _: None,
        cancelled: Callable[[], object] = lambda: None,
    ) -> asyncio.Future[None]:
        """Open a dialog. The future is done once the dialog can be filled in and typed into."""

        def closed(result: T | None) -> None:
            if result is None:
                cancelled()
            else:
                then(result)

        mounted = asyncio.ensure_future(self.app.push_screen(dialog, closed))
        self.keyboard.hold(mounted)
        return mounted

    def confirm(self, title: str, question: Content, yes: str, then: Callable[[], object]) -> None:
        self.open(TextDialog(title, question, yes), lambda _: then())

    def explain(self, problem: MuxError | None) -> None:
        if problem:
            self.open(TextDialog("What went wrong", self._described(problem, self.ui_state)))

    def switch_theme(self) -> None:
        self.app.theme = (theme.LIGHT if self.app.current_theme.dark else theme.DARK).name

    def _described(self, problem: MuxError, now: UiState, lines: int | None = None) -> Content:
        origin = problem.origin if isinstance(problem.origin, Repository) else now.repository
        is_foreign = origin is not now.repository
        message, hint = problem.message, self.keys.in_hint(problem.hint, now, is_foreign=is_foreign)
        if origin:
            named = f"{origin.name}: " * bool(problem.origin and (now.is_all or is_foreign))
            message, hint = named + aimed_at(origin, message), aimed_at(origin, hint)
        return describe(MuxError(message, hint, output=problem.output), lines)

    def _draw_bottom(self, now: UiState) -> None:
        self._error_box.display = now.problem is not None
        if problem := now.problem:
            self._error_box.set_class(not (self._problem or problem.hint), "-mild")
            lines = 2 if self.has_class("-low") else 6
            self._error_box.update(self._described(problem, now, lines))
        if self.answer_mode:
            self._footer.show(self._keys_while_answering(self.answer_mode))
            return
        always = ("help", "quit")
        elsewhere = (*always, "next_tab", "zoom")
        others = [name for name in self.keys.by_name if name not in elsewhere]
        self._footer.show(self._entries(now, *others), self._entries(now, *always))

    def _entries(self, now: UiState, *names: str) -> list[bars.Entry]:
        def label(action: Action[Any]) -> str:
            word = action.label_for(now)
            return f"{word} {len(action.chosen(now))}" if action.many and now.marked else word

        return [
            bars.key_entry(self.keys[action.name], label(action), f"do({action.name!r})")
            for action in (self.keys.by_name[name] for name in names)
            if self.keys.names(action) and action.is_offered(now)
        ]

    def _keys_while_answering(self, mode: AnswerMode) -> list[bars.Entry]:
        if mode.has_begun and not mode.takes_keys:
            text = (
                " Another dialog… "
                if mode.dialog
                else " No dialog is open. The next one shows here. "
            )
            return [bars.Entry(Content(text)), bars.key_entry(self.keys["back"], "back")]
        text = " Your keys go to this dialog. " if mode.has_begun else " Reading the dialog… "
        notice = bars.Entry(Content.styled(text, "bold $warning"))
        return [notice, bars.key_entry(" ".join(map(key_name, self.keys.back_keys)), "back")]

    # Keys and clicks

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        key = pressed(event)
        if not self.answer_mode:
            if not self._is_stray_text(event):
                self._run_key(key)
            return
        mode = self.answer_mode
        is_between = mode.has_begun and not mode.takes_keys
        # No letter leaves: the rest of a sentence would then run as commands.
        leaves = is_between and not event.is_printable and self.keys.is_for("back", key)
        if leaves or key in (*map(from_tmux, self.keys.back_keys), "ctrl+c"):
            self.answer_mode = None
            self.show_status("")
            self.redraw()
        else:
            sent = asyncio.create_task(mode.press(key, event.time))
            sent.add_done_callback(lambda _: self._answered())
            self.keyboard.hold(sent)

    def drop_text(self) -> None:
        """Ignore the text typed next, since the input box or agent that it was for is not there."""
        self._drops_text_until = keyboard_time() + _TYPING_PAUSE

    def _is_stray_text(self, event: events.Key) -> bool:
        """Whether to drop this key after `drop_text`. Enter, a non-text key or a pause ends it."""
        is_text = event.is_printable or event.key in ("backspace", "ctrl+j", "enter")
        is_stray = is_text and event.time < self._drops_text_until
        self._drops_text_until = 0.0
        if is_stray and event.key != "enter":
            self.drop_text()
            self.show_status(
                "There is no box for that text, so it is dropped. Esc brings the keys back."
            )
        return is_stray

    def _run_key(self, key: str) -> None:
        action = self.keys.action_for(key, self.ui_state)
        if self.just_ran and not (action and action.name == self.just_ran):
            self._allow_repeat()
        is_refused = action and not self.just_ran and action.why_not(self.ui_state)
        self.perform(action)
        if action and action.moves_cursor and not is_refused:
            self._refuse_repeat(action)

    def _refuse_repeat(self, action: Action[Any]) -> None:
        """Block the action until its key has been released for a moment, or another is pressed."""
        if self._repeat_timer:
            self._repeat_timer.stop()
        self.just_ran = action.name
        self._repeat_timer = self.set_timer(_DOUBLE_PRESS, self._allow_repeat)
        self.redraw()

    def _allow_repeat(self) -> None:
        self.just_ran = None
        self.redraw()

    def on_screen_suspend(self) -> None:
        """A dialog has opened, so the next key on this screen does not count as a double press."""
        self.just_ran = None

    def _answered(self) -> None:
        raise NotImplementedError

    def action_do(self, name: str) -> None:
        self.perform(self.keys.by_name[name])

    def perform(self, action: Action[Any] | None) -> None:
        if action is None or not self.is_active or self.answer_mode:
            return
        if self.has_class("-too-small") and action.name not in ("quit", "close_review"):
            return
        now = self.ui_state
        if self.attaching and not self.attaching.done():
            # What is typed now is meant for the agent, and must not merge or discard anything.
            if action.name == "back":
                self.attaching.cancel()
        elif not (why := action.why_not(now)):
            action.run(self, replace(now, chosen=action.chosen(now)))
        elif action.name != "back":
            self.show_status(f"Not now: {why}.")
            if action.takes_text:
                self.drop_text()
