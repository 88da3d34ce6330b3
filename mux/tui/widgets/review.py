"""The review: the files and the brief at the left, and the diff with a cursor at the right."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from mux.commands.context import Context
from mux.commands.diff import current
from mux.errors import MuxError
from mux.model import Finding
from mux.model.diffs import FileChange
from mux.tui.render import diff_search, merge_summary, sidebar
from mux.tui.render.cards import MUTED
from mux.tui.render.diff import DiffLayout
from mux.tui.render.errors import describe
from mux.tui.render.page import Page, wrapped
from mux.tui.ui_state import ReviewCursor
from mux.tui.widgets.feed import Feed
from mux.tui.widgets.lines import Lines
from mux.util.text import count
from mux.views.diff_reader import Notes, Reader, TaskDiff
from mux.views.merge_preview import Terms
from mux.views.overview import Item, TaskRef

_PAUSES = (2, 20)
_SPLIT_WITH_SIDEBAR_WIDTH, _USUAL_CONTEXT = 140, 3
_TIME_TO_NOTICE = 1.0
"""Seconds after a change appears on screen during which the user cannot have read it."""


class Pane(Lines):
    """A part of the review that reports clicks and resizes through callbacks."""

    def __init__(
        self, id: str, on_row: Callable[[int], None] | None, changed: Callable[[], None]
    ) -> None:
        super().__init__(id=id)
        self._on_row, self._changed = on_row, changed

    def on_click(self, event: events.Click) -> None:
        if self._on_row and (offset := event.get_content_offset(self)):
            self._on_row(offset.y + self.scroll_offset.y)

    def on_resize(self) -> None:
        self._changed()


class ReviewView(Horizontal):
    class Moved(Message):
        """Posted when the cursor moves, since other actions may then be available."""

    class Shown(Message):
        """Posted when a diff appears. `again` means that it replaced one that was on screen."""

        def __init__(self, task: TaskRef, review: TaskDiff, *, again: bool) -> None:
            super().__init__()
            self.task, self.review, self.again = task, review, again

    def __init__(self) -> None:
        super().__init__()
        self.feed = Feed(self)
        self.diff = Pane("diff", self._put_cursor, self._lay_out)
        self._tree = Pane("tree", self._open_file, self._draw_tree)
        self._brief = Pane("brief", None, self._draw_brief)
        self.strip = Static(id="merge-strip")
        self._item: Item | None = None
        self._split = False
        self._reset()

    def _reset(self) -> None:
        self._review: TaskDiff | None = None
        self._notes, self.sheet = Notes(), DiffLayout()
        self._notes_read = self._notes
        self._error: MuxError | None = None
        self._fold_toggled: set[str] = set()
        self._widened: dict[str, FileChange] = {}
        self._searched: re.Pattern[str] | None = None
        self._tree_files: list[int | None] = []
        self._laid_out: list[Finding] = []
        self._only_fresh = self._has_jumped = self._shows_message = False
        self._terms: Terms | None = None
        self._changed_at = 0.0
        self.cursor = 0

    def compose(self) -> ComposeResult:
        self._tree.border_title, self._brief.border_title = "Files", "Brief"
        yield Vertical(self._tree, self._brief, id="sidebar")
        yield self.diff

    def on_mount(self) -> None:
        self.watch(self.diff, "scroll_y", self._keep_cursor_visible, init=False)

    def on_unmount(self) -> None:
        self.feed.stop()

    # What is read

    def follow(self, item: Item | None) -> None:
        before, self._item = self._item, item
        if (before and before.ref) != (item and item.ref):
            self.feed.stop()
            self._reset()
            if item:
                self._reader = Reader(item.ref.ws, item.id, partial(current, Context(item.ref.ws)))
            self._lay_out()
        if item and not self.feed.is_on:
            self.feed.start(item.ref.ws, self._reader.for_review, self._receive, _PAUSES)
        elif item != before:
            self.feed.poke()
        if item != before:
            self._draw_brief()
            self._draw_strip()
            if self._findings() != self._laid_out:
                self._lay_out()

    def _receive(self, reading: tuple[TaskDiff, Notes, Terms | None] | MuxError) -> None:
        self._terms = None if isinstance(reading, MuxError) else reading[2]
        self._draw_strip()
        if isinstance(reading, MuxError):
            self._review, self._error, self.sheet = None, reading, DiffLayout()
            self._lay_out()
        elif reading[0] != self._review:
            again = self._review is not None and bool(self._review.files)
            if self._review and self._item and self._item.running:
                self._changed_at = time.monotonic()
            if reading[1] != self._notes_read:  # Otherwise those shown are as new, or newer.
                self._notes = self._notes_read = reading[1]
            is_first, self._review, self._error = self._review is None, reading[0], None
            self._choose_files()
            if is_first:
                self._open_at_doubted_line()
            assert self._item
            self.post_message(self.Shown(self._item.ref, reading[0], again=again))
        elif reading[1] != self._notes_read:  # Another screen has changed them.
            self._notes = self._notes_read = reading[1]
            self._lay_out()

    def _open_at_doubted_line(self) -> None:
        """Go to the first line that may weaken a test. Its file comes first."""
        sheet = self.sheet
        if sheet.files and (file := sheet.files[0]).doubted and not self.is_seen(file.digest):
            self._go_to((0, min(map(file.lines.index, file.doubted))))

    def _findings(self) -> list[Finding]:
        """Return the findings on the snapshot shown. Those on another have wrong line numbers."""
        card = self._item and self._item.card
        if not (
            card and card.review and card.is_reviewed and card.review.ended_at and self._review
        ):
            return []
        return card.review.findings if card.task.snapshot == self._review.changes.new else []

    def annotate(self, shown: TaskDiff, notes: Notes) -> None:
        if self._review == shown:
            self._notes = notes
            self._lay_out()

    # Where the cursor is

    @property
    def subject(self) -> TaskRef | None:
        return self._item.ref if self._item else None

    @property
    def position(self) -> ReviewCursor | None:
        if self._review is None:
            return None
        work, looked_at = self._review.changes, self._review.looked_at
        here = ReviewCursor(
            self._review,
            self._notes.comments,
            findings=tuple(self._laid_out),
            sides=((self._only_fresh and looked_at) or work.old, work.new),
            is_searching=bool(self._searched),
        )
        if not self.sheet.rows:
            return here
        row = self.sheet.rows[self.cursor]
        file = self.sheet.files[row.file] if row.file >= 0 else None
        line = self.sheet.line_at(row)
        return replace(here, file=file, line=line, comment=row.comment, finding=row.finding)

    @property
    def visible_terms(self) -> Terms | None:
        """The merge's terms, if its whole message is visible and the work has not just changed."""
        has_settled = time.monotonic() - self._changed_at > _TIME_TO_NOTICE
        return self._terms if self._shows_message and has_settled else None

    @property
    def status(self) -> str:
        modes = ["since your last look" * self._only_fresh]
        if self._searched:
            found_at, here = diff_search.places(self.sheet.files, self._searched), self._place
            number = f"{found_at.index(here) + 1}/" if here in found_at else ""
            modes.append(f"{number}{len(found_at)} found")
        if found := sum(not finding.dismissed for finding in self._laid_out):
            modes.append(count(found, "finding"))
        if comments := self._notes.comments:
            modes.append(count(len(comments), "comment"))
        if files := self.sheet.files:
            seen = sum(file.digest in self._notes.seen for file in files)
            modes.append(f"{seen}/{len(files)} seen")
        return " · ".join(filter(None, modes))

    def is_seen(self, digest: str) -> bool:
        return digest in self._notes.seen

    def move(self, rows: int, *, scroll: bool = False) -> None:
        target = self.cursor + rows
        self._put_cursor(target, self.diff.scroll_offset.y + rows if scroll else None)

    def jump(self, kind: str, step: int) -> None:
        rows = self.sheet.rows
        ahead = range(self.cursor + step, len(rows) if step > 0 else -1, step)
        found = next((index for index in ahead if rows[index].kind == kind), None)
        if found is not None:
            self._put_cursor(found, found - (kind == "hunk"))

    def jump_to_finding(self, step: int) -> None:
        """Go to the next or previous finding, shared ones first, wrapping round at the ends."""
        rows = self.sheet.rows
        order = [finding.number for finding in self._laid_out]
        here = rows[self.cursor].finding if self.cursor or self._has_jumped else None
        self._has_jumped = True
        wanted = order[(order.index(here.number) + step) % len(order) if here else min(0, step)]
        index = next(self.sheet.rows_of_finding(wanted))
        self._put_cursor(index, index - self.diff.size.height // 3)

    def search(self, text: str) -> bool:
        """Mark the text, and go to where it next occurs. False if it does not."""
        self._searched = self.sheet.searched = diff_search.pattern_for(text)
        self._put_cursor(self.cursor)
        return self.jump_to_match(1)

    def jump_to_match(self, step: int) -> bool:
        found = diff_search.places(self.sheet.files, self._searched) if self._searched else []
        if found:
            self._go_to(diff_search.following(found, self._place, step))
        return bool(found)

    @property
    def _place(self) -> diff_search.Place:
        """The line under the cursor or, from a comment or a gap, the one above."""
        for row in reversed(self.sheet.rows[: self.cursor + 1]):
            index = row.old if row.new is None else row.new
            if index is not None or row.kind == "file":
                return row.file, -1 if index is None else index
        return -1, -1

    def _go_to(self, place: diff_search.Place) -> None:
        """Put the cursor on that line, unfolding its file if need be."""
        file, index = place
        heading = next(row for row in self.sheet.rows if (row.kind, row.file) == ("file", file))
        if heading.part and index >= 0:
            self._fold_toggled ^= {self.sheet.files[file].digest}
            self._lay_out()
        number = self._row_at(place)
        self._put_cursor(number, number - self.diff.size.height // 3)

    def _row_at(self, place: diff_search.Place) -> int:
        """The first row of that line or, if it is folded away, of its file."""
        file, index = place
        own = [(number, row) for number, row in enumerate(self.sheet.rows) if row.file == file]
        return next((number for number, row in own if index in (row.old, row.new)), own[0][0])

    def _open_file(self, tree_row: int) -> None:
        number = self._tree_files[tree_row] if tree_row < len(self._tree_files) else None
        for index, row in enumerate(self.sheet.rows):
            if (row.kind, row.file) == ("file", number):
                self._put_cursor(index, index)

    def _put_cursor(self, index: int, top: int | None = None) -> None:
        self.cursor = max(0, min(index, len(self.sheet.rows) - 1))
        top = self.diff.scroll_offset.y if top is None else top
        top = max(min(top, self.cursor), self.cursor - max(1, self.diff.size.height) + 1)
        self.diff.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.diff.refresh()
        self._draw_tree()
        self.post_message(self.Moved())

    def _keep_cursor_visible(self) -> None:
        top = self.diff.scroll_offset.y
        if (index := max(top, min(self.cursor, top + self.diff.size.height - 1))) != self.cursor:
            self._put_cursor(index)

    # What is drawn

    def toggle_split(self) -> None:
        self._split = not self._split
        self.set_class(self._split and self.size.width < _SPLIT_WITH_SIDEBAR_WIDTH, "-no-sidebar")
        self._lay_out()

    def toggle_fresh(self) -> None:
        self._only_fresh = not self._only_fresh
        self._choose_files()
        self._put_cursor(0)

    def toggle_fold(self) -> None:
        if (here := self.position) and here.file:
            self._fold_toggled ^= {here.file.digest}
            self._lay_out()
            top = self.cursor - self.diff.size.height // 2  # Generated files are at the very end.
            self._put_cursor(self.cursor, max(top, self.diff.scroll_offset.y))

    def context_of(self, file: FileChange) -> int:
        """How many unchanged lines are shown round each of the file's hunks."""
        return self._reader.contexts.get(file.path, _USUAL_CONTEXT)

    def widen(self, file: FileChange, context: int) -> None:
        """Show this version of a file, which has more context."""
        self._widened[file.digest], self._reader.contexts[file.path] = file, context
        self._choose_files()

    def _choose_files(self) -> None:
        """Show the files of the latest reading. The cursor stays on its line, or in its file."""
        assert self._review
        (number, index), before = self._place, self.sheet.files
        height = self.cursor - self.diff.scroll_offset.y
        fresh = self._review.fresh if self._only_fresh else None
        files = self._review.files if fresh is None else fresh
        files = [self._widened.get(file.digest, file) for file in files]
        self.sheet = DiffLayout(files, self._review.changes.notes)
        self.sheet.searched = self._searched
        self._lay_out()
        if number >= 0 and (place := diff_search.same_place(before[number], index, files)):
            row = self._row_at(place)
            self._put_cursor(row, row - height)

    def _lay_out(self) -> None:
        """Lay the diff out again. The cursor stays on its line, or goes to its file's heading."""
        sheet, notes = self.sheet, self._notes
        width = max(12, self.diff.scrollable_content_region.width - 1)
        was = sheet.rows[self.cursor] if self.cursor < len(sheet.rows) else None
        height = self.cursor - self.diff.scroll_offset.y
        folded = {f.digest for f in sheet.files if f.is_folded or f.digest in notes.seen}
        folded ^= self._fold_toggled
        self._laid_out = self._findings()
        sheet.lay_out(
            width,
            split=self._split,
            folded=folded,
            seen=notes.seen,
            comments=notes.comments,
            findings=self._laid_out,
        )
        index = min(self.cursor, max(0, len(sheet.rows) - 1))
        if was and sheet.rows and sheet.rows[index] != was:
            line = was.old if was.new is None else was.new
            same_file = [i for i, row in enumerate(sheet.rows) if row.file == was.file]
            same_line = (i for i in same_file if line in (sheet.rows[i].old, sheet.rows[i].new))
            if was.finding:
                index = next(sheet.rows_of_finding(was.finding.number), index)
            elif was.comment:
                index = min(index, same_file[-1]) if same_file else index
            elif same_file:
                index = same_file[0] if line is None else next(same_line, same_file[0])
        self.cursor = index
        self.diff.show(Page(len(sheet.rows), self._line) if sheet.rows else self._empty(width))
        self._put_cursor(index, index - height)

    def _empty(self, width: int) -> Page:
        if self._error:
            return wrapped(describe(self._error).split("\n"), width)
        said = (
            "Nothing has changed since your last look." if self._only_fresh else "No changes yet."
        )
        return Page.of([Content.styled(f" {said}", MUTED)] if self._review else [])

    def _line(self, index: int) -> Content:
        line = self.sheet.draw(index)
        if index != self.cursor:
            return Content.assemble(" ", line)
        width = self.diff.scrollable_content_region.width
        line = Content.assemble(("▌", "$primary"), line).truncate(width, pad=True)
        return line.stylize("on $cursor")

    def _draw_tree(self) -> None:
        rows = self.sheet.rows
        current = rows[self.cursor].file if self.cursor < len(rows) else -1
        width = self._tree.scrollable_content_region.width
        self._tree_files, page = sidebar.tree(self.sheet.files, self._notes, current, width)
        self._tree.styles.height = page.height + 1
        self._tree.show(page)
        if current in self._tree_files:
            self._tree.reveal(self._tree_files.index(current))

    def on_resize(self) -> None:
        self._draw_strip()

    def _draw_strip(self) -> None:
        lines: list[Content] = []
        self._shows_message = False
        if self._item and self._terms:
            width, height = self.app.size
            room = max(3, height // 6)
            lines, self._shows_message = merge_summary.lines(
                self._item.card, self._terms, width - 2, room
            )
        self.strip.display = bool(lines)
        self.strip.update(Content("\n").join(lines))

    def _draw_brief(self) -> None:
        lines = sidebar.brief(self._item.card, whole=False) if self._item else []
        self._brief.show(wrapped(lines, self._brief.scrollable_content_region.width))
