"""A worktree that mux did not make becomes a task, and stays its owner's."""

import shutil
from pathlib import Path

import pytest

from tests.support.steps import say, write
from tests.support.tui import Text


@pytest.fixture
def agent(box):
    return box.agent()


@pytest.fixture
def folder(box, agent):
    """It has a commit, a staged file, an edit, an untracked file and an ignored one."""
    box.commit({".gitignore": "*.log\n"})
    box.git("worktree", "add", "--quiet", "-b", "topic", folder := box.root / "my work")
    box.commit({"committed": "1\n"}, "Add the first part", cwd=folder)
    for name in ("staged", "README.md", "untracked", "run.log"):
        box.write(name, f"{name}\n", cwd=folder)
    box.git("add", "staged", cwd=folder)
    return folder


WORK = ["README.md", "committed", "staged", "untracked"]


def as_it_is(box, folder):
    files = {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
    git = [box.git(*words, cwd=folder) for words in (["status", "-sb"], ["rev-parse", "HEAD"])]
    return files, git, sorted(path.name for path in folder.parent.glob(".*"))


def adopted(box, *args, **options):
    task = int(box.mux("adopt", *args, **options).stdout)
    box.wait(task, state="review")
    return task


def test_it_is_checked_merged_and_undone_and_its_files_never_change(box, folder, lines):
    hooks = 'hooks = { post_create = "echo made >>~/ran", pre_remove = "echo removed >>~/ran" }'
    box.config(f'setup = "echo $PWD >>~/ran"\ncheck = "test -e untracked"\n{hooks}')
    box.commit({"meanwhile": "1\n"})
    before = as_it_is(box, folder)
    (listed,) = box.json("adopt")
    assert (listed["kind"], listed["name"], listed["detail"]) == (
        "worktree",
        str(folder),
        "on topic",
    )

    task = box.show(adopted(box, folder))
    assert [task[key] for key in ("worktree", "branch", "base")] == [str(folder), "topic", "main"]
    assert (task["in_place"], task["commit_message"].strip()) == (True, "Add the first part")
    assert (box.json("diff", 1)["files"], box.json("adopt")) == (WORK, [])
    assert f"{folder} stays" in box.mux("merge", 1).stdout
    assert box.git("diff", "--name-only", "HEAD^").split() == WORK
    files, (status, _), _ = as_it_is(box, folder)
    assert (files, status) == (before[0], "## topic")

    assert f"its worktree is still {folder}" in box.mux("undo").stdout
    assert as_it_is(box, folder) == before
    assert not (box.repo / "untracked").exists()
    assert box.json("diff", 1)["files"] == WORK
    assert f"{folder} stays as it is" in box.mux("discard", 1).stdout
    box.mux("gc", "--older-than", "0")
    box.mux("purge", "--yes")
    assert as_it_is(box, folder) == before
    assert not list(box.repo.glob(".git/worktrees/*/mux-*"))
    assert [Path(line).name for line in lines("ran")] == ["mux-landing"]


def test_a_purge_leaves_an_open_one_alone(box, folder):
    before, branches = as_it_is(box, folder), box.git("branch")
    adopted(box, folder)
    box.mux("purge", "--yes")
    assert (as_it_is(box, folder), box.git("branch")) == (before, branches)


def test_from_inside_it_on_a_detached_head_it_gets_a_branch_that_is_kept(box, folder):
    box.git("switch", "--quiet", "--detach", cwd=folder)
    box.commit({"detached": "1\n"}, cwd=folder)
    (folder / "deep").mkdir()
    task = box.show(adopted(box, ".", cwd=folder / "deep"))
    assert (task["base"], task["branch"], task["changes"]["files"]) == ("main", "mux/1-my-work", 5)
    box.mux("merge", 1)
    assert box.git("branch", "--show-current", cwd=folder) == "mux/1-my-work"


def test_its_agent_goes_on_there_and_a_rewind_keeps_what_it_came_with(box, folder, agent):
    adopted(box, folder)
    assert agent.messages() == []
    box.mux("send", 1, agent.on("More", write("more"), say("Done.")))
    box.mux("wait", 1, "--for", "review")
    assert (folder / "more").exists()
    box.mux("rewind", 1, 0, "--no-send")
    assert box.json("diff", 1)["files"] == WORK


def test_the_radar_sees_it(box, folder, agent):
    adopted(box, folder)
    box.wait(box.new(agent.on("Other", write("untracked", "else\n"), say("."))), state="review")
    assert box.json("conflicts") == [{"tasks": [1, 2], "files": ["untracked"]}]


@pytest.mark.parametrize("change", ["reset", "go on", "remove"])
def test_an_undo_brings_the_work_back_elsewhere_once_the_owner_has_moved_on(box, folder, change):
    adopted(box, folder)
    box.mux("merge", 1)
    if change == "remove":
        box.git("worktree", "remove", "--force", folder)
    elif change == "reset":
        box.run("sh", "-c", "git reset -q --hard main~ && git clean -qfd", cwd=folder)
    else:
        box.write("next thing", cwd=folder)
    before = folder.exists() and as_it_is(box, folder)

    assert f"{folder} has changed and is left alone" in box.mux("undo").stdout
    assert (box.worktree(1).parent.name, box.show(1)["in_place"]) == ("repo.mux", False)
    assert box.json("diff", 1)["files"] == WORK
    box.mux("discard", 1)
    assert (folder.exists() and as_it_is(box, folder)) == before
    assert box.git("branch", "--list", "topic")


def test_adopted_again_after_its_merge_only_the_new_work_counts(box, folder):
    adopted(box, folder)
    box.mux("merge", 1)
    box.write("untracked", "a second version\n", cwd=folder)
    assert box.json("diff", adopted(box, folder))["files"] == ["untracked"]
    box.mux("merge", 2)
    assert (box.repo / "untracked").read_text() == "a second version\n"


@pytest.mark.parametrize(
    "since",
    [
        "true",
        "git reset -q --hard && git clean -qfd",
        "git stash -qu",
        "git commit -q --amend -m Reworded && git checkout -q .",
        "git reset -q --hard HEAD~ && git clean -qfd",
        "git reset -q --soft HEAD~",
        "git stash -qu && git merge -q --no-edit main~",
        "git merge -q --no-edit main",
    ],
)
@pytest.mark.parametrize("when", ["before", "after"])
def test_tidying_it_after_its_merge_takes_nothing_back_from_the_base(box, folder, since, when):
    box.commit({"meanwhile": "1\n"})
    adopted(box, folder)
    box.mux("merge", 1)
    if when == "after":
        box.mux("adopt", folder)
    box.run("sh", "-c", f"{since} && echo next >next", cwd=folder)
    if when == "before":
        box.mux("adopt", folder)
    assert box.json("diff", 2)["files"] == ["next"]
    box.mux("merge", 2)
    assert box.git("diff", "--name-status", "HEAD~") == "A\tnext"


@pytest.mark.parametrize("tidy", ["true", "git checkout -q ."])
def test_a_later_edit_of_a_merged_file_lands_beside_the_first(box, folder, tidy):
    box.commit({"list": "a\nb\nc\nd\n"}, cwd=folder)
    box.write("list", "A\nb\nc\nd\n", cwd=folder)
    adopted(box, folder)
    box.mux("merge", 1)
    box.run("sh", "-c", f"{tidy} && echo e >>list", cwd=folder)
    box.mux("merge", adopted(box, folder))
    assert box.git("diff", "--numstat", "HEAD~") == "1\t0\tlist"
    assert (box.repo / "list").read_text() == "A\nb\nc\nd\ne\n"


def test_a_merged_file_that_is_then_deleted_there_goes(box, folder):
    adopted(box, folder)
    box.mux("merge", 1)
    (folder / "untracked").unlink()
    box.mux("merge", adopted(box, folder))
    assert box.git("diff", "--name-status", "HEAD~") == "D\tuntracked"


def land(box, folder, commands, *options):
    """Do that in the folder, adopt it and merge it. Returns what that changed on the base."""
    box.run("sh", "-c", commands, cwd=folder)
    before = box.git("rev-parse", "HEAD")
    box.mux("merge", adopted(box, folder), *options)
    return box.git("diff", "--name-status", "--no-renames", before).split()


def test_tidying_takes_nothing_back_after_an_undo_either(box, folder):
    land(box, folder, "true")
    land(box, folder, "echo 1 >next && git add next && git commit -qm Next next")
    box.mux("undo")
    box.run("sh", "-c", "git reset -q --hard && git clean -qfd", cwd=folder)
    assert box.json("diff", 2)["files"] == ["next"]


@pytest.mark.parametrize("between", ["move", "another branch", "stash"])
def test_what_the_base_has_reverted_does_not_land_again(box, folder, between):
    land(box, folder, "true")
    box.git("revert", "--no-edit", "HEAD")
    if between == "move":
        box.git("worktree", "move", folder, folder := box.root / "moved")
    else:
        switch = "git switch -qc hot main" if between == "another branch" else "true"
        fix = f"git stash -qu && {switch} && echo 1 >fix && git add fix && git commit -qm Fix"
        assert land(box, folder, fix) == ["A", "fix"]
        box.git("switch", "--quiet", "topic", cwd=folder)
    assert land(box, folder, "echo 1 >next") == ["A", "next"]


@pytest.mark.parametrize("how", ["--squash", "--rebase", "--no-ff"])
def test_merged_files_can_be_renamed_and_changed_back_in_later_rounds(box, folder, how):
    land(box, folder, "true", how)
    assert land(box, folder, "mv untracked renamed", how) == ["A", "renamed", "D", "untracked"]
    assert land(box, folder, "echo second >README.md", how) == ["M", "README.md"]
    assert land(box, folder, "echo README.md >README.md", how) == ["M", "README.md"]
    assert (box.repo / "README.md").read_text() == "README.md\n"


def test_a_new_empty_file_is_no_rename_of_one_that_was_cleaned_away(box, folder):
    land(box, folder, "mkdir a && touch a/__init__.py")
    again = "git clean -qfd && mkdir b && touch b/__init__.py"
    assert land(box, folder, again) == ["A", "b/__init__.py"]


@pytest.mark.parametrize(
    ("first", "tidy"),
    [
        ("git mv list renamed", "git reset -q --hard"),
        ("git mv list renamed", "git stash -qu"),
        ("sed -i.log s/a/A/ list && git add list && sed -i.log s/d/D/ list", "git checkout -q ."),
        ("rm list", "git checkout -q ."),
    ],
)
def test_no_part_of_a_merged_edit_is_taken_back_by_tidying(box, folder, first, tidy):
    box.commit({"list": "a\nb\nc\nd\n"})
    box.git("merge", "--quiet", "--autostash", "--no-edit", "main", cwd=folder)
    land(box, folder, first)
    assert land(box, folder, f"{tidy} && echo 1 >next") == ["A", "next"]


@pytest.mark.parametrize(
    "rewrite", ["git commit -qa --amend -m Tidy", "git reset -q --soft HEAD~2; git commit -qam All"]
)
def test_what_a_rewrite_of_the_merged_commit_takes_out_goes(box, folder, rewrite):
    land(box, folder, "printf 'debug\\nfix\\n' >>README.md")
    box.git("rm", "--quiet", "staged")
    box.commit()
    change = f"sed -i.log /debug/d README.md; rm untracked; {rewrite}"
    assert land(box, folder, change) == ["M", "README.md", "D", "untracked"]
    assert (box.repo / "README.md").read_text() == "README.md\nfix\n"


def test_a_new_commit_after_a_hard_reset_takes_nothing_out(box, folder):
    land(box, folder, "true")
    again = "git reset -q --hard HEAD~; echo 1 >next; git add next; git commit -qm Next"
    assert land(box, folder, again) == ["A", "next"]


@pytest.mark.parametrize("end", ["\n", "\0"], ids=["text", "binary"])
def test_another_version_of_one_file_after_a_hard_reset_is_no_rewrite(box, folder, end):
    box.commit({"version": f"1{end}"}, cwd=folder)
    box.write("version", f"2{end}", cwd=folder)
    land(box, folder, "true")
    box.git("reset", "--quiet", "--hard", "HEAD~", cwd=folder)
    box.commit({"version": f"3{end}"}, cwd=folder)
    assert box.json("diff", adopted(box, folder))["files"] == ["version"]
    assert "conflicts with `main`" in box.mux("merge", 2, code=4).stderr


def test_an_amend_that_keeps_half_of_the_only_change_is_a_rewrite(box, folder):
    box.commit(cwd=folder)
    land(box, folder, "printf 'debug\\nfix\\n' >>README.md")
    land(box, folder, "sed -i.log /debug/d README.md; git commit -qa --amend -m Tidy")
    assert (box.repo / "README.md").read_text() == "README.md\nfix\n"


def test_a_stash_of_newer_work_lands_in_the_round_that_brings_it_back(box, folder):
    land(box, folder, "true")
    fix = "echo more >>untracked && git stash -qu && echo 1 >fix"
    assert land(box, folder, fix) == ["A", "fix"]
    assert land(box, folder, "git stash pop -q") == ["M", "untracked"]
    assert (box.repo / "untracked").read_text() == "untracked\nmore\n"


def test_what_did_not_land_is_not_committed_there(box, folder):
    box.commit({".gitignore": "*.log\nnotes\n"})
    assert "notes" not in land(box, folder, "echo mine >notes")
    assert box.git("status", "--short", cwd=folder) == "?? notes"


def test_a_merge_that_was_left_open_there_is_concluded(box, folder):
    box.commit({"committed": "theirs\n"})
    adopted(box, folder)
    box.run(
        "sh", "-c", "git reset -q; git merge main; echo both >committed; git add -u", cwd=folder
    )
    theirs = box.git("rev-parse", "main")
    box.mux("merge", 1)
    assert box.git("status", "--short", cwd=folder) == ""
    assert box.git("rev-parse", "HEAD^2", cwd=folder) == theirs
    assert land(box, folder, "echo 1 >next") == ["A", "next"]


def test_an_undo_leaves_the_commit_there_once_it_is_pushed(box, folder):
    box.git("init", "--quiet", "--bare", remote := box.root / "remote.git")
    box.git("remote", "add", "origin", remote)
    land(box, folder, "true")
    box.git("push", "--quiet", "origin", "topic")
    before = as_it_is(box, folder)
    box.mux("undo")
    assert (as_it_is(box, folder), box.worktree(1)) == (before, folder)
    assert box.json("diff", 1)["files"] == WORK


def test_a_copy_of_the_repository_cannot_adopt_the_original_s_worktree(box, folder):
    copy = shutil.copytree(box.repo, box.root / "copy")
    assert box.json("adopt", cwd=copy) == []
    assert "no worktree of this repository" in box.mux("adopt", folder, cwd=copy, code=2).stderr


def test_what_only_the_base_s_upstream_has_is_not_its_work(box, agent):
    box.git("clone", "--quiet", "--bare", box.repo, remote := box.root / "remote.git")
    box.git("remote", "add", "origin", remote)
    box.commit({"theirs": "1\n"})
    box.git("push", "--quiet", "--set-upstream", "origin", "main")
    box.git("reset", "--quiet", "--hard", "HEAD^")
    box.git("worktree", "add", "--quiet", "-b", "topic", folder := box.root / "w", "origin/main")
    box.commit({"mine": "1\n"}, cwd=folder)
    assert box.json("diff", adopted(box, folder))["files"] == ["mine"]


def test_if_its_owner_removes_it_the_work_comes_back_in_a_folder_of_mux_s(box, folder):
    adopted(box, folder)
    box.mux("stop", 1)
    box.git("worktree", "remove", "--force", folder)
    box.mux("resume", 1)
    assert (box.worktree(1).parent.name, folder.exists()) == ("repo.mux", False)
    assert box.json("diff", 1)["files"] == WORK


def test_a_merge_says_that_its_folder_was_removed(box, folder):
    adopted(box, folder)
    box.mux("stop", 1)
    box.git("worktree", "remove", "--force", folder)
    assert "its worktree is gone, so this is its last snapshot" in box.mux("merge", 1).stdout


def test_one_inside_the_checkout_follows_a_move_and_a_copy_leaves_it_to_the_original(box, agent):
    box.git("worktree", "add", "--quiet", "-b", "topic", folder := box.repo / ".claude/worktrees/a")
    box.write("new", "1\n", cwd=folder)
    adopted(box, folder)
    box.mux("down")
    box.repo = box.repo.rename(box.root / "moved")
    assert box.worktree(1) == box.repo / ".claude/worktrees/a"
    copy = shutil.copytree(
        box.repo, box.root / "copy", ignore=shutil.ignore_patterns("bell", "*.sock")
    )
    box.mux("merge", 1, cwd=copy)
    assert (copy / ".claude/worktrees/a/new").exists()
    assert box.json("diff", 1)["files"] == ["new"]


def test_a_reopened_one_gets_a_folder_of_mux_s_and_its_agent_is_told(box, folder, agent):
    adopted(box, folder)
    box.mux("send", 1, agent.on("More", write("more"), say("Done.")))
    box.mux("wait", 1, "--for", "review")
    box.mux("merge", 1)
    box.mux("resume", 1)
    box.wait(1, status="idle")
    assert box.worktree(1).parent.name == "repo.mux"
    assert f"has moved from {folder}" in agent.messages()[-1]


def test_unattended_merging_leaves_it_alone_until_its_agent_has_finished_a_turn(box, folder):
    adopted(box, folder)
    box.mux("run", "--merge", code=7)
    assert box.show(1)["state"] == "review"


def test_a_failed_start_loses_nothing_and_says_how_to_go_on(box, folder, agent):
    agent.configure(exit_at_start=(3, "no login"))
    before = as_it_is(box, folder)
    assert "`mux start 1` tries again" in box.mux("adopt", folder, code=1).stderr
    assert as_it_is(box, folder) == before
    agent.configure(exit_at_start=None)
    box.mux("start", 1)
    box.wait(1, state="review", worktree=str(folder))


def test_what_cannot_be_adopted_is_refused_and_leaves_no_card(box, folder, agent):
    def refusal(*args, code=2):
        return box.mux("adopt", *args, code=code).stderr

    assert "--with-changes" in refusal(box.repo)
    assert "there is no folder" in refusal("nowhere")
    assert "no worktree of this repository" in refusal(box.make_repo("other"))
    assert "is the base" in refusal(folder, "--base", "topic")
    assert "no agent named" in refusal(folder, "-a", "nobody")
    assert "rule each other out" in refusal(folder, "--pr", 1)
    assert "no remote on GitHub" in refusal("--pr", 1)
    box.git("bisect", "start", cwd=folder)
    assert "a bisect is under way" in refusal(folder, code=1)
    box.git("bisect", "reset", cwd=folder)
    assert box.json("ls", "--all") == []
    task = adopted(box, folder)
    assert f"of task {task} already" in refusal(folder)
    assert "already" in refusal(box.worktree(box.new("--title", "Own")))
    as_an_agent = {"MUX_TASK": task, "MUX_RUN": box.state}
    assert "an agent may not" in box.mux("adopt", folder, env=as_an_agent, code=1).stderr


def test_the_board_offers_it(box, folder, tui):
    ui = tui()
    ui.press("+")
    ui.wait_for("Adopt in repo", "Worktrees", "my work topic")
    ui.press(Text("topic"), "enter")
    ui.wait_for("It is task 1, in its own folder as before")
    ui.wait_in("Review", 1)
    ui.press("+")
    ui.wait_for("Nothing to adopt")


def test_a_sync_and_a_rewind_keep_what_its_owner_has_staged(box, folder):
    box.write("staged", "edited since\n", cwd=folder)
    box.git("rm", "--quiet", "--cached", "committed", cwd=folder)
    staging = box.git("diff", "--cached", cwd=folder)
    adopted(box, folder)
    box.commit({"meanwhile": "1\n"})
    box.mux("sync", 1)
    box.write("later", cwd=folder)
    box.mux("rewind", 1, 0, "--no-send")
    assert [(folder / name).exists() for name in ("meanwhile", "later")] == [True, False]
    assert box.git("diff", "--cached", cwd=folder) == staging

    box.commit({"staged": "theirs\n"})
    before = as_it_is(box, folder)
    assert "a staged version of staged differs" in box.mux("sync", 1, code=1).stderr
    assert as_it_is(box, folder) == before


@pytest.mark.parametrize("is_made_anew", [False, True])
def test_other_work_in_its_folder_does_not_land_as_the_task(box, folder, is_made_anew):
    box.mux("stop", adopted(box, folder))
    if is_made_anew:
        box.git("worktree", "remove", "--force", folder)
        box.git("worktree", "add", "--quiet", "-b", "hotfix", folder)
    else:
        box.git("stash", "--quiet", "--include-untracked", cwd=folder)
        box.git("switch", "--quiet", "-c", "hotfix", "main", cwd=folder)
    box.write("hot", cwd=folder)
    assert "adopted on `topic` and is now on `hotfix`" in box.mux("merge", 1, code=7).stderr
    box.mux("discard", 1)
    box.mux("merge", adopted(box, folder))
    assert box.git("show", "--format=%s", "--name-only").split() == ["hotfix", "hot"]


@pytest.fixture
def stack(box, agent):
    """Two adopted branches. The upper one takes out a file and a line that the lower one adds."""
    lower, upper = box.root / "lower", box.root / "upper"
    box.git("worktree", "add", "--quiet", "-b", "lower", lower)
    box.commit({"lib": "debug\ncode\n", "scratch": "1\n"}, "Add the library", cwd=lower)
    box.git("worktree", "add", "--quiet", "-b", "upper", upper, "lower")
    (upper / "scratch").unlink()
    box.commit({"lib": "code\n", "app": "1\n"}, "Add the app", cwd=upper)
    box.commit({"meanwhile": "1\n"})
    return adopted(box, lower), adopted(box, upper)


@pytest.mark.parametrize("how", ["--squash", "--rebase", "--no-ff"])
@pytest.mark.parametrize("merges", ["1, 2", "1 2", "2, 1", "2 1"])
def test_stacked_branches_land_as_the_upper_one_in_any_order(box, stack, merges, how):
    for ids in merges.split(", "):
        box.mux("merge", *ids.split(), how)
    assert box.git("ls-files").split() == ["README.md", "app", "lib", "meanwhile"]
    assert (box.repo / "lib").read_text() == "code\n"


def test_the_upper_branch_is_measured_from_the_lower_while_that_is_merged(box, stack):
    assert box.json("diff", 2)["files"] == ["app", "lib"]
    box.mux("merge", 1)
    assert box.json("diff", 2)["files"] == ["app", "lib", "scratch"]
    box.mux("merge", 2)
    assert box.git("log", "-1", "--format=%B") == "Add the app"
    box.mux("undo")
    assert box.json("diff", 2)["files"] == ["app", "lib", "scratch"]
    box.mux("undo")
    assert box.json("diff", 2)["files"] == ["app", "lib"]


def test_a_sync_of_the_upper_branch_keeps_what_it_takes_out(box, stack):
    box.mux("merge", 1)
    box.mux("sync", 2)
    assert box.json("diff", 2)["files"] == ["app", "lib", "scratch"]
    box.mux("merge", 2)
    assert box.git("ls-files").split() == ["README.md", "app", "lib", "meanwhile"]


def test_a_task_that_took_in_another_s_branch_is_measured_from_it_too(box, agent):
    lower, upper = (box.worktree(box.new("--title", name)) for name in ("Lower", "Upper"))
    box.commit({"lib": "1\n", "scratch": "1\n"}, cwd=lower)
    box.git("merge", "--quiet", box.show(1)["branch"], cwd=upper)
    (upper / "scratch").unlink()
    box.wait(1, status="idle")
    box.wait(2, status="idle")
    box.mux("merge", 1)
    box.mux("merge", 2)
    assert box.git("ls-files").split() == ["README.md", "lib"]


def test_a_round_that_was_undone_and_discarded_is_unmerged_work_again(box, folder):
    land(box, folder, "true")
    box.write("second", cwd=folder)
    adopted(box, folder)
    assert "task 2 builds on this work, and would land without it" in box.mux("undo").stdout
    box.mux("merge", 2)
    assert box.git("diff", "--name-only", "HEAD~") == "second"
    box.mux("discard", 1)
    assert land(box, folder, "true")[1::2] == WORK
    assert land(box, folder, "rm untracked") == ["D", "untracked"]


def test_an_undone_round_that_a_later_one_has_landed_stays_merged(box, folder):
    land(box, folder, "true")
    box.write("second", cwd=folder)
    box.mux("undo")
    assert set(land(box, folder, "true")[1::2]) == {*WORK, "second"}
    land(box, folder, "echo 1 >third")
    box.mux("discard", 1)
    assert land(box, folder, "rm untracked") == ["D", "untracked"]


@pytest.mark.parametrize(
    ("options", "subject"), [((), "Fix a typo"), (("--title", "Mine"), "Mine")]
)
def test_only_a_typed_title_comes_before_its_agent_s_message(box, agent, options, subject):
    box.git("worktree", "add", "--quiet", "-b", "topic", folder := box.root / "w")
    adopted_id = int(box.mux("adopt", folder, *options).stdout)
    reply = say("Done. <commit-message>Fix a typo</commit-message>")
    box.mux("send", adopted_id, agent.on("More", write("more"), reply))
    box.mux("wait", 1, "--for", "review")
    box.mux("merge", 1)
    assert box.git("log", "-1", "--format=%s") == subject
