"""Work outside the patterns of a sparse checkout stays, whatever mux does to the worktree."""

import shutil

import pytest

from mux.commands.comments import drop_file
from mux.git.patch import files_between
from mux.worktrees import snapshot
from tests.support.commands import context

START = dict.fromkeys(("near/a", "far/edited", "far/deleted", "far/theirs"), "0\n")
WORK = {"far/edited": "1\n", "new/file": "1\n"}


@pytest.fixture(params=["--no-sparse-index", "--sparse-index"])
def task(box, desk, request):
    box.commit(START)
    box.git("sparse-checkout", "set", request.param, "near")
    task = desk.task(WORK)
    desk.git(task, "rm", "--quiet", "--sparse", "far/deleted")
    return task


def commit_on_main(box, files):
    box.git("sparse-checkout", "add", "far")
    box.commit(files)
    box.git("sparse-checkout", "set", "near")


@pytest.mark.parametrize("kept", ["as it is", "staged", "staged and off the disk", "committed"])
def test_a_sync_keeps_it_and_checks_out_nothing_more(box, desk, task, kept):
    if kept != "as it is":
        desk.git(task, "add", "--sparse", ".")
    if kept == "staged and off the disk":
        desk.git(task, "sparse-checkout", "reapply")
    if kept == "committed":
        desk.git(task, "commit", "-m", "Work")
    theirs = {"far/theirs": "2\n", "far/added": "2\n", "near/a": "2\n"}
    commit_on_main(box, theirs)
    desk.sync(task)
    assert desk.changed(task) == ["far/deleted", *WORK]
    on_disk = desk.picture(desk.folder(task))[0]
    assert sorted(on_disk) == ["README.md", "far/edited", "near/a", "new/file"]
    desk.merge(task)
    assert desk.files() == WORK | theirs


def test_a_conflict_there_is_on_disk_to_be_resolved(box, desk, task):
    desk.git(task, "add", "--sparse", ".")
    desk.git(task, "commit", "-m", "Work")
    desk.git(task, "sparse-checkout", "reapply")
    commit_on_main(box, {"far/edited": "2\n", "far/theirs": "2\n", "far/added": "2\n"})
    assert desk.sync(task).conflicts == ["far/edited"]
    assert "<<<<<<<" in (desk.folder(task) / "far/edited").read_text()
    desk.edit(task, {"far/edited": "3\n"})
    assert desk.changed(task) == ["far/deleted", *WORK]


def test_dropping_another_file_keeps_it(desk, task):
    desk.edit(task, {"near/a": "1\n"})
    taken = snapshot.measure(desk.ws, task)
    drop_file(context(desk.ws), task, files_between(desk.ws.git, taken.fork, taken.commit)[2])
    assert desk.changed(task) == ["far/deleted", *WORK]


def test_an_undo_with_an_emptied_trash_brings_it_back(desk, task):
    desk.discard(task)
    shutil.rmtree(desk.ws.area / ".trash")
    shutil.rmtree(desk.ws.state / "trash")
    desk.undo()
    assert desk.changed(task) == ["far/deleted", *WORK]


def test_the_users_edits_there_are_handed_over(box, desk):
    box.commit(START)
    box.git("sparse-checkout", "set", "near")
    for name, text in WORK.items():
        box.write(name, text)
    assert desk.changed(box.new("-a", "shell", "--title", "Go on", "--with-changes")) == [*WORK]
