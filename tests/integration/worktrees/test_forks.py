"""Wherever the agent leaves HEAD, only its own change lands."""

from contextlib import nullcontext

import pytest

from mux.errors import Blocked
from mux.model import State
from tests.integration.worktrees.test_layouts import LOCAL


@pytest.fixture
def origin(box):
    """`origin/main` is one commit behind `main`."""
    box.git("update-ref", "refs/remotes/origin/main", "main")
    box.commit({"unpushed": "mine\n"})


@pytest.mark.parametrize("move", ["checkout -b fix origin/main", "reset --hard origin/main"])
@pytest.mark.parametrize("commits", [False, True])
def test_an_agent_that_starts_from_an_older_commit_takes_nothing_back(desk, origin, move, commits):
    task = desk.task()
    desk.git(task, *move.split())
    (desk.commit if commits else desk.edit)(task, {"new": "1\n"})
    assert desk.changed(task) == ["new"]
    desk.merge(task)
    assert desk.files() == {"unpushed": "mine\n", "new": "1\n"}


@pytest.mark.parametrize("how", ["--soft", "--mixed", "--hard"])
def test_a_reset_onto_a_newer_target_without_its_files_stops_the_merge(box, desk, how):
    task = desk.task()
    desk.commit(task, {"work": "1\n"})
    assert desk.changed(task) == ["work"]
    box.commit({"later": "1\n", "README.md": "newer\n"})
    desk.git(task, "reset", how, "main")
    desk.commit(task, {"work": "2\n"})
    if how == "--hard":
        desk.merge(task)
    else:
        with pytest.raises(Blocked, match=r"takes those back in README\.md, later"):
            desk.merge(task)
        desk.merge(task, exclude=["README.md", "later"])
    assert desk.files() == {"later": "1\n", "work": "2\n"}


@pytest.mark.parametrize("strategy", ["squash", "rebase", "no-ff"])
@pytest.mark.parametrize("how", ["commit --amend -m Mine", "reset --soft HEAD^"])
def test_a_dropped_commit_that_the_agent_had_rewritten_stays_dropped(box, desk, how, strategy):
    box.commit({"mistake": "1\n"})
    task = desk.task({"work": "1\n"})
    desk.git(task, "add", "work")
    desk.git(task, *how.split())
    box.git("reset", "--hard", "HEAD^")
    assert desk.changed(task) == ["work"]
    box.mux("merge", task, f"--{strategy}")
    assert box.git("log", "--format=", "--name-only", "main").split() == ["work", "README.md"]


def test_an_open_bisect_is_no_work_and_the_card_says_why(box, desk):
    first = desk.tip()
    for name in "abcd":
        box.commit({name: "feature\n"})
    task = desk.task()
    desk.git(task, "bisect", "start", "HEAD", first)
    assert desk.changed(task) == []
    with pytest.raises(Blocked, match="bisect is still open"):
        desk.merge(task)
    assert [row["kind"] for row in box.show(task)["merge_blockers"]] == ["git_state"]
    desk.merge(task, anyway=True)
    assert sorted(desk.files()) == [*"abcd"]


@pytest.mark.parametrize("strategy", ["squash", "rebase", "no-ff"])
@pytest.mark.parametrize("how", ["rebase", "merge"])
def test_an_undone_task_does_not_come_back_with_one_that_took_it_in(box, desk, how, strategy):
    undone, task = desk.task({"a": "a\n"}, title="Undone"), desk.task()
    desk.commit(task, {"b": "b\n"})
    desk.merge(undone)
    desk.git(task, how, "main")
    desk.undo()
    assert desk.changed(task) == ["b"]
    box.mux("merge", task, f"--{strategy}")
    assert desk.files() == {"b": "b\n"}
    assert "Undone" not in desk.subjects()


@pytest.mark.parametrize("then", ["nothing", "sync", "rebase", "merge"])
def test_a_commit_that_the_user_has_dropped_stays_dropped(box, desk, then):
    task = desk.task()
    desk.commit(task, {"b": "b\n"})
    box.commit({"settings": "debug\n", "mistake": "oops\n"}, "Add settings")
    desk.git(task, "rebase", "main")
    box.git("rm", "-q", "mistake")
    box.git("commit", "-q", "--amend", "--no-edit")
    box.commit({"later": "1\n"})
    if then == "sync":
        desk.sync(task)
    elif then != "nothing":
        desk.git(task, then, "main")
    for _ in range(2):  # The second look starts from what the first has recorded.
        assert desk.changed(task) == ["b"]
    desk.merge(task)
    assert sorted(desk.files()) == ["b", "later", "settings"]


def test_a_synced_task_does_not_remove_an_undone_one_that_lands_again(desk):
    undone, task = desk.task({"a": "a\n"}), desk.task()
    desk.commit(task, {"b": "b\n"})
    desk.merge(undone)
    desk.git(task, "rebase", "main")
    desk.undo()
    desk.sync(task)
    assert desk.changed(task) == ["b"]
    desk.merge(undone)
    desk.merge(task)
    assert sorted(desk.files()) == ["a", "b"]


def test_its_own_commits_stay_work_after_the_target_had_them_and_dropped_them(box, desk):
    task, before = desk.task(), desk.tip()
    desk.commit(task, {"a": "a\n"})
    box.git("merge", "--ff-only", desk.get(task).branch)
    assert desk.changed(task) == []
    box.git("reset", "--hard", before)
    assert desk.changed(task) == ["a"]


@pytest.mark.parametrize("user", ["reset --hard HEAD^", "commit --amend -m Reworded"])
@pytest.mark.parametrize("synced", [True, False])
def test_a_kept_round_is_work_again_only_if_the_user_drops_it(box, desk, mocker, user, synced):
    if not synced:
        mocker.patch("mux.merge.base_sync.sync")
    task = desk.task({"first": "1\n"})
    desk.merge(task, keep=True)
    desk.edit(task, {"second": "2\n"})
    box.git(*user.split())
    assert desk.changed(task) == ["first"] * ("reset" in user) + ["second"]
    desk.merge(task)
    assert (sorted(desk.files()), desk.get(task).state) == (["first", "second"], State.DONE)


def test_a_merge_stands_again_once_the_user_drops_its_revert(box, desk):
    task = desk.task({"first": "1\n"})
    desk.merge(task, keep=True)
    box.commit({"later": "1\n"})
    desk.edit(task, {"first": None})
    desk.undo()
    assert desk.changed(task) == []
    box.git("reset", "--hard", "HEAD^")
    desk.merge(task)
    assert list(desk.files()) == ["later"]


def test_a_reset_after_a_kept_round_does_not_take_that_round_back(desk, mocker):
    mocker.patch("mux.merge.base_sync.sync")  # As when its agent is at work.
    task = desk.task({"README.md": "first round\n"})
    desk.merge(task, keep=True)
    desk.git(task, "reset", "--hard")
    desk.edit(task, {"second": "2\n"})
    assert desk.changed(task) == ["second"]
    desk.merge(task)
    assert desk.box.git("show", "main:README.md") == "first round"
    assert desk.get(task).state is State.DONE


@pytest.fixture
def bumped(box, desk):
    """A task with a submodule checked out, which the user has then moved on. Returns the task."""
    library = box.make_repo("library")
    box.git(*LOCAL, "submodule", "add", "-q", library, "lib")
    box.commit()
    task = desk.task()
    desk.git(task, *LOCAL, "submodule", "update", "-q", "--init")
    assert desk.changed(task) == []
    box.commit({"newer": "1\n"}, cwd=library)
    box.git("pull", "-q", cwd=box.repo / "lib")
    box.commit()
    return task


@pytest.mark.parametrize("commits", [False, True])
def test_a_stale_checkout_of_a_submodule_takes_no_bump_back(box, desk, bumped, commits):
    wanted = box.git("rev-parse", "main:lib")
    desk.git(bumped, "rebase", "main")
    desk.edit(bumped, {"work": "1\n"})
    if commits:
        desk.commit(bumped)
    assert desk.changed(bumped) == ["work"]
    box.commit({"more": "1\n"})
    desk.sync(bumped)
    desk.merge(bumped)
    assert box.git("rev-parse", "main:lib") == wanted


@pytest.mark.parametrize("edits", [False, True])
def test_a_stale_submodule_that_has_the_newer_commit_stops_a_merge_only_with_edits(
    box, desk, bumped, edits
):
    box.git(*LOCAL, "fetch", "-q", cwd=desk.folder(bumped) / "lib")
    desk.git(bumped, "rebase", "main")
    desk.edit(bumped, {"work": "1\n"} | ({"lib/README.md": "edited\n"} if edits else {}))
    with pytest.raises(Blocked, match="inside a submodule") if edits else nullcontext():
        desk.merge(bumped)
    assert (box.repo / "work").exists() is not edits


def test_files_in_a_submodule_that_is_not_checked_out_stop_the_merge(box, desk, bumped):
    task = desk.task({"lib/patch.c": "int x;\n", "work": "1\n"})
    with pytest.raises(Blocked, match="not checked out, which cannot land: lib/"):
        desk.merge(task)
    desk.merge(task, anyway=True)
    desk.undo()
    assert (desk.folder(task) / "lib/patch.c").exists()


def test_work_whose_merge_was_reverted_survives_a_reset(box, desk):
    task = desk.task({"own": "1\n"})
    desk.merge(task, keep=True)
    box.commit({"users": "2\n"})
    desk.sync(task)
    desk.undo()
    desk.git(task, "reset", "--soft", "HEAD^")
    desk.merge(task)
    assert desk.files() == {"own": "1\n", "users": "2\n"}


def test_work_whose_merge_was_reverted_survives_a_rebase_onto_that_merge(box, desk):
    task = desk.task()
    desk.commit(task, {"own": "1\n"})
    desk.merge(task)
    box.git("update-ref", "refs/remotes/origin/main", box.commit({"users": "2\n"}))
    desk.undo()
    desk.git(task, "rebase", "origin/main")
    assert desk.changed(task) == ["own"]
    desk.merge(task)
    assert desk.files() == {"own": "1\n", "users": "2\n"}
