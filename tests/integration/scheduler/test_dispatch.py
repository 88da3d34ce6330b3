"""`mux run`: slots, order, progress and how it ends."""

import json
import os
import signal
import time

from mux.model import USER, Card, Run, RunOrder, State, Status, Task
from mux.scheduler import dispatch
from tests.support.box import is_alive
from tests.support.rows import flags
from tests.support.steps import dialog, write
from tests.support.waiting import until

# Notes when it begins and ends, and works until the test lets it finish.
WORKS = """
echo "+$MUX_TASK" >>"$HOME/timeline"
until [ -e "$HOME/go" ] || [ -e "$HOME/go-$MUX_TASK" ]; do printf .; sleep 0.1; done
echo done >"work-$MUX_TASK"
echo "-$MUX_TASK" >>"$HOME/timeline"
"""


def timeline(box):
    path = box.home / "timeline"
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def most_at_once(box):
    steps = [1 if task > 0 else -1 for task in timeline(box)]
    return max(sum(steps[: end + 1]) for end in range(len(steps)))


def card(number, status, *, queued=0, attention=None, cause=None, since=0):
    now = time.time()
    task = Task(id=number, state=State.DOING, created_at=0, state_at=0, flags=flags(attention))
    where = {"task_id": number, "agent": "a", "host": "h", "token": "t", "started_at": 0}
    run = Run(id=number, status=Status(status), status_at=now - since, cause=cause, **where)
    return Card(task, run, {}, queued)


def test_no_more_than_n_work_at_once_and_a_free_slot_is_filled(box, core):
    core.script(WORKS)
    for _ in range(5):
        core.add()
    run = box.popen("run", "-j", 2)
    core.wait(1, status="working")
    core.wait(2, status="working")
    assert sorted(timeline(box)) == [1, 2]
    (box.home / "go-2").touch()
    core.wait(3, status="working")
    assert timeline(box)[2:] == [-2, 3]
    (box.home / "go").touch()
    out, progress = run.communicate()
    assert (run.returncode, out) == (0, "5 in review\n")
    assert most_at_once(box) == 2
    assert progress.count("started") == progress.count("review") == 5


def test_higher_priority_goes_first_and_the_backlog_stays(box, core):
    core.configure(max_parallel=1)
    core.script(WORKS)
    (box.home / "go").touch()
    core.add(priority=-1), core.add(), core.add(priority=5), core.add()
    box.add("Parked", "--backlog", "--priority", 9)
    shown = box.json("run")
    assert timeline(box) == [3, -3, 2, -2, 4, -4, 1, -1]
    assert [(task["id"], task["state"]) for task in shown] == [(n, "review") for n in range(1, 5)]


def test_a_later_task_waits_for_the_merge_and_starts_from_it(box, core):
    core.script(WORKS)
    (box.home / "go").touch()
    later = core.add(after=[core.add()])
    done = box.mux("run", code=7)
    assert done.stdout == "1 in todo, 1 in review\n"
    assert "task 2: comes after task 1, not done yet" in done.stderr
    box.mux("merge", 1)
    box.mux("run")
    assert (box.worktree(later) / "work-1").exists()


def test_detach_returns_at_once_and_later_starts_get_its_environment(box, core):
    core.script(WORKS)
    core.add(), core.add()
    core.ws.wake_supervisor()
    box.mux("run", "-j", 1, "--detach", env={"FLAVOUR": "mint"})
    core.add()
    (box.home / "go").touch()
    until(lambda: not core.ws.board.orders.get(RunOrder))
    assert [card.task.state for card in core.ws.board.cards()] == ["review"] * 3
    assert core.env(3)["FLAVOUR"] == "mint"
    assert not (core.ws.state / "run-env.json").exists()


def test_no_more_start_while_as_many_wait_as_there_are_slots(box):
    agent = box.agent("claude")
    box.add(agent.on("Ask first", dialog(), write("a")))
    box.add("Second")
    done = box.mux("run", "-j", 1, code=7)
    assert "task 1: needs approval" in done.stderr
    assert "task 2: not started" in done.stderr
    assert agent.dialog_keys() == []


def test_a_card_whose_start_fails_is_passed_over_and_tried_again_next_time(box, core):
    core.script("touch work")
    core.configure(setup='test $MUX_TASK != 1 || { seq 500; echo "disk" "full"; exit 1; }')
    core.add(), core.add()
    done = box.mux("run", "-j", 1, code=7)
    assert done.stdout == "1 in todo, 1 in review\n"
    assert "`setup` command failed" in core.card(1).attention
    assert core.card(1).attention.endswith("disk full")
    core.configure()
    assert box.mux("run").stdout == "1 in review\n"


def test_an_agent_that_changes_nothing_is_left_for_the_user(box, core):
    core.add()
    (shown,) = json.loads(box.mux("run", "--json", code=7).stdout)
    assert (shown["state"], shown["attention"]) == ("doing", "finished with no changes")


def test_ctrl_c_starts_no_more_and_leaves_the_agents_at_work(box, core):
    core.script(WORKS)
    core.add(), core.add()
    terminal = box.terminal("mux", "run", "-j", 1)
    terminal.wait_for("started")
    terminal.press("C-c")
    assert terminal.wait_exit() == 130
    assert core.ws.board.orders.get(RunOrder) is None
    (box.home / "go").touch()
    core.wait(1, state="review")
    assert core.card(2).task.state is State.TODO


def test_two_runs_share_the_slots_and_start_each_card_once(box, core):
    core.script(WORKS)
    for _ in range(4):
        core.add()
    runs = [box.popen("run", "-j", 2) for _ in range(2)]
    until(lambda: sum(event.kind == "run" for event in core.ws.board.events.since()) == 2)
    core.wait(2, status="working")
    (box.home / "go").touch()
    assert [run.communicate()[0] for run in runs] == ["4 in review\n"] * 2
    assert sorted(timeline(box)) == [-4, -3, -2, -1, 1, 2, 3, 4]
    assert most_at_once(box) == 2


def test_run_outlives_a_supervisor_that_is_killed_in_the_middle_of_a_start(box, core):
    core.configure(setup='[ $MUX_TASK = 2 ] || { echo $$ >"$HOME/setup"; exec sleep 600; }')
    core.script("touch work")
    core.add(), core.add()
    run = box.popen("run", "-j", 1)
    setup = core.noted_pid("setup")
    os.kill(box.supervisor_pid(), signal.SIGKILL)
    out, errors = run.communicate()
    assert (run.returncode, out) == (7, "1 in todo, 1 in review\n")
    assert "task 1: the start was interrupted" in errors
    assert not is_alive(setup)


def test_an_unapproved_configuration_ends_the_order_at_the_first_card(box, core):
    core.add(), core.add()
    core.ws.wake_supervisor = lambda: None
    dispatch.give_order(core.ws, core.ws.config(), USER, 1, os.environ)
    box.write(".mux.toml", 'setup = "touch ran"')
    dispatch.start_ordered(core.ws, 1)
    assert ".mux.toml" in core.card(1).attention
    assert dispatch.next_to_start(core.ws, core.ws.sources.load(), ()) == []
    assert core.traces() == []


def test_an_empty_board_and_a_missing_agent_end_it_at_once(box):
    assert box.mux("run").stdout == "there was nothing to do\n"
    box.add("Work")
    assert "no coding agent is installed" in box.mux("run", code=2).stderr
    assert "-j" in box.mux("run", "-j", 0, code=2).stderr
