"""Changes that are not in the work are named, and no task closes as if it had made none."""

import pytest

from mux.errors import MuxError
from mux.model import State

STASHED = {"tracked": {"README.md": "edited\n"}, "untracked": {"new": "x\n"}}


@pytest.mark.parametrize("what", STASHED)
def test_a_task_whose_changes_are_all_in_a_stash_waits_for_the_user(box, desk, what):
    task = desk.task(STASHED[what])
    desk.git(task, "stash", "-u")
    box.write("README.md", "the user's\n")
    box.git("stash")
    with pytest.raises(MuxError, match=r"all its changes are in stash@\{1\}"):
        desk.merge(task, unattended=True)
    assert desk.get(task).state is State.REVIEW
    assert "stash@{1} are left out" in desk.merge(task).hint


@pytest.mark.parametrize("what", STASHED)
@pytest.mark.parametrize("applied", [False, True])
def test_a_stash_is_named_unless_the_work_has_its_changes(box, desk, what, applied):
    task = desk.task(STASHED[what])
    desk.git(task, "stash", "push", "-u", "-m", "For later")
    if applied:
        desk.git(task, "stash", "apply")
    desk.edit(task, {"other": "x\n"})
    assert ("stash@{0}" in desk.merge(task, unattended=True).hint) is not applied
    assert "other" in desk.files()


def test_the_stash_of_another_task_holds_nothing_up(desk):
    idle, other = desk.task(), desk.task(STASHED["tracked"])
    desk.git(other, "stash")
    assert "stash" not in desk.merge(idle, unattended=True).hint
    assert desk.get(idle).state is State.DONE


def test_a_round_that_landed_on_another_branch_is_not_taken_for_nothing(box, desk):
    box.git("branch", "release")
    task = desk.task({"fix": "x\n"})
    desk.merge(task, into="release", keep=True)
    landed = f"landed on release as {desk.tip('release')[:10]}"
    with pytest.raises(MuxError, match=f"{landed}, which main lacks"):
        desk.merge(task, into="main")
    assert landed in box.mux("merge", task, "--into", "main", "--dry-run", code=1).stderr
    desk.edit(task, {"more": "x\n"})
    assert landed in desk.merge(task, into="main").hint
    assert desk.files() == {"more": "x\n"}


def push_as_a_teammate(box, files):
    """`origin/main` gains a commit that `main` lacks."""
    box.git("update-ref", "refs/remotes/origin/main", box.commit(files, "The teammate's"))
    box.git("reset", "--quiet", "--hard", "HEAD^")


@pytest.mark.parametrize("how", ["rebase", "merge"])
@pytest.mark.parametrize("strategy", ["squash", "rebase", "no-ff"])
def test_commits_of_the_upstream_are_named_and_do_not_land(box, desk, how, strategy):
    push_as_a_teammate(box, {"theirs": "x\n"})
    task = desk.task()
    desk.commit(task, {"fix": "x\n"}, "Fix the bug")
    desk.git(task, how, "origin/main")
    assert desk.changed(task) == ["fix"]
    assert "1 commit of origin/main that main lacks" in desk.merge(task, strategy=strategy).hint
    assert desk.files() == {"fix": "x\n"}
    assert desk.subjects()[1] == "Fix the bug"


def test_resolved_conflicts_with_the_upstream_do_not_land_without_it(box, desk):
    push_as_a_teammate(box, {"both": "theirs\n", "theirs": "x\n"})
    box.commit({"both": "ours\n"})
    task = desk.task()
    desk.git(task, "merge", "origin/main", code=1)
    desk.commit(task, {"both": "ours and theirs\n"})
    with pytest.raises(MuxError, match="conflict with it in both"):
        desk.merge(task)
    assert desk.files() == {"both": "ours\n"}


def test_a_task_may_merge_the_branch_that_its_base_was_made_from(box, desk):
    box.git("remote", "add", "origin", box.root / "nowhere")
    push_as_a_teammate(box, {"theirs": "x\n"})
    box.git("switch", "--quiet", "-c", "feature")
    box.git("branch", "--set-upstream-to", "origin/main")
    task = desk.task()
    desk.git(task, "merge", "origin/main")
    desk.merge(task)
    assert desk.files("feature") == {"theirs": "x\n"}
