"""Bringing the base into a worktree."""

import pytest

from mux.errors import Conflict, MuxError
from tests.integration.merge.test_merge import ODD_NAMES, refused
from tests.integration.merge.test_undo import busy_task
from tests.support.desk import Desk


def test_the_base_comes_in_and_all_of_the_work_stays(box, desk):
    task = busy_task(box, desk)
    own, before = desk.git(task, "rev-parse", "HEAD"), desk.picture(desk.folder(task))[0]
    tip = box.commit({"theirs": "x\n"})

    assert box.mux("sync", task).stdout == f"task {task}: took in main\n"

    after = desk.picture(desk.folder(task))[0]
    assert after.pop("theirs")[0] == b"x\n"
    assert after == before
    assert desk.git(task, "log", "-1", "--format=%P") == f"{own} {tip}"
    assert desk.status(desk.folder(task)).split("\n") == [" M edited", "?? staged", "?? untracked"]
    assert desk.changed(task) == ["committed", "edited", "staged", "untracked"]
    assert box.git("show", "refs/mux/operations/1/index@{1}:staged") == "only in the index"
    assert str(desk.sync(task)) == "is up to date with main"
    assert (desk.tip(), box.git("stash", "list")) == (tip, "")


@pytest.mark.parametrize("committed", [False, True])
def test_a_conflict_is_left_as_markers_which_cannot_land_until_resolved(box, desk, committed):
    task = desk.task(dict.fromkeys(ODD_NAMES, "mine\n"))
    if committed:
        desk.commit(task)
    for name in ODD_NAMES:
        box.write(name, "theirs\n")
    box.commit()

    assert "Resolve them in" in box.mux("sync", task, code=4).stderr

    text = (desk.folder(task) / "main").read_text()
    own = f"<<<<<<< task {task} ({desk.get(task).branch})"
    assert text.splitlines() == [own, "mine", "=======", "theirs", ">>>>>>> main"]
    assert "<<<<<<<" not in desk.git(task, "log", "-p", "-m", "HEAD", "--")
    assert desk.sync(task).conflicts == sorted(
        ODD_NAMES, key=lambda n: n.encode(errors="surrogateescape")
    )
    assert "conflict markers" in refused(desk, task, Conflict).message
    desk.edit(task, dict.fromkeys(ODD_NAMES, "both\n"))
    desk.merge(task)
    assert desk.files() == dict.fromkeys(ODD_NAMES, "both\n")


def test_a_file_that_the_base_deleted_is_named_and_kept(box, desk):
    box.commit({"a": "0\n"})
    task = desk.task()
    desk.commit(task, {"a": "1\n"})
    (box.repo / "a").unlink()
    box.commit()
    assert desk.sync(task).conflicts == ["a"]
    assert (desk.folder(task) / "a").read_text() == "1\n"


def test_a_base_that_was_rewritten_takes_its_old_commit_away(box, desk):
    box.commit({"regretted": "x\n"})
    task = desk.task()
    desk.commit(task, {"a": "1\n"}, "Mine")
    box.git("reset", "--quiet", "--hard", "HEAD~")
    desk.sync(task)
    assert not (desk.folder(task) / "regretted").exists()
    desk.merge(task, strategy="rebase")
    assert desk.subjects() == ["Start the project", "Mine"]


@pytest.mark.parametrize("obstacle", ["ignored file", "other branch", "rebase"])
def test_a_sync_that_could_do_harm_changes_nothing(box, desk, obstacle):
    task = desk.task()
    desk.commit(task, {".gitignore": "local\n"})
    box.commit({"local": "theirs\n"})
    if obstacle == "ignored file":
        desk.edit(task, {"local": "precious\n"})
    elif obstacle == "other branch":
        desk.git(task, "checkout", "--quiet", "-b", "the-users")
    else:
        desk.git(task, "rebase", "--exec", "false", "HEAD~", code=1)
    before = desk.picture(desk.folder(task))
    with pytest.raises(MuxError, match=r"in the way: local|on another branch|rebase is under way"):
        desk.sync(task)
    assert desk.picture(desk.folder(task)) == before


def test_a_sync_that_fails_half_way_is_put_back(box, desk):
    box.commit({"a": "0\n", "z": "0\n"})
    task = desk.task({"mine": "1\n"})
    box.commit({"a": "1\n", "b": "1\n", "z": "poison\n"})
    box.write(".git/info/attributes", "z filter=picky\n")
    for key, value in {"clean": "cat", "smudge": "grep -v poison", "required": "true"}.items():
        box.git("config", f"filter.picky.{key}", value)
    before = desk.picture(desk.folder(task))
    with pytest.raises(MuxError, match="read-tree failed"):
        desk.sync(task)
    assert (desk.picture(desk.folder(task)), desk.changed(task)) == (before, ["mine"])
    assert not desk.ws.board.operations.open()


@pytest.mark.parametrize("layout", ["sparse", "sparse index", "bare"])
@pytest.mark.parametrize("strategy", ["rebase", "no-ff"])
def test_sync_and_replay_work_in_unusual_layouts(box, layout, strategy):
    files = {"near/a": "0\n", "far/b": "0\n", ".gitignore": ".env\n"}
    box.commit(files)
    if layout == "bare":
        box.git("clone", "--quiet", "--bare", box.repo, box.root / "bare.git")
        box.repo = box.root / "bare.git"
    else:
        box.git("sparse-checkout", "set", *(["--sparse-index"] * ("index" in layout)), "near")
    desk = Desk(box)
    task, theirs = desk.task({"near/a": "1\n", ".env": "x\n"}), {"far/b": "2\n", "far/c": "2\n"}
    desk.git(task, "add", "--force", ".")
    desk.commit(task)
    if layout == "bare":
        desk.merge(desk.task(theirs))
    else:
        box.git("worktree", "add", "--quiet", "--detach", whole := box.root / "whole")
        box.git("sparse-checkout", "disable", cwd=whole)
        box.git("merge", "--quiet", box.commit(theirs, cwd=whole))
    desk.sync(task)
    assert desk.changed(task) == ["near/a"]
    desk.merge(task, strategy=strategy, anyway=True)
    assert desk.files() == {**files, **theirs, "near/a": "1\n"}
    assert ".env" not in box.git("log", "--name-only", "--format=", "main").split()
