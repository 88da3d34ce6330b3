"""What the trash keeps, what it leaves to git, and that an undo brings back all of it."""

import os
import shutil
from pathlib import Path

import pytest

from mux.admin.gc import size_of
from mux.model import USER, LandingEvent, OperationState, State
from mux.model.operations import Discard, Saved
from mux.worktrees import snapshot, trash
from tests.integration.merge.test_undo import busy_task, prune
from tests.support.desk import Desk
from tests.support.rows import put
from tests.support.waiting import until

SECRET = "made-up-and-never-committed\n"
CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def everything(box, folder):
    """Each file, link and folder with its mode; the times of the files; the index and HEAD."""
    found = {}
    for path in folder.rglob("*"):
        if path.name != ".git":
            stat, is_file = path.lstat(), path.is_file() and not path.is_symlink()
            content = (path.read_bytes(), stat.st_mtime_ns) if is_file else None
            link = path.is_symlink() and path.readlink()
            found[str(path.relative_to(folder))] = (stat.st_mode, content, link)
    asked = (("ls-files", "--stage"), ("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"))
    return found, [box.git(*args, cwd=folder) for args in asked]


def in_trash(desk):
    """The names in the one worktree that is there, without mux's own."""
    (root,) = desk.ws.area.glob(".trash/*")
    names = (str(path.relative_to(root)) for path in root.rglob("*"))
    return sorted(name for name in names if name != ".git" and not name.startswith(".mux-trash"))


def mirrored(box):
    """The content of every object that `git push --mirror` sends."""
    mirror = box.root / "mirror.git"
    box.git("init", "--quiet", "--bare", mirror)
    box.git("push", "--quiet", "--mirror", mirror)
    ids = box.git("rev-list", "--all", "--objects", "--no-object-names", cwd=mirror).split()
    return box.git("show", *ids, cwd=mirror)


def put_away_as_released(desk, task):
    """A discard as the released version made it: plain refs, and the whole folder in the trash."""
    ws, was = desk.ws, desk.get(task)
    taken = snapshot.measure(ws, task)
    operation = ws.board.operations.begin(was, USER, Discard(was=was.state, holder=None))
    tip, index = desk.tip(was.branch), ws.git.wrap(desk.git(task, "write-tree"))
    kept = {"work": taken.commit, "fork": taken.fork, "branch": tip, "head": tip, "index": index}
    ws.git.set_refs({f"refs/mux/operations/{operation.id}/{k}": v for k, v in kept.items()})
    places = (was.worktree, was.git_dir)
    saved = Saved(operation.id, *places, was.branch, tip, taken.commit, taken.fork)
    for place, bin_ in zip(places, trash.bins(ws, saved), strict=True):
        os.renames(place, bin_)
    ws.git.delete_refs(ws.git.refs(f"refs/heads/{was.branch}", snapshot.refs_of(task)))
    operation.saved = saved
    ws.board.operations.save(operation)
    ws.board.operations.update(operation.id, state=OperationState.DONE)
    put(ws.board, task, State.DISCARDED, worktree=None, git_dir=None, branch=None)


@pytest.mark.parametrize("how", ["discard", "merge"])
def test_what_was_never_committed_is_in_the_trash_and_under_no_ref(box, desk, how):
    task = desk.task({"loose": SECRET, "staged": f"staged {SECRET}"})
    desk.git(task, "add", "staged")
    box.commit({"theirs": "x\n"})
    desk.sync(task)
    desk.git(task, "add", "staged")
    if how == "merge":
        desk.edit(task, {"loose": "harmless\n", "staged": "harmless\n"})
    getattr(desk, how)(task)

    assert SECRET.strip() not in mirrored(box)
    assert in_trash(desk) == ["loose", "staged"]
    box.git("gc", "--quiet", "--prune=now")
    assert desk.changed(task) == ["loose", "staged"]
    prune(box)
    desk.undo()
    assert desk.git(task, "show", ":staged") == f"staged {SECRET.strip()}"
    box.git("fsck", "--no-dangling")


def test_a_branch_that_began_at_a_snapshot_leaves_none_of_it_under_a_ref(box, desk):
    """A subtask's does, at its parent's uncommitted work."""
    parent, task = desk.task({"loose": SECRET}), desk.task()
    desk.git(task, "reset", "--hard", snapshot.measure(desk.ws, parent).commit)
    desk.commit(task, {"own": "x\n"})
    before = everything(box, folder := desk.folder(task))
    desk.discard(parent)
    desk.discard(task)
    assert SECRET.strip() not in mirrored(box)
    prune(box)
    desk.undo()
    assert everything(box, folder) == before


def test_the_snapshot_of_a_sync_by_the_released_version_goes_with_the_worktree(box, desk):
    task = desk.task({"loose": SECRET})
    box.commit({"theirs": "x\n"})
    desk.sync(task)
    box.git("update-ref", "refs/mux/operations/1/work", snapshot.measure(desk.ws, task).commit)
    desk.discard(task)
    assert SECRET.strip() not in mirrored(box)


def test_the_snapshot_of_a_landing_that_was_sent_back_goes_with_the_worktree(box, desk):
    task = desk.task({"loose": SECRET})
    row = desk.request(task)
    desk.ws.board.landings.apply(row.id, LandingEvent.FAIL, exit_code=5)
    desk.ws.board.landings.apply(row.id, LandingEvent.SEND_BACK, returned_at=1)
    desk.discard(task)
    assert SECRET.strip() not in mirrored(box)


def test_the_sides_of_an_unmerged_file_come_back_after_git_gc(box, desk):
    box.commit({"logo": "\0old"})
    task = desk.task({"logo": "\0never committed"})
    box.commit({"logo": "\0theirs"})
    desk.sync(task)
    desk.edit(task, {"logo": "\0resolved"})
    desk.discard(task)
    prune(box)
    desk.undo()
    assert desk.git(task, "show", ":2:logo") == "\0never committed"


def test_the_trash_keeps_only_what_git_cannot_give_back_and_all_comes_back(box, desk):
    names = ("a/b/same", "a/private", "mode/same", "odd \udcff\n", "gone", "hidden", "linked/same")
    box.commit({**dict.fromkeys(names, "0\n"), "a/empty": ""})
    (box.repo / "link").symlink_to("a")
    box.commit()
    task = busy_task(box, desk)
    folder = desk.folder(task)
    desk.git(task, "update-index", "--assume-unchanged", "hidden")
    desk.edit(task, {"gone": None, "hidden": "1\n"})
    (folder / "a/private").chmod(0o400)
    (folder / "mode").chmod(0o750)
    (folder / "a/b/nothing").mkdir()
    shutil.rmtree(folder / "linked")
    (folder / "linked").symlink_to(box.repo / "linked")
    before = everything(box, folder)

    desk.discard(task)

    assert in_trash(desk) == [
        *(".env", "a", "a/b", "a/b/nothing", "build", "build/local.db", "edited", "hidden"),
        *("link", "linked", "staged", "untracked"),
    ]
    assert (box.repo / "linked/same").exists()
    prune(box)
    desk.undo()
    assert everything(box, folder) == before


def test_converted_files_come_back_the_same_when_the_settings_have_changed(box, desk):
    for way in ("clean", "smudge"):
        box.git("config", f"filter.rot.{way}", "tr a-z n-za-m")
    attributes = "crlf text eol=crlf\nmixed text\nrot filter=rot\nid ident\n"
    texts = {"crlf": "a\r\nb\r\n", "mixed": "a\nb\n", "rot": "abc\n", "id": "$Id$\n"}
    box.commit({".gitattributes": attributes, **texts})
    task = desk.task({"mixed": "a\r\nb\n"})
    before = everything(box, folder := desk.folder(task))
    desk.discard(task)
    assert in_trash(desk) == ["id", "mixed", "rot"]
    box.git("config", "--remove-section", "filter.rot")
    box.git("config", "core.autocrlf", "true")
    desk.undo()
    assert everything(box, folder) == before


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_file_of_lfs_takes_no_second_place_and_outlasts_the_store(box, desk):
    box.git("lfs", "install", "--local")
    box.commit({".gitattributes": "big filter=lfs -text\n", "big": "x" * 100_000})
    task = desk.task()
    before = everything(box, folder := desk.folder(task))
    desk.discard(task)
    (kept,) = (f for f in desk.ws.area.rglob("*") if f.stat().st_size == 100_000)
    assert (in_trash(desk), kept.stat().st_nlink) == ([], 2)
    shutil.rmtree(box.repo / ".git/lfs/objects")
    desk.undo()
    assert everything(box, folder) == before


def test_small_tasks_leave_little_trash(box, desk):
    for number in range(200):
        box.write(f"src/{number % 20}/{number}", os.urandom(2000).hex())
    box.commit()
    task = desk.task({"src/0/0": "changed\n"})
    whole = size_of([desk.folder(task)])
    desk.merge(task)
    until(lambda: not trash.waits_for_slimming(desk.ws))
    assert size_of([desk.ws.area, box.state / "trash"]) < whole / 6


@pytest.mark.parametrize("limit", ["_FILES_AT_ONCE", "_BYTES_AT_ONCE"])
def test_the_supervisor_slims_what_would_keep_the_user_waiting(box, desk, monkeypatch, limit):
    monkeypatch.setattr(trash, limit, -1)
    task = desk.task({"work": "1\n"})
    before = everything(box, folder := desk.folder(task))
    desk.discard(task)
    until(lambda: not trash.waits_for_slimming(desk.ws))
    assert in_trash(desk) == ["work"]
    desk.undo()
    assert everything(box, folder) == before


def test_with_no_trash_and_no_reflog_the_commits_still_come_back(box, desk):
    task = busy_task(box, desk)
    desk.discard(task)
    for folder in (desk.ws.area, box.state / "trash"):
        shutil.rmtree(folder)
    prune(box)
    desk.undo()
    assert (desk.changed(task), desk.status(desk.folder(task))) == (["committed"], "")


def test_the_trash_of_the_released_version_comes_back(box, desk):
    task = busy_task(box, desk)
    before = everything(box, folder := desk.folder(task))
    put_away_as_released(desk, task)
    prune(box)
    desk.undo()
    assert everything(box, folder) == before


@pytest.mark.parametrize("moved", ["repository", "both", "both, one renamed", "and cloned anew"])
@pytest.mark.parametrize("how", ["discard", "merge"])
def test_an_undo_works_after_the_repository_has_moved(box, desk, how, moved):
    task = busy_task(box, desk)
    before, area, old = everything(box, desk.folder(task)), desk.ws.area, box.repo
    getattr(desk, how)(task)
    desk.ws.board.close()
    (elsewhere := box.root / "elsewhere").mkdir()
    box.repo = old.rename(elsewhere / (old.name if moved == "both" else "renamed"))
    if moved.startswith("both"):
        area.rename(elsewhere / area.name)
    elif moved == "and cloned anew":
        box.git("clone", "--quiet", box.repo, old)
    desk = Desk(box)

    desk.undo()

    assert everything(box, desk.folder(task)) == before
    assert Path(desk.get(task).git_dir).is_relative_to(box.repo)
    assert desk.changed(task) == ["committed", "edited", "staged", "untracked"]


def test_a_submodule_works_after_an_undo_in_a_moved_repository(box, desk):
    library = box.make_repo("library")
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library, "lib")
    box.commit()
    task = desk.task({"work": "1\n"})
    box.mux("setup", task)
    desk.discard(task)
    desk.ws.board.close()
    box.repo = box.repo.rename(box.root / "renamed")
    (desk := Desk(box)).undo()
    assert (desk.folder(task) / "lib/README.md").exists()
    assert desk.status(desk.folder(task)) == "?? work"


def test_an_undo_in_a_copy_leaves_the_originals_trash_alone(box, desk):
    task = desk.task({"work": "1\n"})
    desk.discard(task)
    desk.ws.board.close()
    original, box.repo = box.repo, shutil.copytree(box.repo, box.root / "copy")
    (copy := Desk(box)).undo()
    assert copy.folder(task).parent == copy.ws.area
    box.repo = original
    desk.undo()
    assert [d.status(d.folder(task)) for d in (desk, copy)] == ["?? work"] * 2


def test_only_a_folder_that_proves_to_be_a_cache_is_deleted(box, desk):
    box.write(".git/info/exclude", "*\n")
    desk.configure(disposable=["venv", "node_modules", "__pycache__", ".*_cache", ".nox", "dist"])
    kept = ["tool/venv/notes.py", "fixture/node_modules/a.js", "a/__pycache__/notes.txt"]
    kept += ["mixed/venv/pyvenv.cfg", "mixed/venv/mine.py", "b/.mypy_cache/CACHEDIR.TAG"]
    kept += ["web/package.json", ".nox/notes", "staged/venv/pyvenv.cfg"]
    gone = ["venv/pyvenv.cfg", "venv/lib/a.py", "web/node_modules/a.js", "__pycache__/a.pyc"]
    gone += ["x/node_modules/.package-lock.json", ".nox/lint/pyvenv.cfg", "dist/named-by-the-user"]
    task = desk.task({**dict.fromkeys([*kept, *gone], ""), ".ruff_cache/CACHEDIR.TAG": CACHE_TAG})
    desk.git(task, "add", "--force", "staged")
    desk.discard(task)
    desk.undo()
    assert sorted(desk.picture(desk.folder(task))[0]) == sorted([*kept, "README.md"])
