"""Decides where the board's cards go, so that as many as possible are in sight.

The screen is cut into lanes. If there is room, each column has lanes of its own, and an empty one
a narrow lane. Otherwise the columns follow each other through lanes of one width.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import ceil
from typing import NamedTuple

TODO, DOING, REVIEW, DONE = range(4)
Counts = tuple[int, ...]
"""A number for each column."""
_NARROWEST, _WIDEST, _EMPTY, _CLOSED = 36, 64, 11, 24
_ALWAYS_SHOWN, _FEWEST_TO_DO = 20, 5
"""If not all fit, To do gives way: down to this many open tasks, and then to its first few."""


class Style(NamedTuple):
    """The lines of a started task's card, and the gap after it. Other cards have one line."""

    lines: int
    gap: int

    def lines_in(self, column: int) -> int:
        return self.lines if column in (DOING, REVIEW) else 1

    def gap_in(self, column: int) -> int:
        return self.gap if column in (DOING, REVIEW) else 0


ROOMY, COMPACT = Style(3, 1), Style(2, 0)


class Slot(NamedTuple):
    """A column's heading, or the `place`-th of its cards in sight, at line `y` of a lane."""

    lane: int
    y: int
    column: int
    place: int | None


@dataclass(frozen=True)
class Layout:
    widths: list[int]
    height: int
    style: Style
    slots: list[Slot]

    def shown(self, column: int) -> int:
        return sum(slot.column == column and slot.place is not None for slot in self.slots)


@lru_cache(64)
def arrange(counts: Counts, width: int, low: int, high: int) -> Layout:
    """The layout that is `low` lines high if all open cards fit in that, and else `high`."""
    to_do = max(_FEWEST_TO_DO, _ALWAYS_SHOWN - counts[DOING] - counts[REVIEW])
    wanted = (min(counts[TODO], to_do), counts[DOING], counts[REVIEW], min(counts[DONE], 1))
    sizes = [(ROOMY, low), (COMPACT, low), (COMPACT, high)]
    all_open = (counts[TODO], *wanted[DOING:])
    for shown, attempt in product((all_open, wanted), (_side_by_side, _in_turn)):
        for style, height in sizes:
            if layout := attempt(counts, shown, width, height, style):
                return layout
    lanes, fewest = _lanes_in(width), tuple(min(count, 1) for count in counts)
    most = _grown(fewest, wanted, (DOING, REVIEW, TODO), lanes, high, COMPACT, ())
    return _in_turn(counts, most, width, high, COMPACT) or _cramped(fewest, width)


def _side_by_side(
    counts: Counts, wanted: Counts, width: int, height: int, style: Style
) -> Layout | None:
    per_lane = [
        max(1, (height - 1 + style.gap_in(c)) // (style.lines_in(c) + style.gap_in(c)))
        for c in range(len(counts))
    ]
    lanes = [max(1, ceil(number / fit)) for number, fit in zip(wanted, per_lane, strict=True)]
    fixed = {column: _EMPTY for column, count in enumerate(counts) if not count}
    fixed.setdefault(DONE, _CLOSED)
    flexible = sum(number for column, number in enumerate(lanes) if column not in fixed)
    room = width - sum(fixed.values())
    each = min(_WIDEST, room // max(1, flexible))
    if each < _NARROWEST or height <= style.lines:
        return None
    spare = (room - each * flexible) // len(fixed)
    widths = [
        fixed[column] + spare if column in fixed else each
        for column, number in enumerate(lanes)
        for _ in range(number)
    ]
    widths[-1] += width - sum(widths)
    shown = tuple(min(c, n * fit) for c, n, fit in zip(counts, lanes, per_lane, strict=True))
    return Layout(widths, height, style, _slots(shown, height, style, (DOING, REVIEW, DONE)))


def _in_turn(
    counts: Counts, wanted: Counts, width: int, height: int, style: Style
) -> Layout | None:
    lanes = _lanes_in(width)
    # A column begins a lane of its own where that leaves room for all.
    for breaks in ((DOING, REVIEW), (REVIEW,), (DOING,), (DONE,), ()):
        is_useful = all(wanted[column] and any(wanted[:column]) for column in breaks)
        if is_useful and _fits(wanted, lanes, height, style, breaks):
            shown = _grown(wanted, counts, (TODO,), lanes, height, style, breaks)
            shown = _grown(shown, counts, (DONE,), lanes, height, style, breaks)
            slots = _slots(shown, height, style, breaks)
            used = slots[-1].lane + 1
            return Layout([width // used] * used, height, style, slots)
    return None


def _cramped(shown: Counts, width: int) -> Layout:
    """One lane that is too tall for the screen, and scrolls."""
    slots = _slots(shown, 100, COMPACT, ())
    return Layout([width], slots[-1].y + 1, COMPACT, slots)


def _lanes_in(width: int) -> int:
    return max(1, width // _NARROWEST)


def _grown(
    shown: Counts,
    most: Counts,
    columns: Counts,
    lanes: int,
    height: int,
    style: Style,
    breaks: Counts,
) -> Counts:
    """Add a card to each of these columns in turn, while it has more and they fit."""
    growing = list(columns)
    while growing:
        column = growing.pop(0)
        more = tuple(number + (other == column) for other, number in enumerate(shown))
        if more[column] <= most[column] and _fits(more, lanes, height, style, breaks):
            shown = more
            growing.append(column)
    return shown


def _fits(shown: Counts, lanes: int, height: int, style: Style, breaks: Counts) -> bool:
    return height > style.lines and _slots(shown, height, style, breaks)[-1].lane < lanes


def _slots(shown: Counts, height: int, style: Style, breaks: Counts) -> list[Slot]:
    """Fill lane after lane. The columns in `breaks` begin a new one. Each lane has a heading."""
    slots: list[Slot] = []
    lane = y = 0
    for column, number in enumerate(shown):
        lines = style.lines_in(column)
        if y and (column in breaks or y + 1 + lines * bool(number) > height):
            lane, y = lane + 1, 0
        slots.append(Slot(lane, y, column, None))
        y += 1
        for place in range(number):
            if y + lines > height:
                lane, y = lane + 1, 1
                slots.append(Slot(lane, 0, column, None))
            slots.append(Slot(lane, y, column, place))
            y += lines + style.gap_in(column)
    return slots
