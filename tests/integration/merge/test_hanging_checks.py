"""Checks that do not end, and the commands that wait behind them."""

import pytest

from mux.merge import queue, recovery
from mux.model import State
from mux.workspace import Workspace
from tests.support.box import is_alive
from tests.support.waiting import until


@pytest.fixture
def hang(box, mocker):
    """A command that hangs in a tree with the file `hangs`, and the pids of those that did."""
    mocker.patch.object(Workspace, "wake_supervisor")
    record = box.write(box.root / "pids")
    command = f"if [ -f hangs ]; then echo $$ >>{record}; exec sleep 600; fi"
    return command, lambda: [*map(int, record.read_text().split())]


@pytest.mark.parametrize("where", ["check", "setup", "hook"])
def test_a_hanging_command_ends_when_its_task_is_discarded_and_the_others_land(
    box, desk, hang, where
):
    command, pids = hang
    if where == "hook":
        desk.hook("pre-commit", command)
    else:
        desk.configure(**{"check": "true", where: command})
    good, bad = desk.task({"a": "1\n"}), desk.task({"hangs": ""})
    merge = box.popen("merge", good, bad)
    (pid,) = until(pids)
    desk.discard(bad)
    assert f"task {bad} is discarded by now" in merge.communicate(timeout=60)[1]
    assert (is_alive(pid), desk.files()) == (False, {"a": "1\n"})


def test_a_merge_and_an_undo_say_what_they_wait_for(box, desk, hang):
    command, pids = hang
    desk.configure(check=command)
    desk.merge(landed := desk.task({"a": "1\n"}))
    (operation,) = desk.ws.board.operations.undoable()
    bad, behind = desk.task({"hangs": ""}), desk.task({"b": "1\n"})
    box.popen("merge", bad)
    until(pids)
    waiters = [box.popen("merge", behind), box.popen("undo", operation.id)]
    for waiter in waiters:
        said = next(line for line in waiter.stderr if line.startswith("waiting for"))
        assert f"the check of task {bad}, which began" in said
        assert f"`mux discard {bad}` ends it" in said
    desk.discard(bad)
    assert [waiter.wait(timeout=60) for waiter in waiters] == [0, 0]
    assert (desk.files(), desk.get(landed).state) == ({"b": "1\n"}, State.REVIEW)


@pytest.mark.parametrize("bad", [pytest.param(0, marks=pytest.mark.slow), 5])
def test_one_hanging_task_among_eight_costs_two_timeouts_whoever_drains(desk, hang, bad):
    command, pids = hang
    desk.configure(check=command, check_timeout=1.5)
    tasks = [desk.task({"hangs" if n == bad else str(n): "x\n"}) for n in range(8)]
    rows = [desk.request(task) for task in tasks]
    codes = [queue.wait_for(desk.ws, [row])[0].exit_code for row in rows]
    assert codes == [5 if n == bad else 0 for n in range(8)]
    assert (len(pids()), len(desk.files())) == (2, 7)


def test_a_check_that_hangs_on_the_target_itself_is_not_waited_out_for_each_task(box, desk, hang):
    command, pids = hang
    box.commit({"hangs": ""})
    desk.configure(check=command, check_timeout=0.5)
    rows = desk.merge_all([desk.task({name: "x\n"}) for name in "abc"])
    assert all("already fails on `main`" in row.result for row in rows.values())
    assert len(pids()) == 2


def test_a_check_that_outlived_its_merge_and_its_task_is_ended(box, desk, hang):
    command, pids = hang
    desk.configure(check=command)
    task = desk.task({"hangs": ""})
    merge = box.popen("merge", task)
    (pid,) = until(pids)
    merge.kill()
    merge.wait()
    desk.discard(task)
    recovery.recover(desk.ws)
    until(lambda: not is_alive(pid))
