"""Machines that a test works in its own process. No supervisor runs, so it takes each step."""

import os
from pathlib import Path

from mux.cluster import takeover
from mux.cluster.this_machine import ThisMachine
from mux.merge import queue, submit
from mux.model import USER, Spec, State
from mux.model.merge_options import Options
from mux.runs import start, stop
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots, snapshot
from tests.support.rows import put


class Crew:
    def __init__(self, fleet):
        self.fleet, self._all = fleet, []

    def join(self, *names, config="", remote=None):
        return [self._one(name, config, remote) for name in names]

    def _one(self, name, config, remote):
        machine = self.fleet.machine(name, config, remote=remote)
        self.fleet.box.setenv(MUX_BOARD=self.fleet.url)
        self._all.append(ws := Workspace.open(machine.repo))
        self.fleet.box.setenv(MUX_BOARD=None)
        ws.cluster = ThisMachine(ws)
        ws.cluster.renew_lease(ws.config())
        return ws

    def lose(self, ws):
        self.fleet.sql(f"UPDATE machines SET lease = 0 WHERE name = '{ws.board.machine}'")

    def hand(self, task, old, new, *, resume=False):
        self.lose(old)
        takeover.adopt(new, new.config(), task, resume=resume)

    def close(self):
        for ws in self._all:
            ws.board.close()


def finished(ws, title, *, pushed=True, **spec):
    """A task in `review` with no agent, whose work is a file named like it."""
    spec = Spec(title=title, agent="shell", **spec)
    task = start.new(ws, ws.config(), USER, spec, os.environ).id
    stop.stop(ws, USER, task)
    write(ws, task, title)
    put(ws.board, task, State.REVIEW)
    if pushed:
        shared_snapshots.push(ws)
    return task


def write(ws, task, name):
    Path(ws.board.tasks.get(task).worktree, name).write_text("work\n")
    snapshot.measure(ws, task)


def files(ws, task):
    taken = snapshot.measure(ws, task)
    assert Path(ws.board.tasks.get(task).worktree, ".git").is_file()
    return sorted(ws.git.changed(taken.fork, taken.commit))


def enqueue(ws, task):
    return submit.request(ws, ws.config(), USER, task, os.environ, Options())


def merge(ws, task):
    return queue.wait_for(ws, [enqueue(ws, task)])[0]
