"""A task made `--with-changes` lands over the edits that it took over, and none is lost."""

import pytest

from mux.errors import MuxError
from mux.git import checkout
from mux.merge import recovery
from mux.worktrees import create, folders


@pytest.fixture
def task(box, desk):
    """It was handed every kind of edit, and its agent went on with two of them."""
    names = ("edited", "removed", "half-staged", "mine", "becomes-folder")
    box.commit(dict.fromkeys(names, "1\n") | {"logo.png": "\x001"})
    box.write("staged", "2\n")
    box.write("half-staged", "staged only\n")
    box.git("add", "staged", "half-staged")
    for name in ("removed", "becomes-folder"):
        (box.repo / name).unlink()
    for name in ("edited", "half-staged", "deep/new", "becomes-folder/file"):
        box.write(name, "2\n")
    box.write("logo.png", "\x002")
    task = with_changes(desk)
    desk.edit(task, {"edited": "2\n3\n", "deep/new": "3\n", "more": "3\n"})
    box.write("mine", "written later\n")
    return task


def with_changes(desk):
    task = desk.task()
    create.copy_user_edits(desk.ws, folders.git_of(desk.get(task)), desk.ws.root)
    return task


def test_the_commands_land_the_edits_and_undo_returns_them(box, core, desk):
    box.write("README.md", "Begun\n")
    before = desk.picture(box.repo)
    task = box.new("Finish this", "--with-changes")
    desk.edit(task, {"README.md": "Begun\nand finished\n"})
    core.stop(task)
    assert "would land" in box.mux("merge", task, "--dry-run").stdout
    box.mux("merge", task)
    assert ((box.repo / "README.md").read_text(), desk.status()) == ("Begun\nand finished\n", "")
    assert "your uncommitted edits are back" in box.mux("undo").stdout
    assert desk.picture(box.repo) == before


def test_every_kind_of_edit_lands_comes_back_and_lands_again(box, desk, task):
    before = desk.picture(box.repo)
    desk.merge(task)
    assert desk.status() == " M mine"
    assert (box.repo / "edited").read_text() == desk.files()["edited"] == "2\n3\n"
    box.git("gc", "-q", "--prune=now")
    desk.undo()
    assert desk.picture(box.repo) == before
    desk.merge(task)
    assert desk.status() == " M mine"


@pytest.mark.parametrize("where", ["file", "index"])
def test_an_edit_that_has_changed_since_is_in_the_way(box, desk, task, where):
    box.write("edited", "newer\n")
    if where == "index":
        box.git("add", "edited")
        box.write("edited", "2\n")
    before = desk.picture(box.repo)
    with pytest.raises(MuxError, match=r"in the way: edited$"):
        desk.merge(task)
    assert desk.picture(box.repo) == before


def test_staging_the_edits_afterwards_is_no_change(box, desk, task):
    box.git("add", "edited", "deep")
    desk.merge(task)
    assert desk.status() == " M mine"


def test_an_edit_that_the_agent_took_back_stays_with_the_user(box, desk, task):
    desk.edit(task, {"edited": "1\n"})
    desk.merge(task)
    assert ((box.repo / "edited").read_text(), desk.files()["edited"]) == ("2\n", "1\n")


def test_another_task_may_not_replace_the_edits_even_in_the_same_batch(box, desk, task):
    desk.edit(task, {"edited": "1\n"})
    other = desk.task({"edited": "other\n"})
    rows = desk.merge_all([task, other])
    assert (rows[task].exit_code, rows[other].exit_code) == (0, 1)
    assert (box.repo / "edited").read_text() == "2\n"


def test_an_undo_by_revert_makes_the_edits_again_on_the_newer_commits(box, desk):
    box.commit({"a": "1\n2\n3\n4\n5\n", "b": "1\n"})
    box.write("a", "one\n2\n3\n4\n5\n")
    box.write("b", "2\n")
    task = with_changes(desk)
    desk.edit(task, {"b": "3\n"})
    desk.merge(task)
    box.commit({"a": "one\n2\n3\n4\nfive\n"})
    desk.undo()
    assert (box.repo / "a").read_text() == "one\n2\n3\n4\nfive\n"
    assert desk.status() == " M a\n M b"


def test_an_undo_on_another_branch_says_where_the_edits_are(box, desk, task):
    desk.merge(task)
    box.git("switch", "-qc", "other")
    said = box.mux("undo").stdout
    commit = said.partition("they are in the commit ")[2][:10]
    assert box.git("show", f"{commit}:edited") == "2"


@pytest.mark.parametrize("step", ["before the files", "after the files"])
def test_an_interrupted_merge_leaves_the_edits_as_they_were(box, desk, task, monkeypatch, step):
    before, follow = desk.picture(box.repo), checkout.follow

    def killed(*args):
        if step == "after the files":
            follow(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkout, "follow", killed)
        desk.merge(task)
    recovery.recover(desk.ws)
    assert desk.picture(box.repo) == before
