"""Conflicts that nobody has resolved never land, and a sync that has some can be aborted."""

import pytest

from mux.errors import Conflict
from mux.git import markers
from mux.merge import rewinds
from mux.model import USER, Fault, Strategy
from tests.integration.merge.test_merge import refused

MIDDLE = "".join(f"line {number}\n" for number in range(10))


def marked(size):
    return f"{'<' * size} ours\na\n{'=' * size}\nb\n{'>' * size} theirs\n"


def without_markers(box, desk, *, committed):
    """A task whose binary file and whose edit of a deleted file conflict with main."""
    box.commit({"logo.bin": "\0old", "old.py": "0\n"})
    task = desk.task({"logo.bin": "\0mine", "old.py": "1\n"})
    if committed:
        desk.commit(task)
    (box.repo / "old.py").unlink()
    box.write("logo.bin", "\0theirs")
    box.commit()
    return task


def synced_with_conflict(box, desk):
    """A task with a commit of which one hunk conflicts with main, after `mux sync`."""
    box.commit({"file": f"top\n{MIDDLE}end\n", "other": "0\n"})
    task = desk.task()
    commit = desk.commit(task, {"file": f"mine\n{MIDDLE}my end\n", "own": "x\n"})
    box.commit({"file": f"theirs\n{MIDDLE}end\n", "other": "1\n", "new": "x\n"})
    assert desk.sync(task).conflicts == ["file"]
    return task, commit


@pytest.mark.parametrize("attribute", ["-diff", "binary", "diff=lock", "filter=rot"])
def test_markers_do_not_land_whatever_the_attributes_of_the_file(box, desk, attribute):
    box.git("config", "diff.lock.binary", "true")
    for way in ("clean", "smudge"):
        box.git("config", f"filter.rot.{way}", "tr '<>()' '()<>'")
    box.commit({".gitattributes": f"a.lock {attribute}\n", "a.lock": "0\n"})
    task = desk.task({"a.lock": marked(7)})
    assert "conflict markers in a.lock" in refused(desk, task, Conflict).message


@pytest.mark.parametrize(("size", "declared"), [(4, True), (12, True), (12, False)])
def test_markers_of_another_size_do_not_land(desk, size, declared):
    attributes = {".gitattributes": f"a conflict-marker-size={size}\n"} if declared else {}
    task = desk.task({"a": marked(size), **attributes})
    assert "conflict markers in a" in refused(desk, task, Conflict).message


def test_banners_and_binary_files_that_look_like_markers_land(desk):
    work = {"banner": f"{'>' * 20} start\n{'=' * 20}\n{'<' * 20} end\n", "tar": f"\0\n{marked(7)}"}
    desk.merge(desk.task(work))
    assert desk.files() == work


def test_a_huge_file_is_not_searched_and_hides_no_other(desk, monkeypatch):
    monkeypatch.setattr(markers, "_LARGEST", 100)
    task = desk.task({"a": marked(7), "huge*": marked(7) * 9, "huge-not": marked(7)})
    assert refused(desk, task, Conflict).message.endswith("markers in a, huge-not")


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick", "stash pop"])
def test_the_agents_own_unmerged_files_do_not_land_even_after_a_sync(box, desk, command):
    task = without_markers(box, desk, committed=command != "stash pop")
    if command == "stash pop":
        desk.git(task, "stash")
        desk.git(task, "merge", "main")
        desk.git(task, "stash", "pop", code=1)
    else:
        desk.git(task, command, "main", code=1)
    box.commit({"later": "x\n"})
    if command != "rebase":
        assert desk.sync(task).conflicts == ["logo.bin", "old.py"]
    error = refused(desk, task, Conflict)
    assert "unmerged files: logo.bin, old.py" in error.message
    assert "git add FILE" in error.hint


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("how", ["files", "git"])
def test_a_syncs_conflicts_without_markers_land_only_once_resolved(box, desk, committed, how):
    task = without_markers(box, desk, committed=committed)
    desk.configure(setup="touch logo.bin")
    assert desk.sync(task).conflicts == ["logo.bin", "old.py"]
    desk.configure()
    box.commit({"later": "x\n"})
    assert desk.sync(task).conflicts == ["logo.bin", "old.py"]
    error = refused(desk, task, Conflict)
    assert "nobody has resolved in logo.bin, old.py" in error.message
    assert "touch FILE" in error.hint

    if how == "git":
        desk.git(task, "add", "old.py")
    else:
        (desk.folder(task) / "old.py").touch()
    assert refused(desk, task, Conflict).message.endswith("resolved in logo.bin")
    if how == "git":
        desk.git(task, "checkout", "--theirs", "logo.bin")
    else:
        desk.edit(task, {"logo.bin": "\0theirs"})
    desk.merge(task)
    assert desk.files() == {"logo.bin": "\0theirs", "old.py": "1\n", "later": "x\n"}


def test_the_agents_own_merge_is_not_taken_for_the_sync_that_it_aborted(box, desk):
    task = without_markers(box, desk, committed=True)
    desk.sync(task)
    desk.git(task, "merge", "--abort")
    desk.git(task, "merge", "main", code=1)
    (desk.folder(task) / "logo.bin").touch()
    assert "unmerged files: logo.bin" in refused(desk, task, Conflict).message


def test_a_conflict_wins_over_every_flag_and_can_be_sent_back(box, desk):
    task = without_markers(box, desk, committed=False)
    desk.edit(task, {".env.local": "TOKEN=made-up\n"})
    desk.sync(task)
    assert "logo.bin" in refused(desk, task, Conflict, anyway=True, check=False).message
    assert desk.ws.board.landings.last_for(task).fault is Fault.CONFLICT


@pytest.mark.parametrize("back_out", ["reset --hard", "merge --abort"])
@pytest.mark.parametrize("syncs", [1, 2])
def test_backing_out_of_a_sync_leaves_the_commits_whole(box, desk, back_out, syncs):
    task, commit = synced_with_conflict(box, desk)
    if syncs == 2:
        box.commit({"other": "2\n"})
        assert desk.sync(task).conflicts == ["file"]

    desk.git(task, *back_out.split())

    assert (desk.git(task, "rev-parse", "HEAD"), desk.status(desk.folder(task))) == (commit, "")
    assert desk.changed(task) == ["file", "own"]
    assert "conflicts with `main` in file" in refused(desk, task, Conflict).message
    assert desk.sync(task).conflicts == ["file"]
    desk.edit(task, {"file": (both := f"both\n{MIDDLE}my end\n")})
    desk.merge(task)
    assert desk.files() == {"file": both, "other": f"{syncs}\n", "new": "x\n", "own": "x\n"}


@pytest.mark.parametrize("then", ["nothing", "add", "commit", "sync", "keep"])
def test_a_resolved_sync_lands_whether_or_not_its_merge_is_concluded(box, desk, then):
    task, _ = synced_with_conflict(box, desk)
    desk.edit(task, {"file": "both\n"})
    if then == "add":
        desk.git(task, "add", "file")
    elif then == "commit":
        desk.git(task, "commit", "--all", "--no-edit")
    elif then == "sync":
        box.commit({"other": "2\n"})
        assert desk.sync(task).conflicts == []
    assert desk.changed(task) == ["file", "own"]
    other = desk.files()["other"]
    desk.merge(task, keep=then == "keep")
    assert desk.files() == {"file": "both\n", "other": other, "new": "x\n", "own": "x\n"}
    if then == "keep":
        assert (desk.changed(task), desk.status(desk.folder(task))) == ([], "")


def test_a_rewind_keeps_what_an_open_sync_brought_in_out_of_the_work(box, desk):
    task, _ = synced_with_conflict(box, desk)
    rewinds.rewind(desk.ws, desk.ws.config(), USER, task, {}, 0)
    assert desk.changed(task) == []


def test_an_undone_discard_still_has_its_conflicts(box, desk):
    task = without_markers(box, desk, committed=True)
    desk.sync(task)
    desk.discard(task)
    desk.undo()
    assert "nobody has resolved in logo.bin, old.py" in refused(desk, task, Conflict).message


def test_no_ff_keeps_the_commits_of_a_resolved_sync(box, desk):
    task, commit = synced_with_conflict(box, desk)
    desk.edit(task, {"file": "both\n"})
    desk.merge(task, strategy=Strategy.NO_FF)
    assert desk.ws.git.contains(desk.tip(), commit)
    assert desk.files()["file"] == "both\n"
