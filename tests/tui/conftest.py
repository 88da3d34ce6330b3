import pytest

from mux.workspace import Workspace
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


@pytest.fixture
def ws(box):
    return Workspace.open(box.repo)


@pytest.fixture
def unwatched(ws, mocker):
    """For runs that are rows alone: a supervisor would find that they are gone."""
    mocker.patch.object(Workspace, "wake_supervisor")
    return ws
