"""One task at a time: what lands, what is refused, and that a refusal changes nothing."""

import os
import threading

import pytest

from mux.commands import moves
from mux.commands.merge import Merge
from mux.commands.merge import merge as merge_command
from mux.commands.undo import undo as undo_command
from mux.errors import BadInput, CheckFailed, Conflict, MuxError, NotAllowed, Untrusted
from mux.merge import queue
from mux.model import Actor, State, Strategy
from tests.support.box import is_alive
from tests.support.commands import context
from tests.support.desk import Desk

ODD_NAMES = [
    "with space", "-n", ":colon", ":(glob)*", "st*r", "new\nline", "t\tab", 'quo"te', "back\\slash",
    "日本語", "$(touch x)", "HEAD", "main", os.fsdecode(b"latin-\xe9"),
]  # fmt: skip


def refused(desk, task, kind, **options):
    """The error of a merge that has changed nothing."""
    before = desk.tip(), desk.picture(desk.box.repo), desk.picture(desk.folder(task))
    with pytest.raises(kind) as caught:
        desk.merge(task, **options)
    assert (desk.tip(), desk.picture(desk.box.repo), desk.picture(desk.folder(task))) == before
    assert desk.get(task).state is State.REVIEW
    assert "mux-landing" not in desk.box.git("worktree", "list")
    return caught.value


def test_all_kinds_of_work_land_as_one_commit_and_the_worktree_goes(box, desk):
    start = box.commit({"edited": "old\n", "deleted": "old\n"})
    task = desk.task()
    desk.commit(task, {"committed": "1\n"}, "Fix the login")
    desk.edit(task, {"staged": "2\n", "untracked": "3\n", "edited": "new\n", "deleted": None})
    desk.git(task, "add", "staged")
    folder = desk.folder(task)

    desk.merge(task)

    assert desk.files() == {
        "committed": "1\n",
        "staged": "2\n",
        "untracked": "3\n",
        "edited": "new\n",
    }
    assert box.git("log", "-1", "--format=%P %an: %s") == f"{start} Test User: Fix the login"
    assert (desk.get(task).state, desk.get(task).merge_commit) == (State.DONE, desk.tip())
    assert not folder.exists()
    assert desk.status() == ""
    assert box.git("branch", "--format=%(refname:short)") == "main"
    assert len(box.git("worktree", "list").splitlines()) == 1
    assert desk.changed(task) == ["committed", "deleted", "edited", "staged", "untracked"]


def test_an_untracked_file_is_work_even_where_git_status_hides_it(box, desk):
    box.git("config", "status.showUntrackedFiles", "no")
    merged, discarded = desk.task({"a": "a\n"}), desk.task({"b": "b\n"})
    desk.merge(merged)
    desk.discard(discarded)
    desk.undo()
    assert desk.files() == {"a": "a\n"}
    assert (desk.folder(discarded) / "b").read_text() == "b\n"


def test_a_commit_on_a_detached_head_is_merged(desk):
    task = desk.task()
    desk.git(task, "checkout", "--quiet", "--detach")
    desk.commit(task, {"a": "a\n"})
    desk.merge(task)
    assert desk.files() == {"a": "a\n"}


def test_commits_that_the_worktree_has_moved_away_from_are_not_taken_for_nothing(desk):
    task = desk.task()
    desk.commit(task, {"a": "a\n"})
    desk.git(task, "checkout", "--quiet", "--detach", "main")
    assert "moved away from" in refused(desk, task, MuxError).message
    with pytest.raises(MuxError, match="moved away from"):
        moves.move(context(desk.ws), task, State.DONE)


def test_the_check_sees_the_merged_tree_after_the_setup_and_its_other_edits_do_not_land(box, desk):
    task = desk.task({"mine": "1\n"})
    box.commit({"theirs": "2\n"})
    desk.configure(setup="touch ready", check="ls mine theirs ready && echo x >theirs")
    desk.merge(task)
    assert desk.files() == {"mine": "1\n", "theirs": "2\n"}


def test_a_failed_check_changes_nothing_and_can_be_overridden(desk):
    desk.configure(check="! grep -r broken --include=*.txt .")
    task = desk.task({"a.txt": "broken\n"})
    assert "a.txt:broken" in refused(desk, task, CheckFailed).output
    assert "check failed" in desk.get(task).attention
    desk.merge(task, check=False)
    assert desk.files() == {"a.txt": "broken\n"}


def test_paths_in_a_checks_output_do_not_lead_to_the_scratch_worktree(desk):
    desk.configure(check="! ls $PWD/bad.py")
    assert refused(desk, desk.task({"bad.py": "x\n"}), CheckFailed).output == "bad.py"


def test_a_check_that_hangs_is_ended_with_all_that_it_started(box, desk):
    pids = box.root / "pids"
    hang = f"(trap '' HUP; exec env -i sleep 600) & echo $! >>{pids}; wait"
    desk.configure(check=f"if [ -f a ]; then {hang}; fi", check_timeout=1)
    error = refused(desk, desk.task({"a": "a\n"}), CheckFailed)
    assert "more than 1 second" in error.message
    assert [is_alive(int(pid)) for pid in pids.read_text().split()] == [False, False]


@pytest.mark.parametrize("strategy", Strategy)
def test_a_conflict_names_its_files_and_lands_no_part_of_the_task(box, desk, strategy):
    box.commit({"shared": "one\n"})
    first, second = desk.task({"shared": "two\n"}), desk.task({"shared": "2\n", "extra": "x\n"})
    desk.commit(second, {"extra": "x\n"})
    desk.merge(first, strategy=strategy)
    assert "in shared" in refused(desk, second, Conflict, strategy=strategy).message
    assert desk.files() == {"shared": "two\n"}


def test_the_users_merge_attributes_count(box, desk):
    box.commit({".gitattributes": "NEWS merge=union\n", "NEWS": "old\n"})
    for task in [desk.task({"NEWS": f"old\n{word}\n"}) for word in ("one", "two")]:
        desk.merge(task)
    assert desk.files()["NEWS"] == "old\none\ntwo\n"


@pytest.mark.parametrize("committed", [True, False])
def test_a_conflict_that_the_agent_resolved_with_git_merge_lands(box, desk, committed):
    box.commit({"shared": "one\n"})
    task = desk.task()
    desk.commit(task, {"shared": "mine\n"})
    box.commit({"shared": "theirs\n", "other": "x\n"})
    desk.git(task, "merge", "main", code=1)
    desk.edit(task, {"shared": "both\n"})
    desk.git(task, "add", "shared")
    if committed:
        desk.commit(task)
    assert desk.changed(task) == ["shared"]
    desk.merge(task)
    assert desk.files() == {"shared": "both\n", "other": "x\n"}


def test_a_kept_task_that_merges_the_base_shows_only_its_own_work(box, desk):
    task = desk.task()
    desk.commit(task, {"a": "1\n"})
    desk.merge(task, keep=True)
    box.commit({"a": "2\n", "other": "x\n"})
    desk.git(task, "merge", "-Xtheirs", "--no-edit", "main")
    desk.edit(task, {"a": "3\n"})
    assert desk.changed(task) == ["a"]
    desk.merge(task)
    assert desk.files() == {"a": "3\n", "other": "x\n"}


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
@pytest.mark.parametrize("folder", [".git/hooks", "githooks"])
def test_a_hook_that_refuses_stops_the_merge_with_its_output(box, desk, name, folder):
    if folder == "githooks":
        box.git("config", "core.hooksPath", folder)
    desk.hook(name, "echo not like this; exit 1", folder)
    assert "not like this" in refused(desk, desk.task({"a": "a\n"}), MuxError).output


def test_a_hook_that_the_agent_wrote_is_never_run(box, desk):
    box.git("config", "core.hooksPath", "githooks")
    task = desk.task({"githooks/pre-commit": f"#!/bin/sh\ntouch {box.root}/ran\n"})
    (desk.folder(task) / "githooks/pre-commit").chmod(0o755)
    desk.merge(task)
    assert not (box.root / "ran").exists()


def test_a_check_or_a_hook_has_only_an_agents_powers(box, desk):
    other = desk.task({"b": "b\n"})
    desk.configure(check=f"! mux discard {other}")
    desk.hook("pre-commit", f"! mux discard {other}")
    desk.merge(desk.task({"a": "a\n"}))
    assert desk.get(other).state is State.REVIEW


def test_an_agent_may_not_merge_or_undo(desk):
    task = desk.task({"a": "a\n"})
    agent = context(desk.ws, Actor("task 1", task))
    with pytest.raises(NotAllowed):
        merge_command(agent, [Merge(task_id=task)])
    desk.merge(task)
    with pytest.raises(NotAllowed):
        undo_command(agent, None)


@pytest.mark.parametrize("edit", ['check = "true"\n', None])
def test_an_agent_cannot_change_its_own_check(box, desk, edit):
    box.commit({".mux.toml": 'check = "test ! -f bad"\n'})
    box.mux("trust")
    task, later = desk.task({".mux.toml": edit, "bad": "x\n"}), desk.task({"bad": "y\n"})
    refused(desk, task, CheckFailed)
    desk.edit(task, {"bad": None})
    desk.merge(task)
    refused(desk, later, Untrusted)


def commit_during_check(box, files, *, once=True):
    """A check that moves `main` under the merge, and records what it saw."""
    box.write(box.root / "move.sh", "".join(f"echo {t} >>{name}\n" for name, t in files.items()))
    move = f"(cd {box.repo}; sh ../move.sh; git add -A; git commit -qm Meanwhile)"
    guard = f"mkdir {box.root}/moved 2>/dev/null" if once else "true"
    return f"echo * >>{box.root}/seen; if {guard}; then {move}; fi"


def test_a_target_that_moves_during_the_check_is_merged_and_checked_again(box, desk):
    desk.configure(check=commit_during_check(box, {"theirs": "x"}))
    desk.merge(desk.task({"mine": "y\n"}))
    assert desk.files() == {"mine": "y\n", "theirs": "x\n"}
    assert (box.root / "seen").read_text() == "README.md mine\nREADME.md mine theirs\n"
    assert desk.status() == ""


def test_a_target_that_moves_into_a_conflict_keeps_the_users_commit(box, desk):
    desk.configure(check=commit_during_check(box, {"same": "theirs"}))
    with pytest.raises(Conflict):
        desk.merge(desk.task({"same": "mine\n"}))
    assert (desk.files(), desk.status()) == ({"same": "theirs\n"}, "")


def test_a_target_that_never_stands_still_is_given_up_on(box, desk):
    desk.configure(check=commit_during_check(box, {"theirs": "x"}, once=False))
    with pytest.raises(MuxError, match="keeps moving"):
        desk.merge(desk.task({"mine": "y\n"}))
    assert (list(desk.files()), desk.status()) == (["theirs"], "")


def test_work_written_during_the_check_stays_in_the_worktree(desk):
    task = desk.task({"a": "a\n"})
    desk.configure(check=f"echo late >{desk.folder(task)}/late")
    assert "changed since" in desk.merge(task).result
    assert desk.files() == {"a": "a\n"}
    assert (desk.get(task).state, desk.changed(task)) == (State.REVIEW, ["late"])


def test_a_task_discarded_while_queued_does_not_land_even_if_brought_back(desk):
    task = desk.task({"a": "a\n"})
    landing = desk.request(task)
    desk.discard(task)
    desk.undo()
    assert "discarded" in queue.wait_for(desk.ws, [landing])[0].result
    assert desk.files() == {}


def test_the_users_unrelated_edits_survive_and_stay_out_of_the_commit(box, desk):
    box.commit({"staged": "0\n", "unstaged": "0\n"})
    task = desk.task({"a": "a\n"})
    box.write("staged", "1\n")
    box.git("add", "staged")
    for name in ("staged", "unstaged", "untracked"):
        box.write(name, "2\r\n")
    before = desk.status()
    desk.merge(task)
    assert desk.files() == {"a": "a\n", "staged": "0\n", "unstaged": "0\n"}
    assert desk.status() == before
    assert box.git("show", ":staged") == "1"
    assert {(box.repo / n).read_bytes() for n in ("staged", "unstaged", "untracked")} == {b"2\r\n"}


@pytest.mark.parametrize(
    "kind", ["unstaged", "staged", "staged only", "untracked", "ignored", "folder", "parent"]
)
def test_the_users_edits_in_the_way_are_named_with_their_checkout(box, desk, kind):
    box.commit({"tracked": "0\n"})
    task = desk.task({"tracked": "agent\n", "new": "agent\n", "dir/file": "agent\n"})
    names = {"untracked": "new", "ignored": "new", "folder": "new/inside", "parent": "dir"}
    name = names.get(kind, "tracked")
    box.write(name, "user\n")
    if kind.startswith("staged"):
        box.git("add", name)
    if kind == "staged only":
        box.write(name, "0\n")
    if kind == "ignored":
        box.write(".gitignore", "new\n")
    assert f"{box.repo} are in the way: {name}" in refused(desk, task, MuxError).message


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_the_user_hid_from_git_is_not_overwritten(box, desk, flag):
    box.commit({"settings": "0\n"})
    task = desk.task({"settings": "agent\n", "a": "a\n"})
    box.git("update-index", flag, "settings")
    box.write("settings", "the user's\n")
    assert "settings" in refused(desk, task, MuxError).output


def test_a_checkout_that_fails_half_way_is_put_back(box, desk):
    box.commit({"a": "0\n", "gone": "0\n", "z": "0\n"})
    task = desk.task({"a": "1\n", "b": "1\n", "gone": None, "z": "poison\n"})
    box.write(".git/info/attributes", "z filter=picky\n")
    for key, value in {"clean": "cat", "smudge": "grep -v poison", "required": "true"}.items():
        box.git("config", f"filter.picky.{key}", value)
    assert "picky" in refused(desk, task, MuxError).output


def test_a_brief_lock_on_the_users_index_is_waited_for(box, desk, mocker):
    task = desk.task({"a": "a\n"})
    lock = box.write(".git/index.lock")
    os.utime(box.repo / "README.md", (1, 1))
    mocker.patch("mux.git.runner.time").sleep.side_effect = lambda _: lock.unlink()
    desk.merge(task)
    assert (desk.files(), desk.status()) == ({"a": "a\n"}, "")


def test_a_rebase_of_the_target_is_not_disturbed(box, desk):
    box.commit({"x": "x\n"})
    task = desk.task({"a": "a\n"})
    box.git("rebase", "--exec", "false", "HEAD~", code=1)
    assert "rebase of `main`" in refused(desk, task, MuxError).message


@pytest.mark.parametrize("linked", [False, True])
def test_work_lands_on_its_base_whatever_is_checked_out(box, desk, linked):
    task = desk.task({"a": "a\n"})
    box.git("checkout", "--quiet", "-b", "other")
    elsewhere = box.root / "elsewhere"
    if linked:
        box.git("worktree", "add", "--quiet", elsewhere, "main")
    before = desk.picture(box.repo)
    desk.merge(task)
    assert desk.files() == {"a": "a\n"}
    assert desk.picture(box.repo) == before
    if linked:
        assert ((elsewhere / "a").read_text(), desk.status(elsewhere)) == ("a\n", "")


def test_into_lands_only_the_tasks_own_change_on_another_branch(box, desk):
    box.git("branch", "release")
    box.commit({"unreleased": "x\n"})
    task = desk.task({"fix": "y\n"})
    for wrong in ("nowhere", "main~1", desk.get(task).branch):
        refused(desk, task, BadInput, into=wrong)
    desk.merge(task, into="release", message="Backport $(it)\n\n# 12")
    assert (desk.files("release"), desk.files()) == ({"fix": "y\n"}, {"unreleased": "x\n"})
    assert box.git("log", "-1", "--format=%B", "release") == "Backport $(it)\n\n# 12"


@pytest.mark.parametrize("clash", [False, True])
def test_merges_at_the_same_moment_run_one_at_a_time(box, desk, clash):
    names = ["same", "same"] if clash else ["a", "b"]
    tasks = [desk.task({name: f"{number}\n"}) for number, name in enumerate(names)]
    start, outcomes = threading.Barrier(2), {}

    def merge(task):
        own = Desk(box)
        start.wait()
        try:
            outcomes[task] = own.merge(task).landed_as
        except Conflict:
            outcomes[task] = None

    threads = [threading.Thread(target=merge, args=[task]) for task in tasks]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    winners = [number for number, task in enumerate(tasks) if outcomes[task]]
    assert len(winners) == (1 if clash else 2)
    assert desk.files() == {names[number]: f"{number}\n" for number in winners}
    assert desk.status() == ""


def test_odd_file_names_land_conflict_and_come_back(box, desk):
    box.commit({".gitignore": "*.log\n"})
    ours = dict.fromkeys(ODD_NAMES, "ours\n")
    first, second = desk.task(ours), desk.task(dict.fromkeys(ODD_NAMES, "theirs\n"))
    desk.edit(first, {".gitignore": "", f"{ODD_NAMES[-1]}.log": "secret\n"})
    before = desk.picture(desk.folder(first))
    desk.merge(first, anyway=True)
    assert desk.files() == {".gitignore": "", **ours}
    assert desk.get(first).files == len(ours) + 1
    assert "日本語" in refused(desk, second, Conflict).output
    desk.undo()
    assert desk.picture(desk.folder(first)) == before
    assert desk.status() == ""


def test_links_modes_and_a_folder_that_becomes_a_file_land(box, desk):
    box.commit({"folder/file": "x\n", "file": "x\n", "script": "x\n"})
    task = desk.task({"folder/file": None, "file": None, "file/inside": "y\n"})
    folder = desk.folder(task)
    (folder / "folder").rmdir()
    (folder / "folder").symlink_to("file")
    (folder / "script").chmod(0o755)
    desk.merge(task)
    assert desk.files() == {"folder": "file", "file/inside": "y\n", "script": "x\n"}
    assert os.access(box.repo / "script", os.X_OK)
    desk.undo()
    assert ((box.repo / "folder/file").read_text(), desk.status()) == ("x\n", "")


def test_a_task_with_no_changes_is_closed_without_a_commit(desk):
    tip, task = desk.tip(), desk.task()
    assert desk.merge(task).result == "had nothing to merge"
    assert (desk.tip(), desk.get(task).state) == (tip, State.DONE)


def test_a_merge_says_how_far_the_target_is_ahead_of_its_remote(box, desk):
    assert "ahead" not in desk.merge(desk.task({"a": "a\n"})).result
    box.git("init", "-q", "--bare", remote := box.root / "remote.git")
    box.git("remote", "add", "origin", remote)
    box.git("push", "-qu", "origin", "main")
    for name, said in (("b", "1 commit"), ("c", "2 commits")):
        merged = box.mux("merge", desk.task({name: "x\n"})).stdout
        assert f"main is {said} ahead of origin/main" in merged
