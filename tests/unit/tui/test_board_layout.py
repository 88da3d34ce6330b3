"""How many cards are in sight, for every way in which open tasks can lie in the columns."""

from itertools import product

import pytest

from mux.tui.render.board_layout import DONE, arrange
from mux.tui.widgets.kanban import heights_in


@pytest.mark.parametrize("closed", [0, 1, 30])
@pytest.mark.parametrize(("width", "height", "most"), [(160, 45, 20), (120, 40, 15), (80, 24, 10)])
def test_all_open_cards_are_in_sight_and_none_overlap(width, height, most, closed):
    low, high = heights_in(height)
    for counts in (c for c in product(range(most + 1), repeat=3) if sum(c) <= most):
        layout = arrange((*counts, closed), width, low, high)
        assert tuple(map(layout.shown, range(DONE))) == counts
        cells = [
            (slot.lane, slot.y + line)
            for slot in layout.slots
            for line in range(1 if slot.place is None else layout.style.lines_in(slot.column))
        ]
        assert len(cells) == len(set(cells)), counts
        assert max(y for _, y in cells) < min(layout.height, high), counts
        assert sum(layout.widths) <= width
        lanes = {
            slot.lane for slot in layout.slots if slot.place is not None and slot.column != DONE
        }
        assert all(layout.widths[lane] >= 36 for lane in lanes), counts


@pytest.mark.parametrize(("width", "height"), [(160, 45), (80, 24), (40, 12)])
def test_every_column_with_cards_shows_one_however_many_there_are(width, height):
    for counts in product((0, 1, 7, 500), repeat=4):
        layout = arrange(counts, width, *heights_in(height))
        assert [bool(layout.shown(column)) for column in range(4)] == [*map(bool, counts)]
