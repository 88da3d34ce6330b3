"""`core` starts tasks with a tiny agent; `desk` makes worktrees with none, and lands them."""

import pytest

from mux.model import WARNING
from tests.landing.conftest import desk
from tests.runs.conftest import core

__all__ = ["core", "desk"]


@pytest.fixture
def warnings(desk):
    return lambda: [event.text for event in desk.ws.board.events.since() if event.kind == WARNING]


@pytest.fixture
def lines(box):
    """Reads the lines that commands have written to a file of the home folder."""

    def read(name):
        file = box.home / name
        return file.read_text().splitlines() if file.exists() else []

    return read
