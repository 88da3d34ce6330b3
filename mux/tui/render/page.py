"""A page of styled lines, and line wrapping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.content import Content


@dataclass(frozen=True)
class Page:
    """Lines drawn on demand by calling `line`. Set `width` if they may be wider than the view."""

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
