"""Bare repositories, submodules, LFS, and the names of folders and branches."""

import pytest

from mux.errors import BadInput, MuxError, StartFailed
from mux.merge import base_sync
from mux.model import USER, Spec
from mux.runs import spawn, start
from tests.support.desk import Desk
from tests.support.programs import need

LOCAL = ("-c", "protocol.file.allow=always")


@pytest.mark.parametrize("git_dir", ["project.git", "project/.bare"])
def test_a_bare_clone_has_one_board_from_its_root_and_from_a_worktree(box, core, git_dir):
    box.commit({".mux.toml": 'check = "test -e .env"', ".gitignore": ".env\n"})
    box.commit({".worktreeinclude": ".env\n"})
    root = bare = box.root / git_dir
    box.git("clone", "-q", "--bare", box.repo, bare)
    if bare.name == ".bare":
        root = box.write(bare.parent / ".git", "gitdir: ./.bare\n").parent
    main = bare.parent / "main"
    box.git("worktree", "add", "-q", main, "main", cwd=root)
    box.write(main / ".env", "secret")
    assert "has not been approved" in box.mux("new", "Work", cwd=root, code=2).stderr
    box.mux("trust", cwd=root)
    box.repo = root
    first, second = core.new("First"), box.new("Second", cwd=main)
    desk = Desk(box)
    assert (first, second, (desk.folder(first) / ".env").read_text()) == (1, 2, "secret")
    desk.edit(first, {"work": "1"})
    box.mux("merge", first, cwd=main)
    box.mux("discard", second, cwd=root)
    assert ((main / "work").read_text(), desk.status(main)) == ("1", "")
    assert box.git("worktree", "list", "--porcelain").count("worktree ") == 2


@pytest.fixture
def library(box):
    library, inner = box.make_repo("library"), box.make_repo("inner")
    box.git(*LOCAL, "submodule", "add", "-q", inner, "inner", cwd=library)
    box.commit(cwd=library)
    box.git(*LOCAL, "submodule", "add", "-q", library, "deps/lib")
    box.git(*LOCAL, "submodule", "update", "-q", "--init", "--recursive")
    box.commit()
    return library


@pytest.mark.parametrize("recurse", ["false", "true"])
def test_submodules_are_filled_offline_for_the_agent_and_the_check(
    box, core, desk, library, recurse
):
    box.git("config", "submodule.recurse", recurse)
    library.rename(box.root / "unreachable")
    config = (box.repo / ".git/config").read_text()
    desk.configure(check="test -e deps/lib/inner/README.md")
    task = core.new()
    assert (desk.folder(task) / "deps/lib/inner/README.md").exists()
    assert (desk.changed(task), desk.status(desk.folder(task))) == ([], "")
    assert desk.git(task, "-C", "deps/lib", "remote", "get-url", "origin") == str(library)
    desk.edit(task, {"work": "1"})
    desk.merge(task)
    assert desk.get(task).state == "done"
    assert (box.repo / ".git/config").read_text() == config


@pytest.mark.parametrize("work", ["none", "edit", "commit"])
def test_work_in_a_submodule_stops_a_merge_and_survives_a_discard(box, desk, library, work):
    task = desk.task({"work": "1"})
    desk.git(task, *LOCAL, "submodule", "update", "-q", "--init")
    folder = desk.folder(task)
    inside = folder / "deps/lib"
    if work != "none":
        box.write(inside / "README.md", "precious")
        if work == "commit":
            box.commit(cwd=inside)
        box.git("config", "core.fsmonitor", f"touch {box.home}/ran; false", cwd=inside)
        with pytest.raises(MuxError, match="work inside a submodule, which cannot land: deps/lib"):
            desk.merge(task)
        assert not (box.home / "ran").exists()
    before = desk.picture(inside)
    desk.discard(task)
    assert not folder.exists()
    assert len(box.git("worktree", "list").split("\n")) == 1
    box.git("gc", "-q", "--prune=now")
    desk.undo()
    assert desk.picture(inside) == before
    if work == "commit":
        box.git("push", "-q", "origin", "HEAD:refs/heads/fix", cwd=inside)
        desk.configure(check="grep precious deps/lib/README.md")
        box.git("config", "--global", "protocol.file.allow", "always")
        desk.merge(task)


def test_a_sync_moves_a_submodule_along_so_that_the_task_does_not_take_it_back(
    box, core, desk, library
):
    task = core.new()
    core.stop(task)
    box.commit({"newer": "1"}, cwd=box.repo / "deps/lib")
    box.commit()
    desk.edit(task, {"deps/lib/README.md": "precious"})
    with pytest.raises(MuxError, match="inside a submodule is in the way: deps/lib"):
        base_sync.sync(desk.ws, USER, task, box.env)
    desk.git(task, "-C", "deps/lib", "restore", ".")
    base_sync.sync(desk.ws, USER, task, box.env)
    assert (desk.changed(task), desk.status(desk.folder(task))) == ([], "")
    assert (desk.folder(task) / "deps/lib/newer").exists()
    assert (desk.folder(task) / "deps/lib/inner/README.md").exists()


def test_lfs_files_are_whole_in_every_checkout_and_pointers_in_git(box, core, desk):
    need("git-lfs")
    box.git("lfs", "install", "--skip-repo")
    box.git("lfs", "track", "*.bin")
    box.write("old.bin", "old data")
    box.commit()
    desk.configure(check="grep 'old data' old.bin && grep 'new data' new.bin")
    task = core.new()
    assert ((desk.folder(task) / "old.bin").read_text(), desk.changed(task)) == ("old data", [])
    desk.edit(task, {"new.bin": "new data"})
    desk.merge(task)
    assert sorted(desk.files()) == [".gitattributes", "new.bin", "old.bin"]
    assert desk.files()["new.bin"].startswith("version https://git-lfs")
    assert ((box.repo / "new.bin").read_text(), desk.status()) == ("new data", "")


def test_a_push_from_a_task_cannot_move_the_remotes_main(box, core, desk):
    remote = box.root / "remote.git"
    box.git("clone", "-q", "--bare", box.repo, remote)
    box.git("remote", "add", "origin", remote)
    box.git("fetch", "-q", "origin")
    box.git("config", "push.default", "upstream")
    box.git("config", "branch.autoSetupMerge", "always")
    task = core.new(base="origin/main")
    desk.commit(task, {"work": "1"})
    assert "no upstream" in box.run("git", "push", cwd=desk.folder(task), code=128).stderr
    assert box.git("rev-parse", "main", cwd=remote) == desk.tip()


def test_the_folder_and_the_prefix_can_be_set_and_changed(box, core, desk):
    box.git("branch", "ana/wip")
    core.configure(worktree_dir=".trees", branch_prefix="ana/wip/")
    task = core.new()
    folder = desk.folder(task)
    assert (folder.parent.parent, desk.get(task).branch) == (box.repo / ".trees", "ana/wip-1-work")
    assert desk.status() == ""
    core.configure(worktree_dir="~/trees")
    assert desk.folder(core.new()).parent.parent == box.home / "trees"
    desk.edit(task, {"work": "1"})
    desk.merge(task)
    desk.undo()
    assert (folder / "work").read_text() == "1"
    core.configure(branch_prefix="a..b/")
    with pytest.raises(BadInput, match="`branch_prefix` should be the start of a branch name"):
        core.new()


def test_a_named_branch_is_made_and_removed_like_any_other(box, core, desk):
    assert box.json("new", "Work", "--branch", "fix/login")["branch"] == "fix/login"
    desk.edit(1, {"work": "1"})
    desk.merge(1)
    assert box.git("branch", "--format=%(refname:short)") == "main"


def test_an_adopted_branch_outlives_failed_starts_discards_and_merges(box, core, desk):
    box.git("switch", "-qc", "mine")
    tip = box.commit({"begun": "1"})
    with pytest.raises(BadInput, match="`mine` is checked out in"):
        core.new(named_branch="mine", base="main")
    box.git("switch", "-q", "main")
    box.commit({"later": "2"})
    core.script("exit 3")
    with pytest.raises(StartFailed, match="exited at once"):
        core.new(named_branch="mine")
    core.script("")
    task = core.new(named_branch="mine")
    assert (desk.git(task, "branch", "--show-current"), desk.changed(task)) == ("mine", ["begun"])
    desk.discard(task)
    assert desk.tip("mine") == tip
    desk.undo()
    assert desk.get(task).branch == "mine"
    desk.merge(task, keep=True)
    desk.edit(task, {"more": "3"})
    desk.merge(task)
    assert sorted(desk.files()) == ["begun", "later", "more"]
    assert desk.ws.git.contains("mine", tip)


@pytest.mark.parametrize("name", ["main", "-x", "a b", "a..b", "HEAD"])
def test_a_name_that_cannot_be_a_tasks_branch_is_refused(core, name):
    with pytest.raises(BadInput, match=r"no valid branch name|is the base"):
        core.add(named_branch=name)


def test_a_task_can_start_from_the_users_edits_which_stay_as_they_are(box, core, desk):
    box.commit({"edited": "1", "removed": "1", ".gitignore": "ignored\n"})
    box.git("branch", "old")
    box.commit({"recent": "1"})
    box.write("staged", "2")
    box.git("add", "staged")
    (box.repo / "removed").unlink()
    for name in ("edited", "deep/new", "ignored"):
        box.write(name, "2")
    before = desk.picture(box.repo)
    task = box.new("Go on", "--with-changes", "--base", "old", cwd=box.repo / "deep")
    assert desk.changed(task) == ["deep/new", "edited", "removed", "staged"]
    assert desk.git(task, "rev-parse", "HEAD") == desk.tip("old")
    assert desk.picture(box.repo) == before

    box.write("recent", "2")
    spec, options = Spec(prompt="Go on", base="old"), spawn.StartOptions(with_changes=True)
    with pytest.raises(BadInput, match=r"your edits conflict .* in recent"):
        start.new(core.ws, core.ws.config(), USER, spec, box.env, options)
    assert len(core.ws.board.cards()) == len(list(core.ws.area.glob("[0-9]*"))) == 1
