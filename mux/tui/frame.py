"""What surrounds every view: keys and their footer, news, errors and dialogs."""

import asyncio
import time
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

from mux.attention.background import as_problem
from mux.errors import MuxError
from mux.model import Event
from mux.text import key_name, one_line
from mux.tui import bars, keys, theme
from mux.tui.answers import Answering
from mux.tui.bars import Bar
from mux.tui.dialogs import Dialog, Report, describe
from mux.tui.keyboard import Keyboard
from mux.tui.keys import Action, Keymap
from mux.tui.situation import Situation

T = TypeVar("T")
RunAction = Callable[[Action[Any], Situation], object]
SMALLEST = (40, 12)
_NEWS_LASTS = 8.0
_DOUBLE_PRESS = 0.7
"""Longer than the delay after which a held key begins to repeat."""
_TYPING_PAUSE = 2.0


class Frame(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, keyboard: Keyboard, keymap: Keymap, run: RunAction) -> None:
        super().__init__()
        self.keyboard, self.keys, self._run = keyboard, keymap, run
        self._spawned: set[asyncio.Task[None]] = set()
        self.attaching: asyncio.Task[None] | None = None
        self.answering: Answering | None = None
        self._problem: MuxError | None = None
        self._trouble, self._news = Static(id="problem", classes="problem"), Static(id="news")
        self._footer = Bar(id="keys")
        self._news_timer: Timer | None = None
        self.just_ran: str | None = None
        self._repeat_timer: Timer | None = None
        self._drops_text_until = 0.0

    @property
    def situation(self) -> Situation:
        raise NotImplementedError

    def redraw(self) -> None:
        raise NotImplementedError

    def _bottom(self) -> ComposeResult:
        yield self._trouble
        yield self._news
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

    def begin(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """A text that the work returns is told as news."""

        async def guarded() -> None:
            try:
                if isinstance(outcome := await work, str):
                    self.tell(outcome)
            except Exception as error:
                self.complain(as_problem(error))

        task = asyncio.create_task(guarded())
        self._spawned.add(task)
        task.add_done_callback(self._spawned.discard)
        return task

    def finish_first(self, work: Coroutine[Any, Any, object]) -> None:
        """As `begin`, for quick work on which the meaning of the next key depends."""
        self.keyboard.hold(self.begin(work))

    # What is said

    @property
    def has_news(self) -> bool:
        return self._news.display

    def tell(self, outcome: str) -> None:
        """Show one piece of news for a while, in place of the last."""
        if self._news_timer:
            self._news_timer.stop()
        self._news.update(Content(one_line(outcome, 1000)))
        self._news.display = bool(outcome)
        if outcome:
            self._news_timer = self.set_timer(_NEWS_LASTS, partial(self.tell, ""))

    def complain(self, problem: MuxError | None) -> None:
        """An error takes no keys: it may come while the user is typing something else."""
        item = self.situation.item
        on_the_card = problem and item and item.failure and item.failure.result == problem.message
        before, self._problem = self._problem, None if on_the_card else problem
        if before or problem:
            self.redraw()

    def warn(self, event: Event) -> None:
        """It stays until it is closed, since the news of the same command would replace it."""
        about = f"task {event.task_id}: " if event.task_id else ""
        self._problem = self._problem or MuxError(f"{about}{event.text}")

    def open(
        self, dialog: Dialog[T], then: Callable[[T | None], None] | None = None
    ) -> asyncio.Future[None]:
        """The future is done once the dialog can be filled in and typed into."""
        mounted = asyncio.ensure_future(self.app.push_screen(dialog, then))
        self.keyboard.hold(mounted)
        return mounted

    def explain(self, problem: MuxError | None) -> None:
        if problem:
            self.open(Report("What went wrong", self._described(problem, self.situation)))

    def switch_theme(self) -> None:
        self.app.theme = (theme.LIGHT if self.app.current_theme.dark else theme.DARK).name

    def _described(self, problem: MuxError, now: Situation, lines: int | None = None) -> Content:
        hint = self.keys.in_hint(problem.hint, now)
        return describe(MuxError(problem.message, hint, output=problem.output), lines)

    def _draw_bottom(self, now: Situation) -> None:
        self._trouble.display = now.problem is not None
        if problem := now.problem:
            self._trouble.set_class(not (self._problem or problem.hint), "-mild")
            self._trouble.update(self._described(problem, now, 2 if self.has_class("-low") else 6))
        if self.answering:
            self._footer.show(self._keys_while_answering(self.answering, now))
            return
        always = ("help", "quit")
        elsewhere = (*always, "next_tab", "zoom")
        others = [name for name in self.keys.by_name if name not in elsewhere]
        self._footer.show(self._entries(now, *others), self._entries(now, *always))

    def _entries(self, now: Situation, *names: str) -> list[bars.Entry]:
        def label(action: Action[Any]) -> str:
            several = action.many and now.marked
            return f"{action.label} {len(action.chosen(now))}" if several else action.label

        return [
            bars.key_entry(self.keys[action.name], label(action), f"do({action.name!r})")
            for action in (self.keys.by_name[name] for name in names)
            if self.keys.names(action) and action.is_offered(now)
        ]

    def _keys_while_answering(self, answering: Answering, now: Situation) -> list[bars.Entry]:
        if answering.is_over:
            label = self.keys.by_name["next"].label
            onward = [bars.key_entry(self.keys["next"], label)] * bool(now.waiting)
            said = bars.Entry(Content(" That dialog has closed. "))
            return [said, bars.key_entry(self.keys["back"], "back"), *onward]
        text = " Your keys go to this dialog. " if answering.has_begun else " Reading the dialog… "
        said = bars.Entry(Content.styled(text, "bold $warning"))
        return [said, bars.key_entry(key_name(self.keys.detach_key), "back")]

    # Keys and clicks

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        key = keys.pressed(event)
        if not self.answering:
            if not self._is_stray_text(event):
                self._run_key(key)
            return
        leaves = [
            n for n in ("back", "next") if self.answering.is_over and self.keys.is_for(n, key)
        ]
        if leaves or key in (keys.from_tmux(self.keys.detach_key), "ctrl+c"):
            self.answering = None
            self.tell("")
            self.redraw()
            self.perform(self.keys.by_name["next"] if "next" in leaves else None)
        else:
            sent = asyncio.create_task(self.answering.press(key))
            sent.add_done_callback(lambda _: self._answered())
            self.keyboard.hold(sent)

    def drop_text(self) -> None:
        """Ignore the text that is being typed: the box or agent that it was for is not there."""
        self._drops_text_until = time.monotonic() + _TYPING_PAUSE

    def _is_stray_text(self, event: events.Key) -> bool:
        """It ends with Enter, with a key that is not text, or with a pause."""
        is_text = event.is_printable or event.key in ("backspace", "ctrl+j", "enter")
        is_stray = is_text and time.monotonic() < self._drops_text_until
        self._drops_text_until = 0.0
        if is_stray and event.key != "enter":
            self.drop_text()
            self.tell("There is no box for that text, so it is dropped. Esc brings the keys back.")
        return is_stray

    def _run_key(self, key: str) -> None:
        action = self.keys.action_for(key, self.situation)
        if self.just_ran and not (action and action.name == self.just_ran):
            self._allow_repeat()
        is_refused = action and not self.just_ran and action.why_not(self.situation)
        self.perform(action)
        if action and action.moves_on and not is_refused:
            self._refuse_repeat(action)

    def _refuse_repeat(self, action: Action[Any]) -> None:
        """Keep the action from running again until its key has rested, or another is pressed."""
        if self._repeat_timer:
            self._repeat_timer.stop()
        self.just_ran = action.name
        self._repeat_timer = self.set_timer(_DOUBLE_PRESS, self._allow_repeat)
        self.redraw()

    def _allow_repeat(self) -> None:
        self.just_ran = None
        self.redraw()

    def on_screen_suspend(self) -> None:
        """The keys go to a dialog now, so the next one here is no second press."""
        self.just_ran = None

    def _answered(self) -> None:
        raise NotImplementedError

    def action_do(self, name: str) -> None:
        self.perform(self.keys.by_name[name])

    def perform(self, action: Action[Any] | None) -> None:
        if action is None or not self.is_active or self.answering:
            return
        if self.has_class("-too-small") and action.name != "quit":
            return
        now = self.situation
        if self.attaching and not self.attaching.done():
            # What is typed now is meant for the agent, and must not merge or discard anything.
            if action.name == "back":
                self.attaching.cancel()
        elif not (why := action.why_not(now)):
            self._run(action, replace(now, chosen=action.chosen(now)))
        elif action.name != "back":
            self.tell(f"Not now: {why}.")
            if action.takes_text:
                self.drop_text()
