"""Hooks and the check behave as in the user's own checkout, and cannot damage it."""

import os
import shutil

import pytest

from mux.errors import MuxError
from mux.merge import scratch
from mux.worktrees import folders, ports
from tests.support.desk import Desk

QUESTIONS = """
git branch --show-current
git rev-parse --abbrev-ref HEAD @{upstream} origin/HEAD
git rev-parse HEAD --git-dir --is-inside-work-tree
git diff --cached --name-status
git status --porcelain
git describe --tags
git remote -v
git config user.email
git config --get-all odd.Sub.Section.key
git config --type=bool odd.alone
git config core.hooksPath
git check-ignore private.txt
git check-attr mine a
echo "$GIT_AUTHOR_NAME $GIT_AUTHOR_EMAIL $GIT_INDEX_FILE"
env | grep -o '^GIT_[A-Z_]*' | sort
"""
ORDINARY_COMMANDS = """set -e
(cd "$(mktemp -d)"; git init -q; git config user.name Nobody; git commit -q --allow-empty -m Test)
git config some.setting changed
git tag -d v1; git tag v2; git branch -D side; git branch made
echo more >>README.md; git stash -q --keep-index; git stash clear
git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now
"""


def users_things(box):
    asked = [("config", "--list"), ("stash", "list"), ("tag",), ("branch", "--list", "[sm]*e")]
    return [box.git(*args) for args in (*asked, ("status", "--porcelain"))]


def test_a_hook_sees_what_it_sees_in_the_users_own_commit(box, desk):
    box.git("clone", "-q", "--bare", box.repo, remote := box.root / "remote.git")
    box.git("remote", "add", "origin", remote)
    box.git("fetch", "-q", "origin")
    box.git("remote", "set-head", "origin", "main")
    box.git("branch", "-u", "origin/main")
    box.git("tag", "-a", "v1", "-m", "One")
    box.write(box.home / "work.inc", "[user]\nemail = work@example.invalid\n[odd]\nalone\n")
    box.git("config", "--global", f"includeIf.gitdir:{box.repo}/.path", "~/work.inc")
    box.git("config", "--global", "odd.Sub.Section.key", "global")
    box.git("config", "odd.Sub.Section.key", ' a "quoted" \\ value; #\nof two lines')
    box.write(".git/info/exclude", "private.txt\n")
    box.write(".git/info/attributes", "a mine\n")
    desk.hook("pre-commit", f"exec >~/seen 2>&1\n{QUESTIONS}")
    task = desk.task({"a": "a\n"})
    box.commit({"a": "a\n"})
    own = (box.home / "seen").read_text()
    assert own.startswith("main\nmain\norigin/main\n")
    assert "work@example.invalid" in own
    box.git("reset", "-q", "--hard", "HEAD~")
    (box.home / "seen").unlink()
    desk.merge(task)
    assert (box.home / "seen").read_text() == own


def test_a_hook_that_reads_the_branch_sees_the_target(box, desk):
    box.git("branch", "release/1")
    desk.hook("commit-msg", 'echo "[$(git rev-parse --abbrev-ref HEAD)] Feature" >"$1"')
    desk.merge(desk.task({"a": "a\n"}), into="release/1")
    assert desk.subjects("release/1")[-1] == "[release/1] Feature"


@pytest.mark.parametrize("place", ["pre-commit", "check"])
def test_ordinary_git_commands_leave_the_users_repository_alone(box, desk, place):
    box.git("tag", "v1")
    box.git("branch", "side")
    box.write("README.md", "stashed")
    box.git("stash", "-q")
    script = box.write(box.root / "script", f"echo ran >>~/runs\n{ORDINARY_COMMANDS}")
    if place == "check":
        desk.configure(check=f"sh {script}")
    else:
        desk.hook(place, f'test "$(cat ~/runs)" != ran && sh {script}')
    before = users_things(box)
    desk.merge(desk.task({"a": "a\n"}))
    assert (users_things(box), desk.files()) == (before, {"a": "a\n"})
    assert (box.home / "runs").read_text() == "ran\n"  # Not again in the temporary repository.
    box.git("fsck", "--strict")


def test_what_a_hook_stages_outlives_the_clone(box, desk):
    desk.hook("pre-commit", "printf 'made\\0\\377' >new; echo A >a; git add new a; git write-tree")
    desk.merge(desk.task({"a": "a\n"}))
    assert desk.files() == {"a": "A\n", "new": os.fsdecode(b"made\0\xff")}
    box.git("fsck", "--strict")


def test_a_hook_that_finds_the_checkout_from_its_own_path_gets_the_work(desk):
    desk.hook("pre-commit", 'cd "$(dirname "$0")/../.." && test -e a')
    desk.merge(desk.task({"a": "a\n"}))


@pytest.mark.parametrize("layout", ["file", "link", "linked folder", "configured"])
def test_neither_the_work_nor_setup_replaces_the_users_hook(box, desk, layout):
    desk.hook("pre-commit", "echo the users; exit 1", "tools")
    box.commit()
    shutil.rmtree(hooks := box.repo / ".git/hooks")
    if layout == "linked folder":
        hooks.symlink_to("../tools")
    elif layout == "configured":
        box.git("config", "core.hooksPath", "tools")
    else:
        hooks.mkdir()
        (hooks / "pre-commit").symlink_to("../../tools/pre-commit")
    if layout == "file":
        (hooks / "pre-commit").unlink()
        shutil.copy(box.repo / "tools/pre-commit", hooks)
    desk.configure(setup="cp tools/pre-commit .git/hooks/; git config core.hooksPath tools")
    with pytest.raises(MuxError) as refused:
        desk.merge(desk.task({"tools/pre-commit": "#!/bin/sh\n"}))
    assert "the users" in refused.value.output


def test_a_remote_is_reached_by_a_relative_path_but_never_the_users_repository(box, desk):
    box.git("clone", "-q", "--bare", box.repo, box.root / "remote.git")
    box.git("remote", "add", "origin", "../remote.git")
    box.git("remote", "add", "myself", box.repo)
    desk.configure(check="git fetch origin && git push myself HEAD:refs/heads/pushed")
    desk.merge(desk.task({"a": "a\n"}))
    assert desk.tip("pushed") is None


@pytest.mark.parametrize("how", ["--depth=1", "--filter=blob:none", "--sparse"])
def test_the_check_has_the_whole_tree_and_the_history_of_a_reduced_clone(box, how):
    box.commit({"deep/file": "old\n"})
    box.commit({"deep/file": "new\n"})
    box.git("config", "uploadpack.allowFilter", "true")
    box.git("clone", "-q", how, f"file://{box.repo}", box.root / "reduced")
    box.repo = box.root / "reduced"
    desk = Desk(box)
    desk.configure(check="git log -p >/dev/null && grep new deep/file")
    desk.merge(desk.task({"a": "a\n"}))
    desk.ws.board.close()
    box.git("fsck")


def test_a_filter_finds_git_crypts_keys(box, desk):
    box.write(".git/git-crypt/keys/default", "made-up key\n")
    desk.configure(check='grep made-up "$(git rev-parse --git-dir)/git-crypt/keys/default"')
    desk.merge(desk.task({"a": "a\n"}))


def test_the_users_gc_during_a_check_spares_what_is_being_checked(box, desk):
    desk.configure(check=f"git -C {box.repo} gc -q --prune=now && git show HEAD")
    landing = desk.merge(desk.task({"a": "a\n"}))
    assert "flaky" not in landing.result
    assert not desk.ws.git.refs("refs/mux/scratch")


def test_mux_in_a_check_reaches_the_users_board(desk):
    task = desk.task({"a": "a\n"}, title="A telling title")
    desk.configure(check=f"mux show {task} | grep 'A telling title'")
    desk.merge(task)


def test_no_task_gets_the_ports_of_the_check(box, desk):
    ws, record = desk.ws, desk.ws.location.common / "worktrees/other"
    for folder in (record, scratch.folder(ws) / ".git"):
        folder.mkdir(parents=True)
    assert ports.first_of(ws, scratch.folder(ws) / ".git") != ports.first_of(ws, record)


@pytest.mark.parametrize("folder_is_gone", [False, True])
def test_the_scratch_worktree_of_an_earlier_version_is_removed(box, desk, folder_is_gone):
    folders.add(desk.ws, scratch.folder(desk.ws), "main")
    if folder_is_gone:
        shutil.rmtree(scratch.folder(desk.ws))
    desk.configure(check="test -d .git")
    desk.merge(desk.task({"a": "a\n"}))
    assert "mux-landing" not in box.git("worktree", "list")


@pytest.mark.parametrize("command", [("gc",), ("purge", "--yes")])
def test_a_clone_that_a_kill_left_is_removed(box, desk, command):
    ws = desk.ws
    row = desk.request(desk.task({"a": "a\n"}))
    left = scratch.Scratch(ws, row, desk.tip(), os.environ, print, None)
    left.show(desk.tip(), ws.git.tree_of(row.snapshot))
    ws.board.landings.cancel(row.id, "")
    box.mux(*command)
    assert not scratch.folder(ws).exists()
    assert not ws.git.refs("refs/mux/scratch")
