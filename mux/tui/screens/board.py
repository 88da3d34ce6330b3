"""The main screen: one view of the tasks, the selected one's preview, and the keys that work."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from mux.commands.context import Context
from mux.commands.diff import mark_seen
from mux.errors import MuxError
from mux.model import CLOSED, Need
from mux.tui.dialogs.basic import InputDialog, TextDialog, dialog_width
from mux.tui.keyboard import Keyboard
from mux.tui.keymap import Keymap
from mux.tui.render import cards, rows, tabs
from mux.tui.screens.answer_mode import TIME_TO_READ, AnswerMode
from mux.tui.screens.base import BaseScreen
from mux.tui.ui_state import Drafts, UiState, View, to_undo
from mux.tui.widgets import bars
from mux.tui.widgets.bars import Bar
from mux.tui.widgets.feed import Feed
from mux.tui.widgets.overview import Overview
from mux.tui.widgets.picker import Picked
from mux.tui.widgets.preview import Preview
from mux.tui.widgets.review import ReviewView
from mux.util.text import in_columns, plain
from mux.views import inbox, machine_table, recap
from mux.views.background import Jobs, as_problem
from mux.views.inbox import Entry
from mux.views.overview import BoardOverview, Follower, Item, read_board

T = TypeVar("T")


class BoardScreen(BaseScreen):
    def __init__(
        self, ctx: Context, jobs: Jobs, keyboard: Keyboard, keymap: Keymap, banner: str
    ) -> None:
        super().__init__(keyboard, keymap)
        self.ctx, self.config, self.jobs, self._banner = ctx, ctx.settings, jobs, banner
        self.reading, self.drafts, self._feed = BoardOverview(), Drafts(), Feed(self, ctx)
        self.overview = Overview(ctx, recap.since_last_visit(ctx.ws))
        self.preview, self.review = Preview(ctx), ReviewView(ctx)
        self._heading, self._tabs = Bar(id="heading"), Bar(id="tabs")
        self._machines = Bar(id="machines")
        self.marks: set[int] = set()
        self._filter = ""
        self._reviewed: int | None = None
        self._jumped_to: int | None = None
        self._zoomed = self.hides_list = False
        self._dialog_timer: Timer | None = None
        self._tab: tabs.Tab[Any] | None = None
        self._busy: list[tuple[int, str]] = []
        self._notified_at: float | None = None
        self._read = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._heading
        if self.ctx.ws.address:
            yield self._machines
        if self._banner:
            yield Static(Content(plain(self._banner)), id="banner")
        yield from (self.overview, self._tabs, self.preview, self.review.strip, self.review)
        yield Static(bars.welcome(self.keys), id="welcome")
        yield from self._bottom()

    def on_mount(self) -> None:
        self._follow_board()
        self.set_interval(20, self._draw)  # Update the ages on the cards.
        self._draw()
        if self.overview.recap:
            self.show_status(rows.away(self.overview.recap))

    def on_unmount(self) -> None:
        self._feed.stop()

    # What is shown

    @property
    def view(self) -> View:
        return View.REVIEW if self._reviewed else self.overview.view

    @property
    def selected(self) -> int | None:
        answering = self.answer_mode and self.answer_mode.task_id
        return answering or self._reviewed or self.overview.selected

    @property
    def ui_state(self) -> UiState:
        item = self.item(self.selected)
        marked = [] if self._reviewed else [self.item(task_id) for task_id in sorted(self.marks)]
        is_open = self._problem or self._zoomed or self.marks or self._filter
        return UiState(
            item,
            self.view,
            problem=self._problem or (item.problem if item else None),
            undo=to_undo(self.reading, item, self.view, self.overview.operation),
            cursor=self.review.position if self._reviewed else None,
            marked=tuple(filter(None, marked)),
            waiting=len(self._inbox()),
            lost=tuple(i for i in self.reading.items.values() if inbox.needs_reviving(i.card)),
            can_go_back=bool(is_open or self.view is not View.BOARD),
            just_ran=self.just_ran,
        )

    def item(self, task_id: int | None) -> Item | None:
        item = self.reading.items.get(task_id or 0)
        doing, marked = dict(self._busy).get(task_id or 0), task_id in self.marks
        return replace(item, busy=doing, marked=marked) if item and (doing or marked) else item

    def _inbox(self) -> list[Entry]:
        busy = dict(self._busy)
        return [entry for entry in self.reading.inbox if entry.task_id not in busy]

    def _receive(self, reading: BoardOverview | MuxError) -> None:
        if isinstance(reading, MuxError):
            self.show_error(reading)
            return
        if reading.notified_at is not None:
            is_new = self._notified_at not in (None, reading.notified_at)
            self._notified_at = reading.notified_at
            if is_new and "bell" in self.config.alerts:
                self.app.bell()
        if reading.cursor >= self.reading.cursor:
            if reading.warning and 0 <= self.reading.cursor < reading.warning.id:
                self.warn(reading.warning)
            self.reading = reading
            self.marks &= reading.items.keys()
            self._reviewed = self._reviewed if self._reviewed in reading.items else None
            self._read.set()
            self._draw()

    def _draw(self) -> None:
        items = [item for task_id in self.reading.items if (item := self.item(task_id))]
        shown = [item for item in items if cards.matches(item, self._filter)]
        self.overview.fill(shown, self.reading, self._filter)
        self.redraw()

    def redraw(self) -> None:
        """Redraw everything that depends on the selection or the view."""
        now = self.ui_state
        is_empty = not self.reading.items and self.reading.cursor >= 0
        whole = bool(self._zoomed or self.answer_mode)
        alone = self.overview.hides_preview(low=self.has_class("-low")) or not now.item
        self.set_class(is_empty and now.view is View.BOARD, "-empty")
        self.set_class(bool(self._reviewed), "-review")
        self.set_class(whole, "-zoomed")
        self.set_class(alone and not whole and not self._reviewed, "-alone")
        self.overview.watch_panes(not whole and not self._reviewed)
        tab = tabs.tab_for(
            now.item.card if now.item else None, tabs.TERMINAL if self.answer_mode else self._tab
        )
        self.preview.follow(None if self._reviewed or (alone and not whole) else now.item, tab)
        self.review.follow(now.item if self._reviewed else None)
        dialog, run = self.preview.dialog, now.item and now.item.card.run
        if dialog and run and run.status_at > dialog.opened_at:
            dialog = None  # The card already names the next one.
        if self.answer_mode and self.answer_mode.observe(dialog):
            self._pause_between_dialogs()
        subject = [bars.subject(now.item)] if now.item else []
        if self._reviewed:
            self._tabs.show(subject, [bars.remark(self.review.status)])
        else:
            offered = [] if self.answer_mode else self._entries(now, "next_tab", "zoom")
            self._tabs.show([*bars.tab_entries(tab), *subject], offered)
        totals = bars.totals(self.reading, self._inbox(), self._filter)
        room = self.size.width - sum(entry.label.cell_length for entry in totals)
        self._heading.show(bars.heading(self.ctx.ws.root.name, now.view, self.keys, room), totals)
        self._machines.show(bars.of_machines(self.reading.machines))
        self._draw_bottom(now)

    # Used by the handlers

    def list_machines(self) -> None:
        if not self.reading.machines:
            self.show_status("No machine shares this board. `mux worker --help` says how one does.")
            return
        table = machine_table.table(self.reading.machines, self.reading.machine)
        room = dialog_width(self.size.width) - 5
        texts = [in_columns([row[:n] for row in table]) for n in range(len(table[0]), 1, -1)]
        fits = (text for text in texts if max(map(len, text.split("\n"))) <= room)
        self.open(TextDialog("Machines", Content(next(fits, texts[-1]))))

    def select(self, task_id: int | None) -> None:
        """Select the task, clearing the filter or switching the view if either hides it."""
        if (item := self.item(task_id)) is None:
            return
        if not cards.matches(item, self._filter):
            self._set_filter("")
        if not self.overview.select(item.id):
            self.overview.switch(View.BOARD)
            self.overview.select(item.id)
        self._reviewed = self._reviewed and item.id
        self.redraw()

    async def read(self, work: Callable[[Context], T]) -> T:
        """Run a request that changes nothing in a thread."""
        return await self.jobs.read(partial(work, Context(self.ctx.ws)))

    async def change(self, doing: str, work: Callable[[Context], T], *task_ids: int) -> T:
        """Run a request in a thread. The tasks show as busy until the board has been read again."""
        first = task_ids[0] if task_ids else None
        ctx = Context(self.ctx.ws, purpose=f"{doing} {first or ''}".strip())
        self._busy += [(task_id, doing) for task_id in task_ids]
        self._draw()
        try:
            result = await self.jobs.change(doing, first, partial(work, ctx))
        except MuxError:
            await self.reload()
            raise
        else:
            await self.reload()
            return result
        finally:
            for task_id in task_ids:
                self._busy.remove((task_id, doing))
            if self.is_running:
                self._draw()

    async def reload(self) -> None:
        with suppress(MuxError):  # The poll reports a board that cannot be read.
            self._receive(await self.read(lambda ctx: read_board(ctx.ws)))
        self.preview.feed.poke()
        self.review.feed.poke()

    async def until(self, holds: Callable[[Item | None], bool], task_id: int) -> None:
        while not holds(self.reading.items.get(task_id)):
            self._read.clear()
            await self._read.wait()

    def hand_over_terminal(self, use_terminal: Callable[[], None]) -> None:
        """Give the terminal to another program until it ends."""
        self.preview.feed.stop()
        self.review.feed.stop()
        self.overview.watch_panes(False)
        self._feed.stop()
        problem = None
        with self.app.suspend():
            try:
                use_terminal()
            except Exception as error:  # If this escaped, Textual would not resume.
                problem = as_problem(error)
        self.keyboard.forget()
        self._follow_board()
        self.show_error(problem)
        self.redraw()

    def _follow_board(self) -> None:
        self._notified_at = None  # Do not ring for notifications that were sent in the meantime.
        self._feed.start(Follower(self.ctx.ws), self._receive, (1, 5), listens=True)

    # Switching views

    def show(self, view: View) -> None:
        self._reviewed = self.selected if view is View.REVIEW else None
        self._zoomed = False
        if view is not View.REVIEW:
            self.overview.switch(view)
        self.redraw()

    def close_review(self) -> None:
        self.show(self.overview.view)

    def back(self) -> None:
        if self._problem:
            self.show_error(None)
        elif self._zoomed:
            self.zoom()
        elif self._reviewed and self.review.sheet.searched:
            self.review.search("")
        elif self._reviewed:
            self.close_review()
        elif self.marks:
            self.unmark()
        elif self._filter:
            self._set_filter("")
        else:
            self.show(View.BOARD)

    def go_to_next(self) -> None:
        """Go to the most urgent inbox entry, or on a further press to the next one."""
        is_cycling = self._reviewed or self.selected == self._jumped_to
        self.go_to(inbox.after(self._inbox(), self.selected if is_cycling else None))

    def go_to(self, entry: Entry | None) -> None:
        if entry:
            self._reviewed, self._jumped_to = None, entry.task_id
            self._problem = self._tab = None
            self.select(entry.task_id)
            if entry.need is Need.REVIEW:
                self._reviewed = entry.task_id
            elif self.overview.hides_preview(low=self.has_class("-low")):
                self.overview.switch(View.INBOX)
            self.redraw()

    def go_to_next_review(self, task_id: int) -> None:
        if following := inbox.next_review(self._inbox(), task_id):
            self.go_to(following)
        else:
            self.close_review()

    def answer(self) -> None:
        ctx, task_id = Context(self.ctx.ws), self.selected or 0
        self.answer_mode = AnswerMode(ctx, self.jobs, self.keyboard, self.show_status, task_id)
        self._reviewed = self._tab = None
        self.preview.scroll_by(0, self.preview.page.height)
        self.show_status("")
        self.redraw()

    def _answered(self) -> None:
        self.preview.feed.poke()
        self._pause_between_dialogs()
        self.redraw()

    def _pause_between_dialogs(self) -> None:
        if self._dialog_timer:
            self._dialog_timer.stop()
        self._dialog_timer = self.set_timer(TIME_TO_READ + 0.02, self._after_pause)

    def _after_pause(self) -> None:
        """Show that the dialog takes keys or, if this agent has none, go to another agent's."""
        mode = self.answer_mode
        if mode and mode.has_begun and not mode.dialog:
            asking = (
                e.task_id for e in self._inbox() if self.reading.items[e.task_id].card.shows_dialog
            )
            if other := next((task_id for task_id in asking if task_id != mode.task_id), None):
                mode.task_id = other
                self.select(other)
        self.redraw()

    # Choosing tasks

    def mark(self) -> None:
        self.marks ^= {self.selected or 0}
        self.overview.move(0, 1)
        self._draw()

    def mark_all(self) -> None:
        shown = {item.id for item in self.overview.listed if item.card.task.state not in CLOSED}
        self.marks = set() if self.marks >= shown else self.marks | shown
        self._draw()

    def unmark(self) -> None:
        self.marks = set()
        self._draw()

    def ask_filter(self) -> None:
        ask = InputDialog(
            "Filter", self._filter, "id, title, state, agent or label", self._set_filter
        )
        self.open(ask, self._set_filter, cancelled=lambda: self._set_filter(""))

    def _set_filter(self, text: str) -> None:
        self._filter = text.strip()
        self._draw()

    # Moving the cursor and scrolling

    def move(self, right: int, down: int) -> None:
        if self._reviewed:
            self.review.move(down)
        elif self._zoomed:
            self.preview.scroll_by(8 * right, down)
        else:
            self.overview.move(right, down)
            self.redraw()

    def page(self, down: int) -> None:
        if self._reviewed:
            self.review.move(down * max(1, self.review.diff.size.height - 2), scroll=True)
        elif self.has_class("-alone"):
            self.move(0, down * self.overview.visible_rows)
        else:
            self.preview.scroll_by(0, down * max(1, self.preview.size.height - 2))

    def end(self, down: int) -> None:
        if self._reviewed or self.has_class("-alone"):
            self.move(0, down * 10**9)
        else:
            self.preview.scroll_by(0, down * self.preview.page.height)

    def switch_tab(self, step: int) -> None:
        item = self.item(self.selected)
        shown = self._tab or tabs.tab_for(item.card if item and item.card.run else None, None)
        self.action_tab(tabs.TABS.index(shown) + step)

    def action_tab(self, number: int) -> None:
        self.show_tab(tabs.TABS[number % len(tabs.TABS)])

    def show_tab(self, tab: tabs.Tab[Any]) -> None:
        if not self.answer_mode:
            self._tab = tab
            self.redraw()

    def zoom(self) -> None:
        self._zoomed = not self._zoomed
        self.redraw()

    def on_picked(self, event: Picked) -> None:
        self.select(event.task_id)
        self.redraw()
        if event.twice:
            self.perform(self.keys.action_for("enter", self.ui_state))

    def on_preview_changed(self) -> None:
        if self.answer_mode:
            self.redraw()

    def on_review_view_shown(self, event: ReviewView.Shown) -> None:
        task_id, work = event.review.task_id, event.review.changes
        item = self.item(task_id)
        is_live = item and item.running and not item.busy and not self.has_status
        if is_live if event.again else event.review.fresh:
            self.show_status(f"The work has changed. {self.keys['since']} shows only what is new.")
        self.spawn(self.read(lambda ctx: mark_seen(ctx, task_id, work.new, work.old)))

    def on_review_view_moved(self) -> None:
        if self._reviewed:
            self.redraw()
