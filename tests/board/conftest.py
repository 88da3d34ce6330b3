import os
import time
from pathlib import Path

import pytest

from mux.model import USER, Spec, State, Status
from mux.tasks import cards
from mux.workspace import Workspace


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """Each test runs on the board's file, where this is None, and on a server."""
    return request.getfixturevalue("database") if request.param == "postgres" else None


@pytest.fixture
def box(url, box):
    box.setenv(MUX_BOARD=url)
    return box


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
def pass_time(request, monkeypatch):
    """Move the clocks on by some seconds. With `awake=False`, this machine's date alone jumps."""

    def move(seconds, *, awake=True):
        if awake and (url := os.environ.get("MUX_BOARD")):
            request.getfixturevalue("postgres").pass_time(url, seconds)
        for name in ("time", "monotonic")[: 1 + awake]:
            clock = getattr(time, name)
            monkeypatch.setattr(time, name, lambda clock=clock: clock() + seconds)

    return move


@pytest.fixture
def running(ws):
    """Put a run on the board with no process behind it, on a new card or on `task`."""

    def add_run(agent="a", status=Status.WORKING, task=None):
        board, now = ws.board, time.time()
        task = task or board.tasks.add(Spec(title="A task"), State.DOING, USER).id
        times = {"started_at": now, "status_at": now}
        run = board.runs.insert(
            task_id=task, agent=agent, host="", token="", status=status, **times
        )
        board.tasks.update(task, run_id=run.id, agent=agent)
        return run

    yield add_run
    for run in ws.board.runs.live():
        if not run.token:
            ws.board.runs.delete(run.id)
