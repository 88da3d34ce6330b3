"""A short run of `make soak`, and proof that each of its counts can fail."""

import fcntl
import subprocess

import pytest

from tests.e2e.kills.soak import GIT_KINDS, SECRETS, Soak


@pytest.mark.timeout(900)
def test_a_short_soak_loses_nothing_leaks_nothing_and_rolls_nothing_back(box):
    soak = Soak(box, agents=4, tasks=18, seed=1, kill_every=2)
    soak.run()
    soak.shut_down()
    assert {"supervisor", "TUI", "tmux"} <= soak.kills.keys()
    soak.explain(faults := soak.faults())
    assert not any(faults.values()), faults
    assert len(set(soak.noted("git-use")) & {*GIT_KINDS}) > len(GIT_KINDS) / 2  # Some are killed.
    assert soak.blockers["secret"]


@pytest.fixture
def soak(box):
    """One that has not run, and so has no fault."""
    made = Soak(box, agents=0, tasks=1, seed=1, kill_every=2)
    yield made
    made.ws.board.close()


def found(soak):
    return {kind for kind, faults in soak.faults().items() if faults}


def test_the_soak_counts_each_fault_of_the_target(soak):
    box = soak.box
    box.commit({"work/1": "1 a\n"}, "Task 1")
    box.write(soak.folder / "ledger", "1 a\n")
    assert found(soak) == set()
    for kind, files, subject in (
        ("double merges", {"work/1": "1 a\n1 b\n"}, "Task 1"),
        ("rollbacks", {"work/user": ""}, "Task 2"),
        ("rollbacks", {"dropped": "x\n"}, "Task 2"),
        *(("leaked secrets", {"notes": secret}, "Task 2") for secret in SECRETS.values()),
        ("broken targets", {"broken/2": "x\n"}, "Task 2"),
    ):
        box.commit(files, subject)
        assert found(soak) == {kind}
        box.git("reset", "--hard", "HEAD^")
    assert found(soak) == {"broken targets"}  # The reflog still has it.


def test_the_soak_counts_each_fault_beside_the_target(soak):
    box, expected = soak.box, set()

    def is_counted(kind):
        expected.add(kind)
        return found(soak) == expected

    assert found(soak) == set()
    box.write(soak.folder / "ledger", "1 a\n")
    assert is_counted("lost work")

    box.write("work/user", SECRETS["copied"])
    box.git("update-ref", "refs/mux/saved", box.git("stash", "create"))
    assert is_counted("leaked secrets")

    run = box.write(box.root / "state/tasks/1/run/spool/index").parents[1]
    box.write(box.root / "state/bell")
    with (soak.folder / "lock-1").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        box.run("worker", "", env={"MUX_RUN": run, "MUX_TASK": 1, "MUX_BRANCH": "mux/1"})
    assert is_counted("double claims")

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=box.env):
        assert found(soak) == {*expected, "leftover processes"}

    log = box.write(box.state / "supervisor.log", "Traceback (most recent call last):\n")
    assert is_counted("tracebacks")
    log.unlink()


@pytest.mark.parametrize(
    ("descriptors", "megabytes", "growing"), [(30, 109, []), (31, 100, ["TUI"]), (20, 111, ["TUI"])]
)
def test_the_soak_notices_growth(soak, descriptors, megabytes, growing):
    soak.samples = [("supervisor", 1, 20, 100e6), ("TUI", 2, 20, 100e6)] * 4
    soak.samples += [("supervisor", 1, 20, 100e6), ("TUI", 2, descriptors, megabytes * 1e6)] * 4
    assert soak.growing() == growing
