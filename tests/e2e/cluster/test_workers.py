"""What a worker takes, and when it stops."""

import os
import signal

import pytest

from mux.model import Spec
from mux.model.machines import Capabilities
from tests.e2e.cluster.conftest import HOLD, name_of
from tests.support.steps import run, write
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("cap", "spec", "lacks"),
    [
        ("ask", Spec(), None),
        ("ask", Spec(labels=["GPU"]), None),
        ("ask", Spec(labels=["gpu", "mac"]), "the label mac"),
        ("yolo", Spec(agent="codex"), "the agent codex"),
        ("ask", Spec(yolo=True), 'permissions = "yolo"'),
        ("ask", Spec(agent="shell"), 'permissions = "yolo"'),
        ("ask", Spec(read_only=True, agent_args=["--anything"]), 'permissions = "yolo"'),
        ("yolo", Spec(agent="shell", yolo=True), None),
        ("read-only", Spec(), 'permissions = "ask"'),
        ("read-only", Spec(read_only=True), None),
    ],
)
def test_what_a_machine_lacks_for_a_card(cap, spec, lacks):
    assert Capabilities(["claude", "shell"], ["shell"], "claude", ["gpu"], cap).lacks(spec) == lacks


@pytest.mark.parametrize(
    ("cap", "works", "spec", "lacks"),
    [
        ("ask", True, Spec(sandbox=True), 'permissions = "sandbox"'),
        ("ask", True, Spec(sandbox=True, read_only=True), None),
        ("sandbox", True, Spec(sandbox=True, agent="shell"), None),
        ("sandbox", True, Spec(yolo=True), 'permissions = "yolo"'),
        ("yolo", False, Spec(sandbox=True), "a working sandbox"),
    ],
)
def test_the_sandbox_is_a_level_between_ask_and_yolo(cap, works, spec, lacks):
    assert (
        Capabilities(["claude", "shell"], ["shell"], "claude", [], cap, works).lacks(spec) == lacks
    )


def test_a_worker_takes_only_what_it_is_fit_for_and_has_room_for(fleet):
    small, laptop = fleet.machine("small"), fleet.machine("laptop")
    (small.home / "hold").touch()
    fleet.agent.on("Work", write("a.txt"), run(HOLD))
    unfit = [laptop.add("Work", *options) for options in (["--label", "gpu"], ["-a", "shell"])]
    first, second = laptop.add("Work"), laptop.add("Work")
    small.mux("worker", "-j", 1, "--detach")
    laptop.wait(first, status="working", machine=name_of(small))
    (listed,) = laptop.json("workers")
    assert (listed["standing"], listed["running"], listed["slots"]) == ("working", 1, 1)
    assert laptop.show(second)["state"] == "todo"
    (small.home / "hold").unlink()
    laptop.wait(second, state="review")
    notes = laptop.mux("workers").stderr
    assert f"task {unfit[0]}: it needs the label gpu" in notes
    assert f'task {unfit[1]}: it needs permissions = "yolo"' in notes

    big = fleet.machine("big", own='permissions = "yolo"')
    big.mux("worker", "--label", "gpu", "--detach")
    for task in unfit:
        laptop.wait(task, machine=name_of(big))


def test_the_cap_holds_when_a_card_is_widened_later(fleet):
    worker, laptop = fleet.machine("worker"), fleet.machine("laptop")
    worker.mux("worker", "--detach")
    task = laptop.add(fleet.agent.on("Work", write("a.txt")))
    laptop.wait(task, state="review")
    refused = laptop.mux("resume", task, "-a", "shell", code=1)
    assert "does not allow what this task may do" in refused.stderr
    worker.mux("resume", task, "-a", "shell")  # Whoever sits at it may.


def test_a_drained_worker_finishes_what_it_has_and_takes_no_more(fleet):
    worker, laptop = fleet.machine("worker"), fleet.machine("laptop")
    gate = fleet.box.gate()
    task = laptop.add(fleet.agent.on("First", write("a.txt"), gate))
    process = worker.popen("worker", "--merge")
    gate.wait()
    assert "draining" in laptop.mux("workers", "--drain", name_of(worker)).stdout
    later = laptop.add("Second")
    gate.open()
    assert "takes no more cards" in process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert [laptop.show(each)["state"] for each in (task, later)] == ["done", "todo"]
    assert "is no worker" in laptop.mux("workers", "--drain", "nobody", code=2).stderr

    process = worker.popen("worker")
    laptop.wait(later, machine=name_of(worker), status="idle")
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    until(lambda: laptop.json("workers")[0]["standing"] == "no worker")
    assert laptop.show(later)["status"] == "idle"


def test_a_card_starts_from_what_another_machine_has_landed(fleet):
    one, two = fleet.machine("one"), fleet.machine("two")
    first = one.add(fleet.agent.on("First", write("first.txt")), "--label", "one")
    copying = fleet.agent.on("Second", run("cp first.txt second.txt"))
    second = one.add(copying, "--label", "two", "--after", first)
    for machine in (one, two):
        machine.mux("worker", "--merge", "--label", machine.home.name, "--detach")
    one.wait(second, state="done", machine=name_of(two))
    assert fleet.git("show", "main:second.txt") == "written by the agent"


def test_a_worker_needs_a_shared_board_and_a_named_remote(fleet):
    assert "this board is a file" in fleet.box.mux("worker", code=2).stderr
    worker, other = fleet.machine("worker"), fleet.machine("other")
    worker.config("")
    assert "untracked files included" in worker.mux("worker", code=2).stderr
    worker.config('machine.remote = "nowhere"')
    assert "has no remote `nowhere`" in worker.mux("worker", code=2).stderr
    other.mux("worker", "--detach")
    worker.config("")  # Its merges would go to a branch that no other machine sees.
    assert "names no remote" in worker.mux("new", "Work", code=2).stderr


def test_a_worker_that_is_cut_off_from_the_remote_claims_nothing_and_says_so(fleet):
    worker = fleet.machine("worker", own="lease = 6")
    task = worker.add(fleet.agent.on("Work", write("a.txt")))
    away = fleet.remote.rename(fleet.remote.with_name("away"))
    worker.mux("worker", "--detach")
    until(lambda: "starts and lands nothing: could not fetch" in worker.mux("workers").stderr)
    assert worker.show(task)["state"] == "todo"
    away.rename(fleet.remote)
    worker.wait(task, state="review")
    until(lambda: not worker.json("workers")[0]["trouble"])


def test_a_merge_never_goes_to_the_local_branch_of_a_machine_with_no_remote(fleet):
    alone, other = fleet.machine("alone"), fleet.machine("other")
    alone.config("")
    task = alone.new(fleet.agent.on("Work", write("a.txt")))
    alone.wait(task, state="review")
    assert "has no `machine.remote`" in other.mux("merge", task, code=2).stderr
    assert "shares no work" in other.mux("diff", task, code=2).stderr
    other.mux("worker", "--detach")
    assert "names no remote" in alone.mux("merge", task, code=2).stderr
    assert alone.git("log", "--format=%s") == "Start the project"


def test_a_diff_names_the_missing_remote_even_if_the_owner_is_slow_to_answer(fleet):
    alone, other = fleet.machine("alone"), fleet.machine("other")
    alone.config("[machine]\nlease = 600")
    task = alone.new(fleet.agent.on("Work", write("a.txt")))
    alone.wait(task, state="review")
    os.kill(supervisor := alone.supervisor_pid(), signal.SIGSTOP)
    try:
        assert "shares no work" in other.mux("diff", task, code=2).stderr
    finally:
        os.kill(supervisor, signal.SIGCONT)
