"""A process is killed before each step that changes anything, and the next one recovers."""

import itertools
import os
import shutil
import signal
import traceback
from pathlib import Path

import pytest

from mux import process
from mux.board.database import Database
from mux.git.runner import Git
from mux.landing import queue, recovery
from mux.model import State
from tests.support.sandbox import is_alive
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(600)  # Each test repeats its operation some thirty times.

WRITING_VERBS = {"update-ref", "read-tree", "symbolic-ref", "add", "reset"}
WRITING_SQL = ("BEGIN IMMEDIATE", "INSERT", "UPDATE")


def killed_at(step, desk, act):
    """Do `act` in a child that gets SIGKILL before that step. False if it finished first."""
    desk.ws.board.close()
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return bool(code)
    steps = itertools.count()

    def trap(owner, name, counts):
        original = getattr(owner, name)

        def trapped(*args, **options):
            if counts(*args) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*args, **options)

        setattr(owner, name, trapped)

    def writes(db, sql, *_):
        return sql.startswith(WRITING_SQL) and not db._connection().in_transaction

    trap(Git, "ask", lambda _, *args: WRITING_VERBS.intersection(args))
    trap(Database, "query", writes)
    trap(Path, "rename", lambda *_: True)
    trap(process, "end_trees", lambda *_: True)
    try:
        act()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def recover(desk):
    recovery.recover(desk.ws)
    queue.drain(desk.ws)
    assert not desk.ws.board.operations.open()
    assert not desk.ws.board.landings.queued()
    assert "mux-" not in desk.box.git("worktree", "list").replace(str(desk.box.root), "")
    assert desk.status() == "?? the-users"


def each_step(box, desk):
    """A fresh task for each step, with an ignored file, beside an edit of the user's."""
    box.commit({".gitignore": ".env\n"})
    box.write("the-users", "x\n")
    for step in itertools.count():
        task = desk.task({"work": f"{step}\n", ".env": "secret\n"})
        yield step, task, desk.picture(desk.folder(task))
        desk.discard(task)  # The radar writes for each live task, so the steps would never end.


def test_a_killed_merge_lands_once_or_not_at_all(box, desk):
    outcomes = set()
    for step, task, before in each_step(box, desk):
        tip = desk.tip()
        killed = killed_at(step, desk, lambda task=task: desk.merge(task))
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


def test_a_killed_discard_is_finished_and_can_be_undone(box, desk):
    for step, task, before in each_step(box, desk):
        folder = desk.folder(task)
        killed = killed_at(step, desk, lambda task=task: desk.discard(task))
        recover(desk)
        if desk.ws.board.operations.of_task(task) or not killed:  # Else it had not begun.
            assert (desk.get(task).state, folder.exists()) == (State.DISCARDED, False)
            desk.undo()
        assert desk.picture(folder) == before
        if not killed:
            break
    assert step > 10


@pytest.mark.parametrize(
    "what", ["discard", "emptied trash", "merge", pytest.param("revert", marks=pytest.mark.slow)]
)
def test_a_killed_undo_is_finished_or_can_be_repeated(box, desk, what):
    for step, task, before in each_step(box, desk):
        (desk.merge if what in ("merge", "revert") else desk.discard)(task)
        if what == "revert":
            box.commit({"later": f"{step}\n"})
        if what == "emptied trash":
            shutil.rmtree(desk.ws.area / ".trash")
            del before[0][".env"]
        killed = killed_at(step, desk, desk.undo)
        recover(desk)
        if not desk.get(task).worktree:
            assert (box.repo / "work").exists() == (desk.get(task).state is State.DONE)
            desk.undo()
        assert desk.picture(desk.folder(task)) == before
        assert (desk.get(task).state, (box.repo / "work").exists()) == (State.REVIEW, False)
        if not killed:
            break
    assert step > 5


def test_a_killed_batch_lands_each_task_once_and_moves_the_target_once(box, desk):
    box.write("the-users", "x\n")
    for step in itertools.count(0, 2):
        tasks = [desk.task({f"{step}-{name}": "x\n"}, title=name) for name in "ab"]
        rows = [desk.request(task) for task in tasks]
        before = desk.positions()
        killed = killed_at(step, desk, lambda rows=rows: queue.see_through(desk.ws, rows))
        recover(desk)
        assert [desk.get(task).state for task in tasks] == [State.DONE] * 2
        assert desk.subjects(f"{before[-1]}..main") == ["a", "b"]
        assert desk.positions() == [*before, desk.tip()]
        if not killed:
            break
    assert step > 15


def test_a_killed_sync_is_finished_and_loses_nothing(box, desk):
    for step, task, _ in each_step(box, desk):
        desk.commit(task, {"committed": "x\n"})
        box.commit({"theirs": f"{step}\n"})
        killed = killed_at(step, desk, lambda task=task: desk.sync(task))
        recover(desk)
        assert desk.changed(task) == ["committed", "work"]
        desk.sync(task)
        assert (desk.folder(task) / "theirs").read_text() == f"{step}\n"
        assert desk.status(desk.folder(task)) == "?? work"
        if not killed:
            break
    assert step > 8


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
