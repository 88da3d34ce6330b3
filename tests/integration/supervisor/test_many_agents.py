"""With many agents at work, the supervisor reads each less often, and misses nothing."""

import threading

from mux.supervisor.jobs import Jobs
from tests.support import live
from tests.support.steps import dialog, run, say, usage, write
from tests.support.waiting import DEADLINE, until


def test_usage_dialogs_and_turn_ends_arrive_although_tool_calls_wake_nobody(box):
    agent, gates = box.agent("claude"), [box.gate() for _ in range(3)]
    box.config("min_free_memory = 0")
    steps = run("true"), gates[0], usage(54_321), write("a"), gates[1], dialog(), say("Done.")
    task = box.add(agent.on("Ask", *steps))
    others = [box.add(agent.on(f"Stay {n}", gates[2], write("b"), say("Done."))) for n in range(8)]
    box.mux("start", task, *others)

    def quiet():
        return [file.read_text().split() for file in box.state.glob("tasks/*/run-*/quiet")]

    until(lambda: len([*box.state.glob("tasks/*/run-*/quiet")]) == 9)
    assert all("PreToolUse" in events and "Stop" not in events for events in quiet())
    gates[0].open()
    until(lambda: live.board(box).card(int(task)).run.used == 54_321)
    gates[1].open()
    live.reach(box, task, status="waiting")
    until(lambda: not any(box.state.glob("tasks/*/run-*/quiet")))
    gates[2].open()
    for other in others:
        live.reach(box, other, state="review")


def test_jobs_in_turn_skip_one_that_runs_already_and_outlast_one_that_fails(desk):
    jobs, done, may_end = Jobs(desk.ws), [], threading.Event()
    jobs.start("busy", lambda: may_end.wait(DEADLINE))
    turns = [
        ("failing", lambda: 1 / 0),
        ("busy", lambda: done.append("busy")),
        ("last", lambda: done.append(jobs.running())),
    ]
    jobs.start_in_turn(turns)
    assert until(lambda: done) == [{"busy", "last"}]
    may_end.set()
    until(lambda: not jobs.running())
