"""Disposable folders, `gc` and `purge`."""

import os
import time

import pytest

from mux.admin import gc, purge
from mux.commands import cleanup
from mux.errors import MuxError, NotAllowed
from mux.locks import Lock
from mux.merge import scratch
from mux.model import USER, Actor
from mux.worktrees import folders
from tests.support.commands import context


def test_disposable_folders_skip_the_trash_and_undo_sets_up_again(box, desk):
    box.commit({".gitignore": "node_modules\n.venv\n.env\n", "fixtures/venv/kept": ""})
    ignored = ("web/node_modules/a/b.js", ".env", ".venv/lib/fork/edit", "venv/not-ignored")
    ignored += (".venv/pyvenv.cfg",)
    task = desk.task(dict.fromkeys((*ignored, "web/package.json"), ""))
    folder = desk.folder(task)
    desk.git(task, "init", "-q", ".venv/lib/fork")
    (folder / "node_modules").symlink_to(box.write(box.home / "shared/a").parent)
    desk.discard(task)
    (trash,) = desk.ws.area.glob(".trash/*")
    assert not (trash / "web/node_modules").exists()
    desk.configure(setup="mkdir web/node_modules")
    desk.undo()
    assert list((folder / "web/node_modules").iterdir()) == []
    for name in (*ignored[1:], "fixtures/venv/kept", "node_modules/a"):
        assert (folder / name).exists()


def test_gc_shows_sizes_and_removes_only_what_is_old_and_its_own(box, desk):
    ws = desk.ws
    old, recent, live = (desk.task({"data": "x" * 2_000_000}) for _ in range(3))
    expired, kept = desk.discard(old), desk.discard(recent)
    ws.board.operations.update(expired.id, created_at=time.time() - 31 * 86400)
    folders.add(ws, scratch.folder(ws), "main")
    strangers = [box.write(ws.area / name, "mine") for name in ("9-mine/file", ".trash/notes")]
    box.git("update-ref", "refs/mux/tasks/77/work", "main")

    shown = box.mux("gc", "--dry-run")
    assert [line.split()[:2] for line in shown.stdout.split("\n")[1:3]] == [
        ["worktree", "1"],
        ["trash", "2"],
    ]
    assert "would remove 2 items, 2." in shown.stdout
    assert "9-mine" in shown.stderr
    with pytest.raises(NotAllowed):
        cleanup.sweep(context(ws, Actor("task 3", live)), gc.survey(ws, 0))
    with ws.lock(Lock.LANDING):  # A check is running in the scratch worktree.
        assert [item["kind"] for item in box.json("gc") if item["removed"]] == ["trash"]
    assert ws.git.refs(f"refs/mux/operations/{expired.id}") == {}
    assert [operation.id for operation in ws.board.operations.undoable()] == [kept.id]

    box.mux("gc", "--older-than", "0")
    assert {item.kind for item in gc.survey(ws, 0)} == {"worktree", "unknown"}
    assert len(box.git("worktree", "list").split("\n")) == 2
    assert all(path.exists() for path in (*strangers, desk.folder(live) / "data"))
    assert ws.git.refs("refs/mux/tasks/77")


def test_gc_passes_over_a_log_that_is_removed_while_it_lists(desk, mocker):
    logs = [desk.box.write(desk.ws.state / "logs" / name, "output") for name in ("a.log", "b.log")]

    def remove_logs(paths):
        for log in logs:
            log.unlink(missing_ok=True)
        return 0

    mocker.patch.object(gc, "size_of", remove_logs)  # Called once the first log has been seen.
    assert [item.kind for item in gc.survey(desk.ws, 0)] == ["log"]


def state_of(box):
    refs = dict(line.split()[::-1] for line in box.git("show-ref").split("\n"))
    places = [*box.root.glob("repo*"), *(box.repo / ".git").iterdir()]
    names = sorted(path.name for path in places if path.name != "packed-refs")
    return refs, (box.repo / ".git/config").read_text(), box.git("worktree", "list"), names


def test_after_a_purge_all_is_as_before_but_for_the_unmerged_branches(box, core, desk):
    box.git("branch", "mux/mine")
    box.git("branch", "adopted")
    box.git("worktree", "add", "-q", "--detach", box.root / "own")
    box.write("README.md", "my edit")
    before, picture = state_of(box), desk.picture(box.repo)
    before[-1].remove("mux")  # The fixture has made it.
    unmerged, adopted = core.new("Half done"), core.new("Go on", named_branch="adopted")
    committed = desk.commit(unmerged, {"committed": "1"})
    desk.edit(unmerged, {"untracked": "2"})
    desk.edit(adopted, {"more": "3"})
    empty = desk.task()
    desk.git(empty, "branch", "--set-upstream-to", "main")
    desk.discard(desk.task({"unwanted": ""}))
    desk.merge(desk.task({"undone": ""}))
    desk.undo()
    desk.discard(5)
    core.add()

    refusal = box.mux("purge", code=2).stderr
    assert "task 1, Half done" in refusal
    assert "--yes" in refusal
    kept = box.json("purge", "--yes", cwd=desk.folder(empty))["branches"]
    assert kept == ["mux/1-half-done", "mux/2-go-on-unmerged"]
    after = state_of(box)
    tips = [after[0].pop(f"refs/heads/{branch}") for branch in kept]
    assert after == before
    assert desk.picture(box.repo) == picture
    assert [desk.files(tip) for tip in tips] == [
        {"committed": "1", "untracked": "2"},
        {"more": "3"},
    ]
    assert box.git("log", "-1", "--format=%an %P", tips[0]) == f"Test User {committed}"
    assert box.processes() == []
    assert (box.mux("status").stdout, box.state.exists()) == ("nothing going on\n", False)


def test_a_purge_asks_and_no_leaves_all_in_place(box, desk):
    task = desk.task({"work": "1"})
    terminal = box.terminal("mux", "purge")
    terminal.wait_for("Remove mux from")
    terminal.press("Enter")
    assert terminal.wait_exit() == 1
    assert desk.changed(task) == ["work"]


def test_a_purge_refuses_work_that_no_branch_can_hold(box, desk):
    task = desk.task()
    box.make_repo(desk.folder(task) / "nested")
    with pytest.raises(MuxError, match="has work in nested"):
        purge.purge(desk.ws, USER, os.environ)
    with pytest.raises(NotAllowed):
        cleanup.remove_mux(context(desk.ws, Actor("task 1", task)))
    assert (desk.folder(task) / "nested/README.md").exists()


def test_a_purge_keeps_commits_that_the_worktree_has_moved_away_from(box, desk):
    task = desk.task()
    left_behind = desk.commit(task, {"first": "1"})
    desk.git(task, "switch", "-q", "--detach", "main")
    desk.edit(task, {"second": "2"})
    box.git("update-ref", "refs/mux/tasks/77/work", desk.ws.git.wrap("main^{tree}", left_behind))
    stranger = box.write(desk.ws.area / "notes", "mine")
    purged = purge.purge(desk.ws, USER, os.environ)
    assert {branch: desk.files(branch) for branch in purged.branches} == {
        "mux/1-some-work": {"first": "1"},
        "mux/1-some-work-unmerged": {"second": "2"},
        "mux/77-rescued-work": {},
    }
    assert (purged.strangers, stranger.read_text()) == ([str(stranger)], "mine")
