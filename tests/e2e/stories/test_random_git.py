"""Whatever agents and the user do with git, the task's work lands, and nothing else.

`SEEDS=100-200 pytest tests/e2e/stories/test_random_git.py -m slow` plays other games.
"""

import os

import pytest

from mux.cluster.this_machine import ThisMachine
from mux.workspace import Workspace
from tests.e2e.stories.random_git import CONFIG, Game, PullRequestGame, SharedBoardGame
from tests.support.desk import Desk
from tests.support.github import MockGitHub

FIRST, LAST = map(int, os.environ.get("SEEDS", "21-25").split("-"))


def games(quick):
    """Seeds, each with its number of rounds."""
    slow = [pytest.param(seed, 3, marks=pytest.mark.slow) for seed in range(FIRST, LAST + 1)]
    return pytest.mark.parametrize(("seed", "rounds"), [(seed, 1) for seed in quick] + slow)


@pytest.fixture(autouse=True)
def no_supervisor(monkeypatch):
    monkeypatch.setattr(Workspace, "wake_supervisor", lambda _: None)


@games(quick=[1, 2, 4])
@pytest.mark.timeout(600)
def test_only_the_tasks_own_work_lands_whatever_was_done_with_git(desk, seed, rounds):
    outcomes = Game(desk, seed).play(rounds)
    assert outcomes["merge", 0]


@games(quick=[1])
@pytest.mark.timeout(600)
def test_no_secret_reaches_a_pull_request_whatever_was_done_with_git(desk, seed, rounds):
    if desk.box.run("sh", "-c", "command -v gh", code=None).returncode:
        pytest.skip("gh is not installed")
    hub = MockGitHub(desk.box)
    try:
        assert PullRequestGame(desk, seed, hub).play(rounds)["pr", 0]
    finally:
        hub.close()


@games(quick=[1])
@pytest.mark.timeout(600)
def test_no_secret_reaches_a_shared_remote_whatever_was_done_with_git(database, box, seed, rounds):
    box.git("clone", "--quiet", "--bare", box.repo, origin := box.root / "origin.git")
    box.git("remote", "add", "--fetch", "origin", origin)
    box.config(f'{CONFIG}[machine]\nremote = "origin"\nlease = 3600\n')
    box.setenv(MUX_BOARD=database)
    desk = Desk(box)
    try:
        desk.ws.cluster = ThisMachine(desk.ws)
        desk.ws.cluster.renew_lease(desk.ws.config())
        outcomes = SharedBoardGame(desk, seed).play(rounds)
    finally:
        desk.ws.board.close()
    assert outcomes["merge", 0]
    assert outcomes["push", 0]
