"""The `hub` fixture, and a `desk` for pull requests, which a test module imports by itself."""

import pytest

from mux.commands import pulls
from mux.workspace import Workspace
from tests.support.commands import context
from tests.support.desk import Desk
from tests.support.github import MockGitHub


class RemoteDesk(Desk):
    def publish(self, task, **options):
        return self.merge(task, publish=True, **options)

    def look(self, task):
        pulls.status.run(context(self.ws), task)
        return self.card(task)

    def card(self, task):
        return self.ws.board.card(task)


@pytest.fixture
def desk(box, monkeypatch):
    """No supervisor is started, so the test decides when GitHub is asked."""
    monkeypatch.setattr(Workspace, "wake_supervisor", lambda _: None)
    made = RemoteDesk(box)
    yield made
    made.ws.board.close()


@pytest.fixture
def hub(box):
    if box.run("sh", "-c", "command -v gh", code=None).returncode:
        pytest.skip("gh is not installed")
    made = MockGitHub(box)
    yield made
    made.close()


@pytest.fixture
def task(desk, hub):
    """A task whose pull request is open."""
    task = desk.task({"a": "1\n"}, base="origin/main")
    desk.publish(task)
    return task
