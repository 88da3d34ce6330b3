"""A machine that dies, one that comes back, and a database that is away."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from mux.cluster import rescue, takeover
from mux.cluster.this_machine import ThisMachine
from mux.errors import Busy
from mux.merge import queue, submit
from mux.model import USER, Spec, State
from mux.model.merge_options import Options
from mux.runs import start, stop
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots, snapshot
from tests.e2e.cluster.conftest import HOLD, Fleet, name_of
from tests.support import faults
from tests.support.box import is_alive
from tests.support.postgres import Postgres
from tests.support.steps import run, write
from tests.support.waiting import until

SHORT = "lease = 6"


def mux_processes(machine):
    return [p for p in machine.processes() if "mux.supervisor" in p.info["cmdline"]]


def test_a_task_goes_on_elsewhere_and_the_old_holder_is_fenced(fleet):
    old, new = fleet.machine("old", own=SHORT), fleet.machine("new", own=SHORT)
    (old.home / "hold").touch()
    steps = run('echo "begun on ${HOME##*/}" >> story.txt'), run(HOLD)
    task = old.add(fleet.agent.on("Tell a story", *steps))
    old.mux("worker", "--merge", "--detach")
    fleet.await_push(task)
    new.mux("worker", "--detach")
    worktree, agent = old.worktree(task), fleet.agent.launches()[0]
    (frozen,) = mux_processes(old)
    frozen.suspend()
    (worktree / "unpushed.txt").write_text("only here\n")

    new.wait(task, machine=name_of(new), state="review", timeout=60)
    assert (new.worktree(task) / "story.txt").read_text() == "begun on old\nbegun on new\n"
    assert "+begun on old" in fleet.agent.messages()[-1]
    as_its_agent = {name: agent["env"][name] for name in ("MUX_TASK", "MUX_RUN")}
    refused = old.mux("done", task, env=as_its_agent, code=3)
    assert "has gone on without you" in refused.stderr

    assert is_alive(agent["pid"])
    frozen.resume()
    until(lambda: "has let go" in new.mux("log", task).stdout)
    assert not is_alive(agent["pid"])
    assert not worktree.exists()
    ref = fleet.git("for-each-ref", "--format=%(refname)", "refs/mux/rescue")
    assert ref in new.mux("log", task).stdout
    assert fleet.git("show", f"{ref}:unpushed.txt") == old.git("show", f"{ref}:unpushed.txt")
    old.mux("merge", task)
    assert fleet.log() == ["Tell a story"]
    assert fleet.git("ls-tree", "--name-only", "main").split() == ["README.md", "story.txt"]


def test_finished_work_of_a_dead_machine_is_taken_over_by_whoever_acts_on_it(fleet):
    dead, laptop = fleet.machine("dead"), fleet.machine("laptop")
    names = ("kept", "dropped", "undone", "steered")
    kept, dropped, undone, steered = (dead.new(fleet.agent.on(n, write(n))) for n in names)
    for task in (kept, dropped, undone, steered):
        dead.wait(task, state="review")
        fleet.await_push(task)
    dead.mux("merge", undone)
    dead.power_cut()
    fleet.lose(dead)

    assert laptop.json("workers")[0]["standing"] == "lost"
    assert laptop.json("diff", kept)["files"] == ["kept"]
    assert "does not answer" in laptop.mux("peek", kept).stdout
    assert laptop.show(kept)["machine"] == name_of(dead)  # A look moves nothing.
    laptop.mux("undo")
    assert (laptop.worktree(undone) / "undone").exists()
    laptop.mux("merge", kept)
    laptop.mux("discard", dropped)
    laptop.mux("undo")
    assert (laptop.worktree(dropped) / "dropped").exists()
    laptop.mux("send", steered, fleet.agent.on("More", write("more")))
    until(lambda: laptop.json("diff", steered)["files"] == ["more", "steered"])
    assert fleet.log() == ["undone", 'Revert "undone"', "kept"]

    dead.mux("ls")  # It has been switched on again.
    until(lambda: dead.mux("log").stdout.count("has let go") == 4)
    assert len(dead.git("worktree", "list").split("\n")) == 1


def test_work_that_was_to_wait_for_the_user_does_not_land_when_its_machine_is_lost(fleet):
    laptop, worker = fleet.machine("laptop"), fleet.machine("worker", own=SHORT)
    (laptop.home / "hold").touch()
    finished = laptop.new(fleet.agent.on("Finished", write("a.txt")))
    working = laptop.new(fleet.agent.on("Working", write("b.txt"), run(HOLD)))
    laptop.wait(finished, state="review")
    for task in (finished, working):
        fleet.await_push(task)
    laptop.power_cut()
    fleet.lose(laptop)
    worker.mux("worker", "--merge", "--detach")
    until(lambda: "would have waited for you" in str(worker.show(working)["attention"]), timeout=60)
    assert (fleet.log(), worker.show(finished)["machine"]) == ([], name_of(laptop))
    assert "it moves here" in worker.mux("merge", finished, working).stderr
    assert sorted(fleet.log()) == ["Finished", "Working"]


def test_a_suspended_holder_of_a_duty_gives_it_up(fleet):
    script = """
import sys
from pathlib import Path
from mux.workspace import Workspace
with Workspace.open(Path.cwd()).board.duty("landing", 0):
    print(flush=True)
    sys.stdin.read()
"""
    one, two = fleet.machine("one"), fleet.machine("two")
    fleet.box.setenv(MUX_BOARD=fleet.url)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", script], cwd=one.repo, **pipes) as holder,
        closing(Workspace.open(two.repo).board) as board,
    ):
        holder.stdout.readline()
        with pytest.raises(Busy), board.duty("landing", 12):  # Longer than the server's patience.
            pass
        holder.send_signal(signal.SIGSTOP)
        try:
            with board.duty("landing", 60):
                assert holder.poll() is None
        finally:
            holder.kill()


def test_a_family_moves_together(fleet):
    dead, laptop = fleet.machine("dead"), fleet.machine("laptop")
    parent = dead.new(fleet.agent.on("Parent", write("parent")))
    dead.wait(parent, state="review")
    (dead.home / "hold").touch()
    child = dead.new(fleet.agent.on("Child", write("child"), run(HOLD)), "--parent", parent)
    for task in (parent, child):
        fleet.await_push(task)
    dead.power_cut()
    fleet.lose(dead)
    assert "does not answer" in laptop.wait(child, status="unknown")["attention"]
    laptop.mux("resume", child)
    laptop.wait(child, state="done")
    assert laptop.json("diff", parent)["files"] == ["child", "parent"]


def test_while_the_database_is_away_agents_work_and_nothing_is_claimed_or_merged(box):
    with closing(Postgres()) as server:
        fleet = Fleet(box, server, server.database())
        worker, laptop = (fleet.machine(name, own=SHORT) for name in ("worker", "laptop"))
        gate = box.gate()
        first = laptop.add(fleet.agent.on("First", gate, write("first.txt")))
        second = laptop.add(fleet.agent.on("Second", write("second.txt")))
        process = worker.popen("worker", "-j", 1, "--merge")
        gate.wait()
        laptop.wait(first, status="working")
        server.stop("immediate")
        gate.open()
        until(lambda: fleet.agent.events("turn_end"))
        until(lambda: "cannot reach the board" in worker.supervisor_log())
        assert "cannot reach the board" in laptop.mux("merge", first, code=1).stderr
        assert (fleet.log(), len(fleet.agent.launches())) == ([], 1)
        server.start()
        laptop.wait(second, state="done", timeout=60)
        laptop.wait(first, state="done")
        assert (sorted(fleet.log()), len(fleet.agent.launches())) == (["First", "Second"], 2)
        assert process.poll() is None

        third = laptop.add(fleet.agent.on("Third", box.gate()))
        laptop.wait(third, status="working")
        server.stop()
        worker.mux("down", code=1)
        assert not is_alive(fleet.agent.launches()[-1]["pid"])


@pytest.mark.slow
@pytest.mark.parametrize("stride", faults.strides(4))
@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_a_machine_that_is_lost_at_any_step_of_a_merge_lands_it_exactly_once(
    fleet, monkeypatch, fate, stride
):
    """A frozen one goes on afterwards, as if nothing had happened."""
    machines = [fleet.machine(name, 'check = "true"') for name in ("old", "new")]
    fleet.box.setenv(MUX_BOARD=fleet.url)
    monkeypatch.setattr(Workspace, "wake_supervisor", lambda _: None)
    old, new = (Workspace.open(machine.repo) for machine in machines)
    fleet.box.setenv(MUX_BOARD=None)
    new.address = old.address
    old.cluster, new.cluster = ThisMachine(old), ThisMachine(new)

    def merge(ws):
        if row := submit.request(ws, ws.config(), USER, task, os.environ, Options()):
            queue.drain(ws, until=[row.id])

    def take_over():
        fleet.postgres.disconnect(fleet.url)
        fleet.lose(machines[0])
        takeover.adopt(new, new.config(), task, resume=False)
        decided.append(fleet.log())
        if step % 2 or stride > 1:  # Else the old holder finds the target where it left it.
            return
        merge(new)
        decided.append(fleet.log())

    for step in count(0, stride):
        task, decided = finished_task(old, f"Step {step}"), []
        new.board.close()
        if fate == "frozen":
            struck = faults.frozen_at(step, old.board, lambda: merge(old), take_over)
        elif struck := faults.killed_at(step, old.board, lambda: merge(old)):
            take_over()
        if not struck:
            break
        assert fleet.log() == decided[-1], "the old holder has moved the target"
        is_done = new.board.tasks.get(task).state is State.DONE
        assert is_done == (f"Step {step}" in fleet.log())
        merge(new)
        assert new.board.tasks.get(task).state is State.DONE
        assert fleet.log().count(f"Step {step}") == 1
        assert fleet.git("show", "main:work") == f"Step {step}"
        rescue.run_pending(old)
        assert (old.board.operations.open(), new.board.operations.open()) == ([], [])
        assert not list(old.area.glob("[0-9]*"))
    assert step > 20
    for ws in (old, new):
        ws.board.close()


def finished_task(ws, title):
    """With a worktree and no agent, as a start leaves it."""
    config = ws.config()
    task = start.new(ws, config, USER, Spec(title=title, agent="shell"), os.environ)
    stop.stop(ws, USER, task.id)
    Path(task.worktree, "work").write_text(f"{title}\n")
    snapshot.measure(ws, task.id)
    shared_snapshots.push(ws)
    return task.id
