import pytest

from tests.tui.driver import Driver


@pytest.fixture
def tui(box):
    """Opens the board on the box's repository: `ui = tui(size=(80, 24))`."""
    opened = []

    def open_board(**options):
        opened.append(Driver(box, **options))
        return opened[-1]

    yield open_board
    for driver in opened:
        driver.close()
