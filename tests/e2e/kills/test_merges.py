"""A process is killed before each step that changes anything, and the next one recovers."""

import itertools
import shutil
import signal

import pytest

from mux.merge import queue, recovery
from mux.model import State
from tests.support.box import is_alive
from tests.support.faults import killed_at, strides
from tests.support.waiting import until


def recover(desk):
    recovery.recover(desk.ws)
    queue.drain(desk.ws)
    assert not desk.ws.board.operations.open()
    assert not desk.ws.board.landings.queued()
    assert "mux-" not in desk.box.git("worktree", "list").replace(str(desk.box.root), "")
    assert desk.status() == "?? the-users"


def each_step(box, desk, stride):
    """A fresh task for each step, with an ignored file, beside an edit of the user's."""
    box.commit({".gitignore": ".env\n"})
    box.write("the-users", "x\n")
    for step in itertools.count(0, stride):
        task = desk.task({"work": f"{step}\n", ".env": "secret\n"})
        yield step, task, desk.picture(desk.folder(task))
        desk.discard(task)  # The radar writes for each live task, so the steps would never end.


@pytest.mark.parametrize("stride", strides(3))
def test_a_killed_merge_lands_once_or_not_at_all(box, desk, stride):
    outcomes = set()
    for step, task, before in each_step(box, desk, stride):
        tip = desk.tip()
        killed = killed_at(step, desk.ws.board, lambda task=task: desk.merge(task))
        recover(desk)
        outcomes.add(desk.get(task).state)
        if desk.get(task).state is State.DONE:
            assert box.git("log", "-1", "--format=%P") == tip
            assert (box.repo / "work").read_text() == f"{step}\n"
            desk.undo()
        assert (desk.tip(), desk.picture(desk.folder(task))) == (tip, before)
        if not killed:
            break
    assert outcomes == {State.REVIEW, State.DONE}
    assert step > 15


@pytest.mark.parametrize("stride", strides(2))
def test_a_killed_discard_is_finished_and_can_be_undone(box, desk, stride):
    for step, task, before in each_step(box, desk, stride):
        folder = desk.folder(task)
        killed = killed_at(step, desk.ws.board, lambda task=task: desk.discard(task))
        recover(desk)
        if desk.ws.board.operations.of_task(task) or not killed:  # Else it had not begun.
            assert (desk.get(task).state, folder.exists()) == (State.DISCARDED, False)
            desk.undo()
        assert desk.picture(folder) == before
        if not killed:
            break
    assert step > 10


@pytest.mark.parametrize("what", ["discard", "emptied trash", "merge", "revert"])
@pytest.mark.parametrize("stride", strides(5))
def test_a_killed_undo_is_finished_or_can_be_repeated(box, desk, what, stride):
    for step, task, before in each_step(box, desk, stride):
        (desk.merge if what in ("merge", "revert") else desk.discard)(task)
        if what == "revert":
            box.commit({"later": f"{step}\n"})
        if what == "emptied trash":
            shutil.rmtree(desk.ws.area / ".trash")
            del before[0][".env"]
        killed = killed_at(step, desk.ws.board, desk.undo)
        recover(desk)
        if not desk.get(task).worktree:
            assert (box.repo / "work").exists() == (desk.get(task).state is State.DONE)
            desk.undo()
        assert desk.picture(desk.folder(task)) == before
        assert (desk.get(task).state, (box.repo / "work").exists()) == (State.REVIEW, False)
        if not killed:
            break
    assert step > 5


@pytest.mark.parametrize("stride", strides(7))
def test_a_killed_batch_lands_each_task_once_and_moves_the_target_once(box, desk, stride):
    box.write("the-users", "x\n")
    for step in itertools.count(0, stride):
        tasks = [desk.task({name: f"{step}\n"}, title=name) for name in "ab"]
        rows = [desk.request(task) for task in tasks]
        before = desk.positions()
        killed = killed_at(step, desk.ws.board, lambda rows=rows: queue.wait_for(desk.ws, rows))
        recover(desk)
        assert [desk.get(task).state for task in tasks] == [State.DONE] * 2
        assert desk.subjects(f"{before[-1]}..main") == ["a", "b"]
        assert desk.positions() == [*before, desk.tip()]
        if not killed:
            break
    assert step > 15


@pytest.mark.parametrize("stride", strides(4))
def test_a_killed_sync_is_finished_and_loses_nothing(box, desk, stride):
    for step, task, _ in each_step(box, desk, stride):
        desk.commit(task, {"committed": "x\n"})
        box.commit({"theirs": f"{step}\n"})
        killed = killed_at(step, desk.ws.board, lambda task=task: desk.sync(task))
        recover(desk)
        assert desk.changed(task) == ["committed", "work"]
        desk.sync(task)
        assert (desk.folder(task) / "theirs").read_text() == f"{step}\n"
        assert desk.status(desk.folder(task)) == "?? work"
        if not killed:
            break
    assert step > 8


def test_after_a_kill_the_batches_begin_small_and_grow(box, desk):
    desk.configure(check=f"! mkdir {box.root}/once 2>/dev/null || kill -9 $PPID")
    for number in range(7):
        desk.request(desk.task({f"file{number}": "x\n"}))
    assert killed_at(-1, desk.ws.board, lambda: queue.drain(desk.ws))
    queue.drain(desk.ws)
    assert [len(desk.files(tip)) for tip in desk.positions()] == [0, 4, 7]
    assert not (box.state / "landing").exists()


def test_the_next_command_ends_the_check_of_a_killed_merge_and_lands_the_task(box, desk):
    pid = box.root / "pid"
    desk.configure(
        check=f"[ -f {pid} ] || {{ echo $$ >{pid}.new; mv {pid}.new {pid}; sleep 600; }}"
    )
    task = desk.task({"a": "a\n"})
    merge = box.popen("merge", task)
    until(pid.exists)
    merge.kill()
    merge.wait()
    box.wait(task, state="done")
    assert not is_alive(int(pid.read_text()))
    assert desk.files() == {"a": "a\n"}


def test_ctrl_c_takes_a_merge_out_of_the_queue(box, desk):
    pid = box.root / "pid"
    desk.configure(check=f"echo $$ >{pid}.new; mv {pid}.new {pid}; sleep 600")
    task = desk.task({"a": "a\n"})
    # A test run in the background would hand down an ignored SIGINT.
    merge = box.popen(
        "merge", task, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    until(pid.exists)
    merge.send_signal(signal.SIGINT)
    assert merge.wait() == 130
    assert not is_alive(int(pid.read_text()))
    assert (desk.ws.board.landings.queued(), desk.files()) == ([], {})
