"""Clones with homes of their own, that share a board and a bare remote."""

import pytest

from mux.workspace import Workspace
from tests.e2e.cluster.crew import Crew
from tests.support.waiting import until

HOLD = 'while [ -e "$HOME/hold" ]; do sleep 0.1; done'
"""An agent's command that lasts for as long as its machine has that file."""


class Fleet:
    def __init__(self, box, postgres, url):
        self.box, self.postgres, self.url = box, postgres, url
        self.agent = box.agent("custom", config='resume = ["custom"]\nyolo_args = []')
        self.remote = box.root / "remote.git"
        box.git("clone", "--quiet", "--bare", box.repo, self.remote)
        self.git("config", "core.logAllRefUpdates", "always")

    def machine(self, name, config="", own="", *, prefix=None, remote=None):
        """`own` is more for its [machine] table."""
        machine = self.box.machine(name)
        machine.prefix = prefix or machine.prefix
        machine.git("clone", "--quiet", remote or self.remote, "repo")
        machine.repo = machine.home / "repo"
        machine.env["MUX_BOARD"] = self.url
        machine.config(f'min_free_memory = 0\n{config}\n[machine]\nremote = "origin"\n{own}')
        return machine

    def git(self, *args):
        return self.box.git(*args, cwd=self.remote)

    def log(self):
        """The subjects on the remote's target, oldest first, without the first commit."""
        return self.git("log", "--reverse", "--format=%s", "main").split("\n")[1:]

    def sql(self, statement):
        return self.postgres.sql(self.url, statement)

    def await_push(self, task):
        """Wait until the remote has some work of that task, and its latest snapshot."""
        sql = (
            f"SELECT 1 FROM tasks WHERE id = {task} AND files > 0 AND pushed LIKE '% ' || snapshot"
        )
        until(lambda: self.sql(sql), f"task {task} to be pushed", timeout=60)

    def lose(self, machine):
        """End its lease now. Its supervisor must be gone or frozen."""
        self.sql(f"UPDATE machines SET lease = 0 WHERE name = '{name_of(machine)}'")


def name_of(machine):
    return (machine.state / "machine").read_text()


@pytest.fixture
def fleet(postgres, database, box):
    return Fleet(box, postgres, database)


@pytest.fixture
def crew(fleet, monkeypatch):
    monkeypatch.setattr(Workspace, "wake_supervisor", lambda _: None)
    made = Crew(fleet)
    yield made
    made.close()
