"""The main screen: columns above, the preview below, and the keys that work now."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import Static

from mux.errors import MuxError
from mux.model import CLOSED
from mux.text import one_line, plain
from mux.tui import actions, bars, tabs
from mux.tui.actions import Action, Situation
from mux.tui.background import Jobs, Poll, as_problem
from mux.tui.bars import Bar
from mux.tui.commands import Commands
from mux.tui.dialogs import Dialog, Help, Report, describe
from mux.tui.kanban import Column, Kanban
from mux.tui.keyboard import Keyboard
from mux.tui.preview import Preview
from mux.tui.state import Follower, Item, Reading, read_board
from mux.workspace import Workspace

T = TypeVar("T")
SMALLEST = (40, 12)
_NEWS_LASTS = 8.0
_WELCOME = """\
[b]No tasks yet.[/]

Press [b $primary]n[/], say what you want done, and press [b $primary]Enter[/].
An agent starts on it, in a git worktree and a terminal of its own.
Start as many as you like. Your checkout changes only when you merge.

[b $primary]Enter[/] attaches to an agent, and [b $primary]Ctrl-q[/] comes back.
[b $primary]d[/] shows its diff, [b $primary]m[/] merges it, [b $primary]x[/] discards it, \
[b $primary]u[/] undoes either.

[$foreground 55%]? lists all keys. No agent at hand? Quit, and run: mux demo[/]"""


class BoardScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [Binding(key, f"key({key!r})") for key in actions.KEYS]

    def __init__(self, ws: Workspace, jobs: Jobs, keyboard: Keyboard, banner: str) -> None:
        super().__init__()
        self._ws, self._jobs, self._banner = ws, jobs, banner
        self.keyboard = keyboard
        self.reading = Reading()
        self.attaching: asyncio.Task[None] | None = None
        self.kanban, self.preview = Kanban(), Preview(ws)
        self._heading, self._tabs, self._keys = Bar(id="heading"), Bar(id="tabs"), Bar(id="keys")
        self._trouble, self._news = Static(id="problem", classes="problem"), Static(id="news")
        self._commands = Commands(ws, jobs, self)
        self._tab: tabs.Tab[Any] = tabs.TERMINAL
        self._tab_before_diff = self._tab
        self._problem: MuxError | None = None
        self._busy: list[tuple[int | None, str]] = []
        self._news_timer: Timer | None = None
        self._read = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._heading
        if self._banner:
            yield Static(Content(plain(self._banner)), id="banner")
        yield self.kanban
        yield self._tabs
        yield self.preview
        yield Static(_WELCOME, id="welcome")
        yield self._trouble
        yield self._news
        yield self._keys
        needs = "mux needs {}x{}".format(*SMALLEST)
        yield Static(f"Too small: {needs}.\nq quits.", id="too-small")

    def on_mount(self) -> None:
        self._follow_board()
        self.set_interval(20, self._draw)  # The cards age.
        self._draw()

    def on_unmount(self) -> None:
        self._poll.stop()
        self._commands.close()

    def on_resize(self, event: events.Resize) -> None:
        width, height = event.size
        self.set_class(width < SMALLEST[0] or height < SMALLEST[1], "-too-small")
        self.set_class(height < 30, "-low")
        self._draw()

    # What is shown

    @property
    def situation(self) -> Situation:
        item = self.item(self.kanban.selected)
        undoable = self.reading.undoable
        if item and item.card.task.state in CLOSED:
            undoable = [operation for operation in undoable if operation.task_id == item.id]
        return Situation(
            item,
            problem=self._problem or (item.problem if item else None),
            undo=undoable[0] if undoable else None,
            zoomed=self.has_class("-zoomed"),
            dismissable=self._problem is not None,
        )

    def item(self, task_id: int | None) -> Item | None:
        item = self.reading.items.get(task_id or 0)
        doing = dict(self._busy).get(task_id)
        return replace(item, busy=doing) if item and doing else item

    def _take(self, reading: Reading | MuxError) -> None:
        if isinstance(reading, MuxError):
            self.complain(reading)
        elif reading.cursor >= self.reading.cursor:
            self.reading = reading
            self._read.set()
            self._draw()

    def _draw(self) -> None:
        items = [item for task_id in self.reading.items if (item := self.item(task_id))]
        self.kanban.show(items)
        self.set_class(not items and self.reading.cursor >= 0, "-empty")
        self._heading.show(bars.heading(self._ws.root.name), bars.totals(items))
        self._draw_selected()

    def _draw_selected(self) -> None:
        """All that lies below the columns."""
        now = self.situation
        unstarted = now.item and not now.item.card.run and self._tab is tabs.TERMINAL
        tab = tabs.TASK if unstarted else self._tab
        self.preview.follow(now.item, tab)
        self._draw_problem(now.problem)
        self._draw_keys(now, tab)

    def _draw_problem(self, problem: MuxError | None) -> None:
        self._trouble.display = problem is not None
        if problem:
            self._trouble.set_class(not (self._problem or problem.hint), "-mild")
            self._trouble.update(describe(problem, 2 if self.has_class("-low") else 6))

    def _draw_keys(self, now: Situation, tab: tabs.Tab[Any]) -> None:
        subject = [bars.subject(now.item)] if now.item else []
        entries = {
            action: bars.key_entry(action.key_names[0], action.label, f"do({number})")
            for number, action in enumerate(actions.ACTIONS)
            if action.label and action.likely(now) and not action.obstacle(now)
        }
        views = [entries.pop(a) for a in (actions.TURN, actions.ZOOM) if a in entries]
        self._tabs.show([*bars.tab_entries(tab), *subject], views)
        always = [entries.pop(actions.HELP), entries.pop(actions.QUIT)]
        self._keys.show(list(entries.values()), always)

    # What commands use

    def select(self, task_id: int | None) -> None:
        if task_id in self.reading.items:
            self.kanban.select(task_id)
            self._draw_selected()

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
        self._problem = None if on_the_card else problem
        self._draw_selected()

    def open(
        self, dialog: Dialog[T], then: Callable[[T | None], None] | None = None
    ) -> asyncio.Future[None]:
        """The future is done once the dialog can be filled in and typed into."""
        mounted = asyncio.ensure_future(self.app.push_screen(dialog, then))
        self.keyboard.hold(mounted)
        return mounted

    @asynccontextmanager
    async def busy(self, task_id: int | None, doing: str) -> AsyncIterator[None]:
        """Mark the card while it is changed, and until the screen shows the change."""
        self._busy.append((task_id, doing))
        self._draw()
        try:
            try:
                yield
            except MuxError:
                await self._catch_up()
                raise
            await self._catch_up()
        finally:
            self._busy.remove((task_id, doing))
            if self.is_running:
                self._draw()

    async def _catch_up(self) -> None:
        with suppress(MuxError):  # The poll reports a board that cannot be read.
            self._take(await self._jobs.read(partial(read_board, self._ws)))
        self.preview.poke()

    async def until(self, holds: Callable[[Item | None], bool], task_id: int) -> None:
        while not holds(self.reading.items.get(task_id)):
            self._read.clear()
            await self._read.wait()

    def step_aside(self, use_terminal: Callable[[], None]) -> None:
        """Give the terminal to another program until it ends."""
        self.preview.rest()
        self._poll.stop()
        problem = None
        with self.app.suspend():
            try:
                use_terminal()
            except Exception as error:  # Textual would not take the terminal back.
                problem = as_problem(error)
        self.keyboard.forget()
        self._follow_board()
        self.complain(problem)

    def _follow_board(self) -> None:
        deliver = partial(self.call_later, self._take)
        self._poll = Poll(self._ws, Follower(self._ws), deliver, 0.1, 0.3)

    # Keys and clicks

    async def action_key(self, key: str) -> None:
        await self._perform(actions.for_key(key, self.situation))

    async def action_do(self, number: int) -> None:
        await self._perform(actions.ACTIONS[number])

    async def _perform(self, action: Action | None) -> None:
        if action is None or not self.is_active:
            return
        if self.has_class("-too-small") and action is not actions.QUIT:
            return
        if self.attaching and not self.attaching.done():
            # What is typed now is meant for the agent, and must not merge or discard anything.
            if action.run == "back":
                self.attaching.cancel()
        elif not (why := action.obstacle(self.situation)):
            await self.app.run_action(action.run, self)
        elif action.run != "back":
            self.tell(f"Not now: {why}.")

    def action_command(self, name: str) -> None:
        now = self.situation
        self.complain(None)
        self.tell("")
        getattr(self._commands, name)(now)

    def action_move(self, right: int, down: int) -> None:
        if self.has_class("-zoomed"):
            self.preview.scroll_by(8 * right, down)
        else:
            self.select(self.kanban.neighbour(right, down))

    def action_page(self, down: int) -> None:
        self.preview.scroll_by(0, down * max(1, self.preview.size.height - 2))

    def action_end(self, down: int) -> None:
        self.preview.scroll_by(0, down * self.preview.page.height)

    def action_tab(self, number: int) -> None:
        self._tab = self._tab_before_diff = tabs.TABS[number % len(tabs.TABS)]
        self._draw_selected()

    def action_turn(self, step: int) -> None:
        self.action_tab(tabs.TABS.index(self._tab) + step)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self._tab = self._tab_before_diff
        self._draw_selected()

    def action_diff(self) -> None:
        if self.has_class("-zoomed") and self._tab is tabs.DIFF:
            self.action_zoom()
        else:
            self.add_class("-zoomed")
            self._tab = tabs.DIFF
            self._draw_selected()

    def action_back(self) -> None:
        if self._problem:
            self.complain(None)
        else:
            self.action_zoom()

    def action_explain(self) -> None:
        if problem := self.situation.problem:
            self.open(Report("What went wrong", describe(problem)))

    def action_help(self) -> None:
        self.open(Help(self.situation), self._launch)

    def _launch(self, action: Action | None) -> None:
        self.app.call_later(self._perform, action)

    async def on_column_clicked(self, event: Column.Clicked) -> None:
        self.select(event.task_id)
        if event.twice:
            await self.action_key("enter")
