"""Ways in which people set up git: reftable, git-crypt, remote branches, a Mac's disk."""

import os
import sqlite3

import pytest

from mux.admin import doctor
from mux.db import Board
from mux.errors import BadInput, GitFailed, MuxError
from mux.git import checkout
from mux.git.runner import Git
from tests.support.desk import Desk
from tests.support.programs import need
from tests.support.steps import write


@pytest.mark.parametrize("command", ["cherry-pick", "revert"])
def test_nothing_lands_during_the_users_cherry_pick_or_revert(box, command):
    box.setenv(GIT_DEFAULT_REF_FORMAT="reftable")  # git before 2.45 has none, and ignores this.
    box.repo = box.make_repo("other")
    middle = [box.commit({"a": f"{n}\n"}) for n in range(3)][1]
    desk = Desk(box)
    task = desk.task({"b": "1\n"})
    box.git(command, middle, code=1)
    with pytest.raises(MuxError, match=command):
        desk.merge(task)
    box.git(command, "--abort")
    desk.merge(task)
    assert "b" in desk.files()


@pytest.mark.parametrize("is_bare", [False, True])
def test_the_check_runs_where_bare_repositories_must_be_explicit(box, core, is_bare):
    box.commit({".mux.toml": 'check = "test ! -e bad"'})
    if is_bare:
        box.git("clone", "-q", "--bare", box.repo, bare := box.root / "project.git")
        box.git("worktree", "add", "-q", box.root / "main", "main", cwd=bare)
        box.repo = box.root / "main"
    box.git("config", "--global", "safe.bareRepository", "explicit")
    box.mux("trust")
    task = box.new("Work")
    box.wait(task, status="idle")
    box.write("bad", cwd=box.worktree(task))
    box.mux("merge", task, code=5)
    assert [found for found in doctor.examine(box.repo) if found.level == "error"] == []


def test_an_unlocked_git_crypt_repository_starts_merges_and_undoes(box, core, desk):
    need("git-crypt")
    box.git("crypt", "init")
    box.commit({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "a.key": "one\n"})
    desk.configure(check="grep two a.key")
    task = core.new()
    assert ((desk.folder(task) / "a.key").read_text(), desk.changed(task)) == ("one\n", [])
    desk.edit(task, {"a.key": "two\n"})
    desk.merge(task)
    assert ((box.repo / "a.key").read_text(), desk.status()) == ("two\n", "")
    assert "GITCRYPT" in box.git("cat-file", "blob", "main:a.key")
    desk.undo()
    assert desk.git(task, "status", "--short") == " M a.key"
    assert (box.repo / ".git/git-crypt/keys/default").is_file()


@pytest.mark.parametrize(
    ("old", "new"), [("button.tsx", "Button.tsx"), ("caf\u00e9", "cafe\u0301")]
)
def test_a_file_that_only_changes_its_case_is_not_in_its_own_way(box, old, new):
    base, git = box.commit({old: "1\n"}), Git(box.repo / ".git", box.repo)
    if not (twin := box.repo / new).exists():
        box.write(twin, "the user's own file\n")
        assert checkout.in_the_way(git, base, {old: "D", new: "A"}) == [new]
        twin.unlink()
        os.link(box.repo / old, twin)  # On a Mac's disk, both names lead to one file.
    assert checkout.in_the_way(git, base, {old: "D", new: "A"}) == []
    box.write(old, "edited\n")
    assert checkout.in_the_way(git, base, {old: "D", new: "A"}) == [old]


def test_a_base_that_only_the_remote_has_is_started_from_and_landed_on(box, desk, mux):
    box.git("clone", "-q", "--bare", box.repo, remote := box.root / "remote.git")
    box.git("remote", "add", "origin", remote)
    tip = box.commit({"old": "1\n"})
    box.git("push", "-q", "origin", "HEAD:refs/heads/stable")
    box.git("reset", "-q", "--hard", "HEAD~")
    mux("import", "-", "--dry-run", input=b'[{"prompt": "A", "base": "stable"}]')
    assert box.git("branch", "--list", "stable") == ""

    assert "made the local branch `stable`" in mux("add", "A", "--base", "stable").err
    assert box.git("rev-parse", "--abbrev-ref", "stable@{upstream}") == "origin/stable"
    desk.merge(desk.task({"new": "1\n"}, base="stable"))
    assert (box.git("rev-parse", "stable~"), desk.files()) == (tip, {})
    assert "there is no branch `stabel`" in mux("add", "A", "--base", "stabel", code=2).err


def test_the_agent_is_told_the_folder_in_which_the_user_asked(box):
    agent = box.agent("claude")
    box.commit({"packages/web/index.js": ""})
    below = box.new(agent.on("Fix it", write("a")), cwd=box.repo / "packages/web")
    on_top = box.new("Fix it")
    for task in (below, on_top):
        assert box.wait(task, state="review")["prompt"] == "Fix it"
    assert "in the folder `packages/web`" in agent.messages(below)[0]
    assert agent.messages(on_top) == ["Fix it"]


def test_an_old_sqlite_is_named_by_doctor_and_by_the_first_command(box, mocker):
    mocker.patch.multiple(sqlite3, sqlite_version="3.34.1", sqlite_version_info=(3, 34, 1))
    (found,) = [found for found in doctor.examine(box.root) if found.name == "sqlite"]
    assert (found.level, found.detail) == ("error", "this Python's SQLite 3.34.1 is too old")
    board = Board(box.root / "board.db")
    with pytest.raises(BadInput, match="is too old"):
        board._db.query("SELECT a syntax error")
    board.close()


def test_a_sqlite_without_fts5_is_named(box, mocker):
    lacking = {"FTS5": "CREATE VIRTUAL TABLE probe USING absent (text)"}
    mocker.patch.dict("mux.db.sqlite._EXTENSIONS", lacking)
    assert any("built without FTS5" in found.detail for found in doctor.examine(box.root))


@pytest.fixture
def locked(box):
    """A git-crypt repository that is locked. Returns a function that unlocks it."""
    need("git-crypt")
    box.git("crypt", "init")
    box.commit({"vault/.gitattributes": "*.txt filter=git-crypt\n", "vault/a.txt": "one\n"})
    box.git("crypt", "export-key", key := box.root / "key")
    box.git("crypt", "lock")
    return lambda: box.git("crypt", "unlock", key)


def test_no_plain_text_lands_or_is_shared_once_git_crypt_is_locked(box, core, desk, mux, locked):
    locked()
    task = core.new()
    desk.edit(task, {"vault/a.txt": "two\n", "vault/new.txt": "new\n", "b.txt": "b\n"})
    box.git("crypt", "lock")
    core.stop(task)
    refusal = mux("merge", task, code=7).err
    assert "vault/a.txt is not encrypted" in refusal
    assert "git-crypt unlock" in refusal
    shareable = core.card(task).task.shareable
    assert box.git("diff", "--name-only", "main", shareable) == "b.txt"

    locked()
    desk.merge(task)
    assert (box.repo / "vault/new.txt").read_text() == "new\n"
    assert box.git("grep", "-l", "GITCRYPT", "main").count("vault/") == 2


def test_a_task_that_began_before_the_unlock_gets_its_files_decrypted(box, core, desk, locked):
    task = core.new()
    locked()
    (desk.folder(task) / "vault/a.txt").touch()
    desk.edit(task, {"b.txt": "b\n"})
    assert desk.changed(task) == ["b.txt"]
    assert (desk.folder(task) / "vault/a.txt").read_text() == "one\n"
    assert desk.git(task, "status", "--short") == "?? b.txt"


def test_a_file_that_cannot_be_decrypted_stays_in_the_worktree(box, core, desk, locked):
    task = core.new()
    core.stop(task)
    box.git("config", "filter.git-crypt.required", "true")
    box.git("config", "filter.git-crypt.smudge", "false")
    box.write(box.repo / ".git/git-crypt/keys/default", "half of a key")
    with pytest.raises(GitFailed):
        desk.changed(task)
    assert (desk.folder(task) / "vault/a.txt").read_bytes().startswith(b"\0GITCRYPT")


def test_taking_back_a_change_of_case_that_git_never_made_keeps_the_file(box, mocker):
    new = box.commit({"Button.tsx": "1\n"})
    box.git("mv", "Button.tsx", "button.tsx")
    old, git = box.commit({}), Git(box.repo / ".git", box.repo)
    if not (twin := box.repo / "Button.tsx").exists():  # As a Mac's disk opens it, unlisted.
        box.git("config", "core.ignoreCase", "true")
        os.link(box.repo / "button.tsx", twin)
        listed = type(twin).iterdir
        mocker.patch.object(type(twin), "iterdir", lambda it: (p for p in listed(it) if p != twin))
    checkout.undo_follow(git, old, new, {"button.tsx": "D", "Button.tsx": "A"})
    assert [(box.repo / name).read_text() for name in ("button.tsx", "Button.tsx")] == ["1\n"] * 2


def test_a_file_whose_key_the_user_lacks_is_not_written_again(box, core, desk, locked):
    locked()
    box.commit({".gitattributes": "ops filter=git-crypt-ops\n", "ops": "\0GITCRYPT\0sealed"})
    task = core.new()
    os.utime(file := desk.folder(task) / "ops", (1, 1))
    assert (desk.changed(task), file.stat().st_mtime) == ([], 1)
