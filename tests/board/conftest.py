import time
from pathlib import Path

import pytest

from mux.model import USER, Spec
from mux.tasks import cards
from mux.workspace import Workspace


@pytest.fixture
def ws(box):
    workspace = Workspace.open(Path(box.repo))
    yield workspace
    if "board" in vars(workspace):
        workspace.board.close()


@pytest.fixture
def add(ws):
    """Add a card as the user, and return its id."""

    def add_card(prompt="A task", *, after=(), backlog=False, **spec):
        draft = cards.Draft(Spec(prompt=prompt, **spec), after, backlog=backlog)
        return cards.add(ws, ws.config(), USER, [draft])[0].id

    return add_card


@pytest.fixture
def pass_time(monkeypatch):
    """Move this process's clock on by some seconds."""

    def move(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return move
