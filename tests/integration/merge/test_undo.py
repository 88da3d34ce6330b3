"""Discard, and taking back a discard or a merge."""

import shutil
import time

import pytest

from mux.commands import moves
from mux.errors import CheckFailed, Conflict, MuxError
from mux.merge import discards, undo_ops
from mux.model import USER, Spec, State
from tests.support.commands import context


def busy_task(box, desk):
    """A task with a commit, and files that are staged, unstaged, untracked and ignored."""
    box.commit({".gitignore": ".env\nbuild/\n", "edited": "0\n"})
    task = desk.task()
    desk.commit(task, {"committed": "1\n"})
    desk.edit(task, {"staged": "only in the index\n"})
    desk.git(task, "add", "staged")
    desk.edit(task, {"staged": "2\n", "edited": "3\n", "untracked": "4\n"})
    desk.edit(task, {".env": "SECRET=1\n", "build/local.db": "rows\n"})
    return task


def prune(box):
    box.git("worktree", "prune")
    box.git("reflog", "expire", "--expire=now", "--all")
    box.git("gc", "--quiet", "--prune=now")


@pytest.mark.parametrize("how", ["discard", "merge"])
def test_a_worktree_comes_back_whole_even_after_git_gc(box, desk, how):
    task = busy_task(box, desk)
    folder, tip = desk.folder(task), desk.tip()
    before = desk.picture(folder)
    getattr(desk, how)(task)
    assert not folder.exists()
    assert ".env" not in box.git("log", "--all", "--name-only", "--format=").split()
    prune(box)

    desk.undo()

    assert desk.picture(folder) == before
    assert desk.git(task, "show", ":staged") == "only in the index"
    assert (desk.get(task).state, desk.get(task).merge_commit) == (State.REVIEW, None)
    assert (desk.tip(), desk.status()) == (tip, "")
    assert desk.changed(task) == ["committed", "edited", "staged", "untracked"]


@pytest.mark.parametrize("kind", ["empty", "committed", "added"])
def test_a_nested_repository_is_never_merged_as_a_link_and_comes_back(box, desk, kind):
    task = desk.task({"a": "a\n", "vendor/lib/code": "x\n"})
    nested = desk.folder(task) / "vendor/lib"
    box.git("init", "--quiet", cwd=nested)
    if kind != "empty":
        box.commit(cwd=nested)
    if kind == "added":
        desk.commit(task)
    before = desk.picture(desk.folder(task))
    with pytest.raises(MuxError, match="repository of its own, which cannot land: vendor/lib"):
        desk.merge(task)
    desk.discard(task)
    desk.undo()
    assert desk.picture(desk.folder(task)) == before
    assert desk.files() == {}


def test_a_detached_commit_survives_a_discard_even_if_the_files_cannot_be_read(box, desk):
    task = desk.task()
    desk.git(task, "checkout", "--quiet", "--detach")
    commit = desk.commit(task, {"a": "a\n"})
    desk.edit(task, {"b": "b\n", ".gitattributes": "b filter=broken\n"})
    box.git("config", "filter.broken.required", "true")
    desk.discard(task)
    prune(box)
    desk.undo()
    assert desk.git(task, "log", "-1", "--format=%H") == commit
    assert (desk.folder(task) / "b").read_text() == "b\n"


def test_a_discard_says_what_it_saved_and_the_diff_stays_readable(box, desk):
    task = desk.task({"first": "1\n"})
    desk.merge(task, keep=True)
    desk.edit(task, {"a": "1\n2\n"})
    assert "1 changed file (+2 -0)" in discards.summary(desk.ws, desk.discard(task))
    assert desk.changed(task) == ["a"]
    assert desk.discard(task) is None


@pytest.mark.parametrize("lost", ["files", "git folder", "both"])
def test_what_is_missing_from_the_trash_is_made_again_from_the_refs(box, desk, lost):
    task = busy_task(box, desk)
    desk.discard(task)
    if lost != "git folder":
        shutil.rmtree(desk.ws.area / ".trash")
    if lost != "files":
        shutil.rmtree(desk.ws.state / "trash")
    desk.undo()
    assert desk.changed(task) == ["committed", "edited", "staged", "untracked"]
    assert (desk.folder(task) / ".env").exists() == (lost == "git folder")
    assert desk.git(task, "log", "-1", "--format=%s") == "Agent's commit"
    assert len(box.git("worktree", "list").splitlines()) == 2
    desk.merge(task)
    assert desk.files()["untracked"] == "4\n"


def test_a_worktree_that_someone_deleted_comes_back_as_last_seen(box, desk):
    task = desk.task({"a": "a\n"})
    desk.changed(task)
    shutil.rmtree(desk.folder(task))
    prune(box)
    desk.discard(task)
    desk.undo()
    assert desk.status(desk.folder(task)) == "?? a"


def test_an_undo_overwrites_neither_a_folder_nor_a_branch_made_since(box, desk):
    task = desk.task()
    commit = desk.commit(task, {"a": "a\n"})
    folder, branch = desk.folder(task), desk.get(task).branch
    desk.discard(task)
    box.git("branch", branch)
    mine = box.write(folder / "mine", "the user's\n")
    with pytest.raises(MuxError, match="in the way"):
        desk.undo()
    mine.unlink()
    folder.rmdir()
    desk.undo()
    assert desk.tip(branch) == desk.tip()
    assert desk.tip(desk.get(task).branch) == desk.git(task, "rev-parse", "HEAD") == commit


@pytest.mark.parametrize("since", ["moved on", "pushed"])
def test_a_merge_that_others_may_have_seen_is_reverted(box, desk, since):
    task = desk.task({"a": "a\n"})
    merged = desk.merge(task).landed_as
    others = {"b": "b\n"} if since == "moved on" else {}
    if others:
        box.commit(others)
    else:
        box.git("init", "--quiet", "--bare", box.root / "remote")
        box.git("remote", "add", "origin", box.root / "remote")
        box.git("push", "--quiet", "origin", "main")

    assert "revert" in desk.undo().result

    assert desk.ws.git.contains(desk.tip(), merged)
    assert (desk.files(), desk.status()) == (others, "")
    assert desk.changed(task) == ["a"]
    desk.merge(task)
    assert desk.files() == {"a": "a\n", **others}


def test_a_revert_must_merge_cleanly_and_pass_the_check(box, desk):
    task = desk.task({"lib": "1\n"})
    desk.merge(task)
    tip = box.commit({"lib": "2\n"})
    with pytest.raises(Conflict, match="revert"):
        desk.undo()
    assert desk.tip() == tip
    tip = box.commit({"lib": "1\n", "user": "needs lib\n"})
    desk.configure(check="cat lib")
    with pytest.raises(CheckFailed):
        desk.undo()
    assert (desk.tip(), desk.get(task).state) == (tip, State.DONE)
    desk.undo(check=False)
    assert desk.files() == {"user": "needs lib\n"}


def test_an_undo_leaves_the_users_later_edits_alone(box, desk):
    task = desk.task({"a": "a\n"})
    tip = desk.merge(task).landed_as
    box.write("a", "improved\n")
    with pytest.raises(MuxError, match="in the way: a"):
        desk.undo()
    assert (desk.tip(), (box.repo / "a").read_text()) == (tip, "improved\n")
    assert desk.get(task).state is State.DONE


def test_the_worktree_comes_back_when_the_target_is_gone(box, desk):
    box.git("branch", "spike")
    task = desk.task({"a": "a\n"})
    desk.merge(task, into="spike")
    box.git("branch", "--quiet", "-D", "spike")
    desk.undo()
    assert (desk.changed(task), desk.get(task).base, desk.tip("spike")) == (["a"], "main", None)


def test_undos_go_back_in_order_until_there_is_nothing_left(desk):
    start, task = desk.tip(), desk.task({"a": "1\n"})
    desk.merge(task, keep=True)
    (first,) = desk.ws.board.operations.undoable()
    desk.edit(task, {"b": "2\n"})
    desk.merge(task)
    with pytest.raises(MuxError, match="later merge"):
        desk.undo(first.id)
    desk.undo()
    assert (desk.files(), desk.changed(task)) == ({"a": "1\n"}, ["b"])
    desk.undo()
    assert (desk.tip(), desk.changed(task)) == (start, ["a", "b"])
    with pytest.raises(MuxError, match="nothing to undo"):
        desk.undo()


def test_a_card_moved_out_of_discarded_does_not_block_earlier_undos(desk):
    task = desk.task({"a": "a\n"})
    desk.discard(task)
    card = desk.ws.board.tasks.add(Spec(title="Later"), State.TODO, USER).id
    desk.discard(card)
    moves.move(context(desk.ws), card, State.TODO)
    assert desk.undo().task_id == task
    assert desk.get(card).state is State.TODO


def test_only_what_is_older_than_thirty_days_is_let_go(box, desk):
    old, recent, live = (desk.task({name: "x\n"}) for name in "abc")
    for task, days in ((old, 30.1), (recent, 29.9)):
        moment = time.time() - days * 86400
        desk.ws.board.operations.update(desk.discard(task).id, created_at=moment)
    undo_ops.expire(desk.ws)
    assert len(list((desk.ws.area / ".trash").iterdir())) == 1
    assert not box.git("for-each-ref", "refs/mux/operations/1")
    with pytest.raises(MuxError, match="expired"):
        desk.undo(1)
    desk.undo()
    assert (desk.changed(recent), desk.changed(live)) == (["b"], ["c"])
