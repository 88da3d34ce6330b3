"""Applies the theme's colours to the highlighting of one file's diff."""

from textual.content import Content, Span

from mux.model.diffs import FileChange
from mux.tui.render.cards import MUTED
from mux.views.highlights import Highlighter, shown

COLOURS = {"+": "$success", "-": "$error"}
_STYLES = {
    "comment": f"italic {MUTED}",
    "keyword": "$secondary",
    "string": "$accent",
    "constant": "$warning",
    "name": "$primary",
    "heading": "bold $primary",
}


class StyledDiff(Highlighter):
    def __init__(self, file: FileChange) -> None:
        super().__init__(file)
        self._painted: dict[int, Content] = {}

    def line(self, index: int) -> Content:
        if index not in self._painted:
            line = self._file.lines[index]
            spans = [
                Span(start, end, _STYLES.get(kind) or f"bold on {COLOURS[line.sign]} 28%")
                for start, end, kind in self.highlights(index)
            ]
            self._painted[index] = Content(shown(line.text), spans)
        return self._painted[index]
