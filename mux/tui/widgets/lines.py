"""A scrolling view that draws only the lines in sight, however many there are."""

from collections.abc import Hashable

from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from mux.tui.render.page import Page

_STRIPS_KEPT = 256


class Lines(ScrollView, can_focus=False):
    """Shows a `Page`. Only changed lines are redrawn, since drawing is most of an update's cost."""

    ALLOW_SELECT = False
    page = Page.of([])

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._on_screen: dict[int, Hashable] = {}
        self._strips: LRUCache[Hashable, Strip] = LRUCache(_STRIPS_KEPT)

    def show(self, page: Page) -> None:
        self.page = page
        self.virtual_size = Size(page.width, page.height)
        top, width = self.scroll_offset.y, self.size.width
        rows = range(self.size.height)
        changed = [y for y in rows if _key(self._content(top + y)) != self._on_screen.get(y)]
        if changed:
            self.refresh(Region(0, changed[0], width, changed[-1] - changed[0] + 1))

    def reveal(self, top: int, height: int = 1) -> None:
        """Scroll as little as it takes to have these lines in sight."""
        if self.size.height:
            y = min(top, max(self.scroll_offset.y, top + height - self.size.height))
            self.scroll_to(y=y, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        width = self.scrollable_content_region.width
        line = self._content(top + y)
        self._on_screen[y] = _key(line)
        key = self._on_screen[y], left, width, self.visual_style, self.app.theme
        if (strip := self._strips.get(key)) is None:
            strip = self._strips[key] = self._strip(line, left, width)
        return strip

    def to_ansi(self, line: Content, width: int) -> str:
        """The line in this widget's colours, as text for a terminal that Textual does not drive."""
        strip = self._strip(line, 0, width)
        for each in self.get_line_filters():
            strip = strip.apply_filter(each, self.background_colors[1])
        return strip.render(self.app.console)

    def _content(self, number: int) -> Content:
        return self.page.line(number) if number < self.page.height else Content()

    def _strip(self, line: Content, left: int, width: int) -> Strip:
        if not line:
            return Strip.blank(width, self.rich_style)
        line = line.truncate(left + width, pad=True)
        strips = Visual.to_strips(self, line, left + width, 1, self.visual_style)
        return strips[0].crop_extend(left, left + width, self.rich_style)


def _key(line: Content) -> Hashable:
    """Return a cache key that includes the styles, which `Content` equality ignores."""
    return line.plain, *line.spans
