"""The main screen: one view of the tasks, the selected one's preview, and the keys that work."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from mux.commands.context import Context
from mux.commands.diff import mark_seen
from mux.commands.repositories import own_settings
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
from mux.tui.widgets.overview import Overview
from mux.tui.widgets.picker import Picked
from mux.tui.widgets.preview import Preview
from mux.tui.widgets.review import ReviewView
from mux.util.text import in_columns, plain
from mux.views import inbox, machine_table
from mux.views.background import Jobs, as_problem
from mux.views.boards import Boards, after, next_review
from mux.views.news import News
from mux.views.overview import Item, TaskRef, read_board
from mux.views.repositories import Repository

T = TypeVar("T")


@contextmanager
def _about(ws: Repository) -> Iterator[None]:
    """Note on an error which repository it is about: another may be selected when it is shown."""
    try:
        yield
    except MuxError as problem:
        problem.origin = ws
        raise


class BoardScreen(BaseScreen):
    def __init__(self, boards: Boards, keyboard: Keyboard, keymap: Keymap, banner: str) -> None:
        super().__init__(keyboard, keymap)
        self.boards, self.jobs, self._banner = boards, Jobs(), banner
        self.reading, self.drafts = boards.joined(), Drafts()
        self.last_alone = self._repository = boards.home
        """The repository that was last shown by itself."""
        self.overview = Overview(View.INBOX if self.reading.recaps else View.BOARD)
        self.preview, self.review = Preview(), ReviewView()
        self._heading, self._tabs = Bar(id="heading"), Bar(id="tabs")
        self._machines, self._troubles = Bar(id="machines"), Static(id="troubles")
        self._quotas = Bar(id="quotas")
        self.marks: set[TaskRef] = set()
        self._filter = ""
        self._reviewed: TaskRef | None = None
        self._jumped_to: TaskRef | None = None
        self._zoomed = self.hides_list = False
        self._dialog_timer: Timer | None = None
        self._tab: tabs.Tab[Any] | None = None
        self._busy: list[tuple[TaskRef, str]] = []
        self._news = News()
        self._news.warnings(self.reading)  # Those from before the board opened.
        self._is_due = self._is_drawn = False
        self._read = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._quotas, self._machines, self._troubles)
        if self._banner:
            yield Static(Content(plain(self._banner)), id="banner")
        yield from (self.overview, self._tabs, self.preview, self.review.strip, self.review)
        yield Static(bars.welcome(self.keys), id="welcome")
        yield from self._bottom()

    def on_mount(self) -> None:
        self.call_after_refresh(self._after_first_frame)
        self.set_interval(20, self._draw)  # Update the ages on the cards.
        self._draw()
        for away in self.reading.recaps.values():
            self.show_status(rows.away(away))

    def _after_first_frame(self) -> None:
        """Start the threads only now, since what they load would delay that frame."""
        self._is_drawn = True
        self._follow_boards()
        self.redraw()

    def on_unmount(self) -> None:
        self.boards.stop()

    # What is shown

    @property
    def view(self) -> View:
        return View.REVIEW if self._reviewed else self.overview.view

    @property
    def selected(self) -> TaskRef | None:
        answering = self.answer_mode and self.answer_mode.task
        return answering or self._reviewed or self.overview.selected

    @property
    def repository(self) -> Repository | None:
        """The selected repository: that of the selected task, or of the last one that was."""
        task = self.selected
        known = self._repository if self._repository in self.reading.boards else None
        self._repository = self.boards.alone or (task.ws if task else known)
        return self._repository or next(iter(self.reading.boards), None)

    @property
    def ui_state(self) -> UiState:
        item = self.item(self.selected)
        marked = [] if self._reviewed else [self.item(task) for task in sorted(self.marks)]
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
            repository=self.repository,
            is_all=self.reading.is_all,
            elsewhere=self.reading.elsewhere,
        )

    def item(self, task: TaskRef | None) -> Item | None:
        if not (task and (item := self.reading.items.get(task))):
            return None
        doing, marked = dict(self._busy).get(task), task in self.marks
        return replace(item, busy=doing, marked=marked) if doing or marked else item

    def _inbox(self) -> list[Item]:
        busy = dict(self._busy)
        return [item for item in self.reading.inbox if item.ref not in busy]

    def _receive(self) -> None:
        self._is_due = False
        self._read.set()
        before, reading = self.reading, self.boards.joined()
        if reading == before:  # As when a board that is not shown has changed.
            return
        self.reading = reading
        self.marks &= reading.items.keys()
        self._reviewed = self._reviewed if self._reviewed in reading.items else None
        if reading.problem and reading.problem is not before.problem:
            self.show_error(reading.problem)
        if any("bell" in ws.settings().alerts for ws in self._news.notified(reading)):
            self.app.bell()
        for ws, warning in self._news.warnings(reading):
            self.warn(warning, reading.ref(ws, warning.task_id or 0))
        self._draw()

    def _draw(self) -> None:
        items = [item for task in self.reading.items if (item := self.item(task))]
        shown = [item for item in items if cards.matches(item, self._filter)]
        self.overview.fill(shown, self.reading, self._filter)
        troubles = Content("\n".join(self.reading.troubles))
        if self._troubles.content != troubles:
            self._troubles.update(troubles)
        self._troubles.display, self._quotas.display = bool(troubles), bool(self.reading.accounts)
        if self.reading.accounts:
            reserve = own_settings(self.boards.alone).quota_reserve
            self._quotas.show(bars.of_accounts(self.reading.accounts, reserve))
        self.redraw()

    def redraw(self) -> None:
        """Redraw everything that depends on the selection or the view."""
        now = self.ui_state
        is_empty = not self.reading.items and self.reading.is_read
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
        is_hidden = self._reviewed or (alone and not whole) or not self._is_drawn
        self.preview.follow(None if is_hidden else now.item, tab)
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
        totals = bars.totals(self.reading, self._inbox(), self._filter, self.keys["repositories"])
        room = self.size.width - sum(entry.label.cell_length for entry in totals)
        self._heading.show(bars.heading(self.reading.title, now.view, self.keys, room), totals)
        machines = self.reading.boards.get(now.repository) if now.repository else None
        self._machines.display = bool(self.boards.alone and self.boards.alone.address)
        self._machines.show(bars.of_machines(machines.machines if machines else []))
        self._draw_bottom(now)

    # Used by the handlers

    def list_machines(self) -> None:
        reading = self.reading.boards.get(ws) if (ws := self.repository) else None
        if not (reading and reading.machines):
            self.show_status("No machine shares this board. `mux worker --help` says how one does.")
            return
        table = machine_table.table(reading.machines, reading.machine)
        room = dialog_width(self.size.width) - 5
        texts = [in_columns([row[:n] for row in table]) for n in range(len(table[0]), 1, -1)]
        fits = (text for text in texts if max(map(len, text.split("\n"))) <= room)
        self.open(TextDialog("Machines", Content(next(fits, texts[-1]))))

    def show_repository(self, alone: Repository | None) -> None:
        """Show that repository by itself or, with None, all of them."""
        selected, self.last_alone = self.selected, alone or self.last_alone
        self.boards.show(alone)
        self._receive()
        self.select(selected)

    def select(self, task: TaskRef | None) -> None:
        """Select the task, clearing the filter or switching the view if either hides it."""
        if (item := self.item(task)) is None:
            return
        if not cards.matches(item, self._filter):
            self._set_filter("")
        if not self.overview.select(item.ref):
            self.overview.switch(View.BOARD)
            self.overview.select(item.ref)
        self._reviewed = self._reviewed and item.ref
        self.redraw()

    async def read(self, ws: Repository, work: Callable[[Context], T]) -> T:
        """Run a request that changes nothing in a thread."""
        with _about(ws):
            return await self.jobs.read(ws, partial(work, Context(ws)))

    async def change(
        self, ws: Repository, doing: str, work: Callable[[Context], T], *task_ids: int
    ) -> T:
        """Run a request in a thread. The tasks show as busy until the board has been read again."""
        tasks = [self.reading.ref(ws, task_id) for task_id in task_ids]
        ctx = Context(ws, purpose=" ".join([doing, *map(str, task_ids[:1])]))
        self._busy += [(task, doing) for task in tasks]
        self._draw()
        try:
            with _about(ws):
                first = next(iter(tasks), None)
                result = await self.jobs.change(ws, doing, first, partial(work, ctx))
        except MuxError:
            await self.reload(ws)
            raise
        else:
            await self.reload(ws)
            return result
        finally:
            for task in tasks:
                self._busy.remove((task, doing))
            if self.is_running:
                self._draw()

    async def reload(self, ws: Repository) -> None:
        with suppress(MuxError):  # The poll reports a board that cannot be read.
            self.boards.put(ws, await self.read(ws, lambda ctx: read_board(ctx.ws)))
            self._receive()
        self.preview.feed.poke()
        self.review.feed.poke()

    async def until(self, holds: Callable[[Item | None], bool], task: TaskRef) -> None:
        """Wait for a task, even if its repository is no longer shown."""
        while not holds(self.boards.item(task)):
            self._read.clear()
            await self._read.wait()

    def hand_over_terminal(self, use_terminal: Callable[[], None]) -> None:
        """Give the terminal to another program until it ends."""
        self.preview.feed.stop()
        self.review.feed.stop()
        self.overview.watch_panes(False)
        self.boards.stop()
        problem = None
        with self.app.suspend():
            try:
                use_terminal()
            except Exception as error:  # If this escaped, Textual would not resume.
                problem = as_problem(error)
        self.keyboard.forget()
        self._follow_boards()
        self.show_error(problem)
        self.redraw()

    def _follow_boards(self) -> None:
        def changed() -> None:
            if not self._is_due:  # Several boards may change before the next frame.
                self._is_due = True
                self.call_later(self._receive)

        self._news.skip_notices()  # Those sent in the meantime.
        self.boards.start(changed)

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
        self.go_to(after(self._inbox(), self.selected if is_cycling else None))

    def go_to(self, item: Item | None) -> None:
        """Go to what the task's inbox entry is about."""
        if item and item.entry:
            self._reviewed, self._jumped_to = None, item.ref
            self._problem = self._tab = None
            self.select(item.ref)
            if item.entry.need is Need.REVIEW:
                self._reviewed = item.ref
            elif self.overview.hides_preview(low=self.has_class("-low")):
                self.overview.switch(View.INBOX)
            self.redraw()

    def go_to_next_review(self, task: TaskRef) -> None:
        if following := next_review(self._inbox(), task):
            self.go_to(following)
        else:
            self.close_review()

    def answer(self, task: TaskRef) -> None:
        self.answer_mode = AnswerMode(self.jobs, self.keyboard, self.show_status, task)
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
            asking = (item.ref for item in self._inbox() if item.card.shows_dialog)
            if other := next((task for task in asking if task != mode.task), None):
                mode.task = other
                self.select(other)
        self.redraw()

    # Choosing tasks

    def mark(self) -> None:
        self.marks ^= {*filter(None, [self.selected])}
        self.overview.move(0, 1)
        self._draw()

    def mark_all(self) -> None:
        shown = {item.ref for item in self.overview.listed if item.card.task.state not in CLOSED}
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
        self.select(event.task)
        self.redraw()
        if event.twice:
            self.perform(self.keys.action_for("enter", self.ui_state))

    def on_preview_changed(self) -> None:
        if self.answer_mode:
            self.redraw()

    def on_review_view_shown(self, event: ReviewView.Shown) -> None:
        task, work = event.task, event.review.changes
        item = self.item(task)
        is_live = item and item.running and not item.busy and not self.has_status
        if is_live if event.again else event.review.fresh:
            self.show_status(f"The work has changed. {self.keys['since']} shows only what is new.")
        self.spawn(self.read(task.ws, lambda ctx: mark_seen(ctx, task.id, work.new, work.old)))

    def on_review_view_moved(self) -> None:
        if self._reviewed:
            self.redraw()
