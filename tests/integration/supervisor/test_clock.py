"""A machine that has slept, and a clock that was set."""

import time

from mux.merge import undo_ops
from tests.support import live
from tests.support.steps import write

DAY = 86400


def test_waking_from_a_night_of_sleep_brings_no_stall_no_stop_and_no_lapsed_lease(box, clock):
    clock.share()
    clock.jump(-8 * 3600)
    agent, gate = box.agent("claude"), box.gate()
    resting, working = box.new(agent.on("Rest", write("a"))), box.new(agent.on("Work", gate))
    box.mux("claim", leased := box.add("Outside"), "--as", "worker")
    gate.wait()
    live.reach(box, resting, state="review", status="idle")
    live.reach(box, working, status="working")
    board = live.board(box)
    cursor = board.events.cursor()

    clock.jump(8 * 3600)
    live.holds(lambda: not board.events.since(cursor, without=("usage", "changes")), 4)
    assert box.show(leased)["claimed_by"] == "worker"
    assert time.time() - board.card(working).run.status_at < 3600
    gate.open()
    live.reach(box, working, status="idle")


def test_a_clock_that_is_set_back_holds_up_no_round_with_an_agent(box, desk, clock):
    clock.share()
    agent, gate = box.agent("custom"), box.gate()
    desk.configure(check="! grep -r broken --include=*.txt .")
    box.config(f"{(box.state / 'config.toml').read_text()}watchdog.restart_after = 1\n")
    agent.on("cannot land yet", gate, write("a.txt", "fine\n"))
    task = box.add(agent.on("Write", write("a.txt", "broken\n")))
    runner = box.popen("run", "--merge")
    gate.wait(60)

    clock.jump(-3600)
    live.kill(live.agent_pid(box, task))
    agent.on("Your process ended", write("a.txt", "fine\n"))
    gate.open()
    assert runner.wait(90) == 0, runner.communicate()
    assert desk.files() == {"a.txt": "fine\n"}


def test_a_wrong_date_does_not_empty_the_trash(desk, clock):
    task = desk.task({"work": "1"})
    desk.discard(task)
    undo_ops.expire(desk.ws)
    for jump in (400 * DAY, -400 * DAY):
        clock.jump(jump)
        undo_ops.expire(desk.ws)
        assert desk.ws.board.operations.undoable()

    clock.jump(40 * DAY)  # This time it is true.
    undo_ops.expire(desk.ws)
    clock.advance(DAY + 1)
    undo_ops.expire(desk.ws)
    assert not desk.ws.board.operations.undoable()
