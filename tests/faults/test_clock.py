"""A machine that has slept, and a clock that was set."""

import time

import pytest

from mux.landing import undoing
from tests.board.conftest import pass_time
from tests.support import live
from tests.support.steps import write

__all__ = ["pass_time"]

DAY = 86400
# mux's wall clock, with the times of signals, is behind the real one by what the file says.
CLOCK = """
import pathlib, sys, time
real = time.time
behind = lambda: float(pathlib.Path({file!r}).read_text())
time.time = lambda: real() - behind()
if "mux.supervisor" in sys.orig_argv:
    from mux.agents import spool
    entry = spool.Entry
    spool.Entry = lambda event, at, payload: entry(event, at - behind(), payload)
"""


@pytest.fixture
def set_behind(box):
    file = box.write(box.root / "behind", "0")
    box.write(box.root / "site/sitecustomize.py", CLOCK.format(file=str(file)))
    box.setenv(PYTHONPATH=box.root / "site")
    return lambda seconds: box.write(box.root / "next", str(seconds)).replace(file)


def test_waking_from_a_night_of_sleep_brings_no_stall_no_stop_and_no_lapsed_lease(box, set_behind):
    set_behind(8 * 3600)
    agent, gate = box.agent("claude"), box.gate()
    resting, working = box.new(agent.on("Rest", write("a"))), box.new(agent.on("Work", gate))
    box.mux("claim", leased := box.add("Outside"), "--as", "worker")
    gate.wait()
    live.reach(box, resting, state="review", status="idle")
    live.reach(box, working, status="working")
    board = live.board(box)
    cursor = board.events.cursor()

    set_behind(0)
    live.holds(lambda: not board.events.since(cursor, without=("usage", "changes")), 4)
    assert box.show(leased)["claimed_by"] == "worker"
    assert time.time() - board.card(working).run.status_at < 3600
    gate.open()
    live.reach(box, working, status="idle")


def test_a_clock_that_is_set_back_holds_up_no_round_with_an_agent(box, desk, set_behind):
    agent, gate = box.agent("custom"), box.gate()
    desk.configure(check="! grep -r broken --include=*.txt .")
    box.config(f"{(box.state / 'config.toml').read_text()}watchdog.restart_after = 1\n")
    agent.on("cannot land yet", gate, write("a.txt", "fine\n"))
    task = box.add(agent.on("Write", write("a.txt", "broken\n")))
    runner = box.popen("run", "--merge")
    gate.wait(60)

    set_behind(3600)
    live.kill(live.agent_pid(box, task))
    agent.on("Your process ended", write("a.txt", "fine\n"))
    gate.open()
    assert runner.wait(90) == 0, runner.communicate()
    assert desk.files() == {"a.txt": "fine\n"}


def test_a_wrong_date_does_not_empty_the_trash(desk, pass_time):
    task = desk.task({"work": "1"})
    desk.discard(task)
    undoing.expire(desk.ws)
    for jump in (400 * DAY, -400 * DAY):
        pass_time(jump, awake=False)
        undoing.expire(desk.ws)
        assert desk.ws.board.operations.undoable()

    pass_time(40 * DAY, awake=False)  # This time it is true.
    undoing.expire(desk.ws)
    pass_time(DAY + 1)
    undoing.expire(desk.ws)
    assert not desk.ws.board.operations.undoable()
