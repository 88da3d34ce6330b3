"""What people do to mux's worktrees and branches without it."""

import shutil

import pytest

from mux.errors import BadInput
from mux.worktrees import folders
from tests.support.desk import Desk


@pytest.mark.parametrize("how", ["rm", "worktree remove", "and the branch", "the record"])
def test_a_resume_makes_a_removed_worktree_again(box, core, desk, lines, how):
    core.configure(setup='echo ran >>"$HOME/setup"')
    task = core.new()
    head = desk.commit(task, {"committed": "1"})
    desk.edit(task, {"uncommitted": "2"})
    assert desk.changed(task) == ["committed", "uncommitted"]
    core.stop(task)
    folder, was = desk.folder(task), desk.get(task)
    if how in ("rm", "the record"):
        shutil.rmtree(folder if how == "rm" else was.git_dir)
    else:
        box.git("worktree", "remove", "--force", folder)
    if how == "and the branch":
        box.git("branch", "-D", was.branch)
    core.resume(task)
    assert (desk.status(folder), desk.git(task, "rev-parse", "HEAD")) == ("?? uncommitted", head)
    assert lines("setup") == ["ran", "ran"]


def test_a_branch_that_the_user_has_checked_out_is_neither_taken_nor_deleted(box, core, desk):
    task = core.new()
    head = desk.commit(task, {"work": "1"})
    core.stop(task)
    box.git("worktree", "remove", desk.folder(task))
    box.git("switch", "-q", "mux/1-work")
    with pytest.raises(BadInput, match="is checked out in"):
        core.resume(task)
    desk.merge(task)
    assert (desk.files(), desk.tip("mux/1-work")) == ({"work": "1"}, head)


def test_a_moved_worktree_and_a_renamed_branch_are_followed(box, desk):
    task = desk.task({"work": "1"})
    box.git("worktree", "move", desk.folder(task), box.root / "moved")
    box.git("branch", "-m", desk.get(task).branch, "mine")
    shown = box.show(task)
    assert (shown["worktree"], shown["branch"]) == (str(box.root / "moved"), "mine")
    desk.merge(task)
    assert (desk.files(), (box.root / "moved").exists()) == ({"work": "1"}, False)
    assert desk.tip("mine")


def test_a_record_that_points_at_the_users_checkout_is_not_followed(box, desk):
    task = desk.task({"work": "1"})
    box.write(f"{desk.get(task).git_dir}/gitdir", f"{box.repo}/.git\n")
    desk.discard(task)
    assert (box.repo / "README.md").exists()


@pytest.mark.parametrize("how", [("merge",), ("merge", "--squash")])
def test_work_that_was_merged_by_hand_is_not_merged_twice(box, desk, how):
    task = desk.task()
    desk.commit(task, {"work": "1"})
    box.git(*how, desk.get(task).branch)
    tip = box.commit()
    assert "nothing to merge" in desk.merge(task).result
    assert (desk.tip(), desk.get(task).state) == (tip, "done")


@pytest.mark.parametrize("with_area", [False, True])
def test_a_repository_can_be_renamed(box, desk, with_area):
    task = desk.task({"work": "1"})
    if with_area:
        desk.ws.area.rename(box.root / "renamed.mux")
    desk.ws.board.close()
    box.repo = box.repo.rename(box.root / "renamed")
    assert box.git("status", "--porcelain", cwd=box.worktree(task)) == "?? work"
    box.mux("merge", task)
    assert (box.repo / "work").read_text() == "1"


def test_a_start_that_a_copy_rolls_back_leaves_the_original_s_worktree(box, desk):
    folder = desk.folder(desk.task({"work": "1"}))
    box.repo = shutil.copytree(box.repo, box.root / "copy")
    folders.destroy(Desk(box).ws, folder)
    assert (folder / "work").read_text() == "1"


def test_purging_a_copy_of_a_repository_leaves_the_original_whole(box, desk):
    live, discarded = desk.task({"work": "1"}), desk.task({"unwanted": "2"})
    desk.changed(live)
    desk.discard(discarded)
    trash = list(desk.ws.area.glob(".trash/*/unwanted"))
    original, box.repo = box.repo, shutil.copytree(box.repo, box.root / "copy")
    copy = Desk(box)
    (branch,) = box.json("purge", "--yes")["branches"]
    assert copy.files(branch) == {"work": "1"}
    assert box.git("worktree", "list", "--porcelain").count("worktree ") == 1
    box.repo = original
    assert (desk.status(desk.folder(live)), trash[0].read_text()) == ("?? work", "2")
