"""What mux stores is bounded, and nobody else's to read."""

import os
import stat
from pathlib import Path

import pytest

from mux.errors import CheckFailed
from mux.merge import undo_ops
from mux.util import process
from tests.support import live
from tests.support.steps import run, write
from tests.support.waiting import until


def test_the_log_of_a_check_keeps_its_end(box, desk):
    desk.configure(check=f"yes | head -c {3 * process.LARGEST_LOG}; echo the cause; false")
    with pytest.raises(CheckFailed) as failure:
        desk.merge(desk.task({"a": "1"}))
    assert failure.value.output.endswith("the cause")
    logs = [*box.state.glob("checks/*.log")]
    assert logs
    assert all(log.stat().st_size <= process.LARGEST_LOG for log in logs)


def test_the_supervisors_log_and_the_spool_do_not_grow(box):
    log = box.write(box.state / "supervisor.log", "an error\n" * 300_000 + "the last\n")
    task = box.new(box.agent("claude").on("Work", *[run("true")] * 20, write("a")))
    live.reach(box, task, state="review")
    (spool,) = box.state.glob("tasks/*/run-*/spool")
    until(lambda: [path.name for path in spool.iterdir()] == ["index"])
    until(lambda: log.stat().st_size < 2**20)
    assert "an error\nthe last\n" in log.read_text()
    log.unlink()


def test_after_thirty_days_nothing_is_left_of_a_closed_task_but_its_card(box, desk, clock):
    merged, discarded, kept = (desk.task({name: "1"}) for name in "abc")
    for task in (merged, discarded, kept):
        box.write(desk.ws.task_dir(task) / "texts/prompt", "Work")
    desk.merge(merged)
    desk.discard(discarded)
    desk.merge(kept, keep=True)
    clock.advance(31 * 86400)
    undo_ops.expire(desk.ws)
    assert [*desk.ws.area.glob(".trash/*"), *box.state.glob("trash/*")] == []
    assert [*box.state.glob("tasks/*")] == [desk.ws.task_dir(kept)]
    refs = box.git("for-each-ref", "--format=%(refname)", "refs/mux").split()
    assert {ref.rpartition("/")[0] for ref in refs} == {f"refs/mux/tasks/{kept}"}


def test_all_that_mux_keeps_is_behind_a_private_folder(box, desk):
    mask = os.umask(0)
    try:
        task = box.new(box.agent("claude").on("Work", write("a")))
        socket = Path(box.wait(task, state="review")["tmux"]["socket"])
        box.mux("discard", task)
    finally:
        os.umask(mask)
    kept = {*box.repo.glob(".git/mux*"), *desk.ws.area.glob("*"), socket.parent}
    kept -= {desk.ws.area / ".gitignore"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o700}
    assert len(kept) == 3
