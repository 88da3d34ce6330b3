"""Turns what a pane shows into lines for a preview that is smaller than the pane."""

import re

from rich.text import Text
from textual.content import Content

from mux.tui.render.page import Page, fold

_FILLER = re.compile(r"([ ─━═╌┄▔▁_=·.-])\1{3,}")


def page(lines: list[Text], width: int) -> Page:
    fitted = (_squeeze(Content.from_rich_text(line), width) for line in lines)
    return Page.of([part for line in fitted for part in fold(line, width)])


def _squeeze(line: Content, width: int) -> Content:
    """Shorten rules and padding, so that a box or a right-aligned hint stays on its line."""
    while (excess := line.cell_length - width) > 0:
        runs = [found.span() for found in _FILLER.finditer(line.plain)]
        if not runs:
            break
        start, end = max(runs, key=lambda span: span[1] - span[0])
        line = line[: max(start + 2, end - excess)] + line[end:]
    return line
