"""Fixtures for tests that work on the board, in their own process and without agents."""

import time
from pathlib import Path

import pytest

from mux.cluster.this_machine import ThisMachine
from mux.model import USER, Spec, State, Status
from mux.tasks import cards
from mux.views.boards import Boards
from mux.views.overview import read_board
from mux.workspace import Workspace


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.e2e)])
def board_url(request):
    return request.getfixturevalue("database") if request.param == "postgres" else None


@pytest.fixture
def each_database(board_url, box):
    """Runs the test twice: on the board's file, and on a PostgreSQL server."""
    box.setenv(MUX_BOARD=board_url)


@pytest.fixture
def ws(box):
    workspace = Workspace.open(Path(box.repo))
    if workspace.address:
        workspace.cluster = ThisMachine(workspace)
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
def unwatched(ws, mocker):
    """For runs that are rows alone: a supervisor would find that they are gone."""
    mocker.patch.object(Workspace, "wake_supervisor")
    return ws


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


def joined(ws):
    """The board as a front end has it after one reading."""
    boards = Boards(ws, with_others=False, show_all=False)
    boards.put(ws, read_board(ws))
    return boards.joined()
