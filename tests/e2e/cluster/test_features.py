"""Features that read a task's commits, used where those have not been fetched."""

import os

from mux.admin import purge
from mux.commands import race
from mux.merge import try_out
from mux.model import USER
from mux.views import comparison, overview
from mux.worktrees import changes, shared_snapshots
from tests.e2e.cluster.crew import finished, merge, write
from tests.support.commands import context
from tests.support.steps import write as writes


def test_tasks_of_a_machine_that_does_not_answer_are_compared(crew):
    old, new = crew.join("old", "new")
    tasks = [finished(old, "pushed"), finished(old, "unpushed", pushed=False)]
    write(old, tasks[0], "later")
    crew.lose(old)
    race.measure(context(new), tasks)
    assert [entrant.files for entrant in comparison.compare(new, tasks)] == [["pushed"], []]


def test_every_read_of_the_board_has_the_machines(crew):
    old, new = crew.join("old", "new")
    for reading in (overview.read_board(new), overview.Follower(new)()):
        assert {each.name for each in reading.machines} == {old.board.machine, new.board.machine}


def test_a_try_rests_at_the_last_push(crew):
    old, new = crew.join("old", "new")
    write(old, task := finished(old, "pushed"), "later")
    crew.lose(old)
    try_out.begin(new, new.config(), USER, task, os.environ)
    assert not try_out.is_due(new)
    shared_snapshots.push(old)
    assert try_out.is_due(new)
    try_out.follow(new)
    assert (new.root / "later").exists()
    assert not try_out.is_due(new)


def test_a_subtask_that_was_handed_in_has_its_diff_everywhere(crew):
    old, new = crew.join("old", "new")
    child = finished(old, "child", parent=finished(old, "parent"), pushed=False)
    merge(old, child)
    shared_snapshots.push(old)
    found = changes.changes_of(new, child)
    assert list(new.git.changed(found.old, found.new)) == ["child"]


def test_a_purge_counts_only_this_machines_and_keeps_what_was_rescued(crew):
    old, new = crew.join("old", "new")
    merge(new, finished(new, "theirs"))
    old.git.set_ref("refs/mux/rescue/7/old-9", old.git.tip("main"))
    assert purge.preview(old).undoable == 0
    purge.purge(old, USER, os.environ)
    assert list(old.git.refs("refs/mux")) == ["refs/mux/rescue/7/old-9"]


def test_the_turns_of_a_task_are_listed_from_afar(fleet):
    worker, laptop = fleet.machine("worker"), fleet.machine("laptop")
    task = worker.new(fleet.agent.on("Work", writes("a.txt", "a\n")))
    worker.wait(task, state="review")
    assert "+1" in laptop.mux("rewind", task, "--list").stdout
