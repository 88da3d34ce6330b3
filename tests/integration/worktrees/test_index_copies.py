"""A snapshot that starts from the refreshed copy of an index misses no change."""

import os
import time
from pathlib import Path

import pytest

from tests.integration.worktrees.test_spare import FILES, KEPT
from tests.support.waiting import until


@pytest.fixture
def task(box, desk):
    box.commit({**FILES, ".gitignore": "out\n"})
    return desk.task()


def copies_after_snapshot(desk, task):
    record = Path(desk.get(task).git_dir)
    until(lambda: int(time.time()) > (record / "index").stat().st_mtime)
    desk.changed(task)
    return [path.name for path in record.glob("mux-index-*")]


def test_an_edit_that_keeps_size_and_time_is_work(box, desk, task):
    box.git("config", "core.trustCtime", "false")
    file, index = desk.folder(task) / KEPT, Path(desk.get(task).git_dir, "index")
    written_at = file.stat().st_mtime_ns
    file.write_text("9\n")
    for path in (file, index):  # As if the edit came in the second of the checkout.
        os.utime(path, ns=(written_at, written_at))
    assert len(copies_after_snapshot(desk, task)) == 1
    assert desk.changed(task) == [KEPT]


def test_the_copy_follows_the_index_and_leaves_it_alone(desk, task):
    index = Path(desk.get(task).git_dir, "index")
    before, (first,) = index.read_bytes(), copies_after_snapshot(desk, task)
    assert (index.read_bytes(), copies_after_snapshot(desk, task)) == (before, [first])

    desk.edit(task, {"out": "ignored\n", KEPT: "9\n"})
    desk.git(task, "add", "--force", "out")

    (second,) = copies_after_snapshot(desk, task)
    assert second != first
    assert desk.changed(task) == [KEPT]
    assert [item.path for item in desk.get(task).left_out] == ["out"]
