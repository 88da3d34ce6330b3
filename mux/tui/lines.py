"""A scrolling view that draws only the lines in sight, however many there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual


@dataclass(frozen=True)
class Page:
    """`line` is asked only for what is drawn. `width` matters if lines may exceed the view."""

    height: int
    line: Callable[[int], Content]
    width: int = 0

    @classmethod
    def of(cls, lines: Sequence[Content]) -> "Page":
        return cls(len(lines), lines.__getitem__)


def wrapped(lines: Sequence[Content], width: int) -> Page:
    return Page.of([part for line in lines for part in fold(line, width)])


def fold(line: Content, width: int) -> list[Content]:
    return [line] if line.cell_length <= width else line.wrap(max(1, width))


class Lines(ScrollView, can_focus=False):
    ALLOW_SELECT = False
    page = Page.of([])

    def show(self, page: Page) -> None:
        self.page = page
        self.virtual_size = Size(page.width, page.height)
        self.refresh()

    def reveal(self, top: int, height: int = 1) -> None:
        """Scroll as little as it takes to have these lines in sight."""
        if self.size.height:
            y = min(top, max(self.scroll_offset.y, top + height - self.size.height))
            self.scroll_to(y=y, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        width = self.scrollable_content_region.width
        if top + y >= self.page.height or not (line := self.page.line(top + y)):
            return Strip.blank(width, self.rich_style)
        line = line.truncate(left + width, pad=True)
        strips = Visual.to_strips(self, line, left + width, 1, self.visual_style)
        return strips[0].crop_extend(left, left + width, self.rich_style)
