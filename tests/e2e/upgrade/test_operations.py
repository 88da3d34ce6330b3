"""What the old version did can be undone, and what it left half done is finished or rolled back."""

from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.e2e.upgrade.conftest import CHECK, await_tasks, cards, files, on_main, upgrade
from tests.support.box import TOOLS
from tests.support.steps import write
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def ignore_logs(box):
    box.write(".git/info/exclude", "*.log\n")


class Work:
    """A shell task with a commit, a staged file, an untracked one and an ignored one."""

    def __init__(self, old, name, *options):
        card = old.json("new", "--title", name, "-a", "shell", *options)
        self.id, self.folder = card["id"], Path(card["worktree"])
        old.commit({f"{name}.committed": name}, cwd=self.folder)
        for kind in ("staged", "untracked", "log"):
            old.write(f"{name}.{kind}", f"{name} {kind}", cwd=self.folder)
        old.git("add", f"{name}.staged", cwd=self.folder)
        self.landed = {f"{name}.{kind}" for kind in ("committed", "staged", "untracked")}
        self.files, self.status = files(self.folder), self._status(old)

    def _status(self, box):
        return box.git("status", "--porcelain", "--branch", cwd=self.folder)

    def assert_whole(self, box):
        assert (files(self.folder), self._status(box)) == (self.files, self.status)


def undo(box, work):
    """Undo the newest operation of that task."""
    ids = [op["id"] for op in box.json("undo", "--list") if op["task"] == work.id]
    box.mux("undo", max(ids))


def test_merges_and_discards_are_undone(old, box):
    built_on, kept, discarded, last = (Work(old, n) for n in ("built", "kept", "gone", "last"))
    along = Work(old, "along", "--parent", discarded.id)
    old.mux("merge", built_on.id)
    old.mux("merge", kept.id, "--keep")
    old.mux("discard", discarded.id)
    before_last = old.git("rev-parse", "main")
    old.mux("merge", last.id, "--rebase")
    undoable = old.json("undo", "--list")

    upgrade(old, box)
    added = {"subject": "", "effect": ANY}
    assert box.json("undo", "--list") == [entry | added for entry in undoable]
    box.mux("undo")
    assert box.git("rev-parse", "main") == before_last
    for work in (discarded, built_on, kept):
        undo(box, work)
    assert on_main(box) == set()
    for work in (last, discarded, along, built_on):
        work.assert_whole(box)
    assert box.json("undo", "--list") == []
    box.mux("merge", built_on.id, kept.id, last.id)
    assert on_main(box) == built_on.landed | kept.landed | last.landed


def test_a_subtasks_merge_a_sync_a_rewind_and_a_try_go_on(old, box):
    claude = box.agent("claude")
    task = old.new(claude.on("First", write("first")), "--yolo")
    await_tasks(old, "review", task)
    old.mux("send", task, claude.on("Second", write("second")))
    await_tasks(old, "idle", task)
    folder = old.worktree(task)
    child = Work(old, "child", "--parent", task)
    old.mux("rewind", task, 1, "--no-send")
    old.mux("merge", child.id)
    old.commit({"theirs": "The user's"})
    await_tasks(old, "idle", task)
    old.mux("sync", task, "--no-send")
    old.mux("try", task)
    assert set(files(folder)) == {"README.md", "first", "theirs"} | child.landed

    assert upgrade(old, box)[task]["tried"]
    assert (box.repo / "first").exists()
    box.mux("try", "--off")
    assert box.git("status", "--porcelain", "--branch") == "## main"
    undo(box, child)
    child.assert_whole(box)
    await_tasks(box, "idle", task)
    box.mux("undo")
    assert set(files(folder)) == {"README.md", "first", "second", "theirs"}
    box.mux("discard", child.id)
    await_tasks(box, "idle", task)
    box.mux("merge", task)
    assert on_main(box) == {"first", "second", "theirs"}


def test_operations_that_a_kill_interrupted_are_recovered(old, box):
    merged, queued, discarded = (Work(old, name) for name in ("merged", "queued", "gone"))
    unstarted = old.add("--title", "Unstarted", "-a", "shell")
    hang = 'test ! -e "$HOME/hang" || { touch "$HOME/at-%s"; sleep 600; }'
    box.config(
        f"{CHECK}setup = '''test $MUX_TASK != {unstarted} || {{ {hang % 'setup'}; }}'''\n"
        f"[hooks]\npre_remove = '''{hang % 'hook'}'''\n"
    )
    after_move = f'case "$*" in *update-ref*refs/heads/main*) {hang % "move"};; esac'
    box.program("git", f'{TOOLS["git"]} "$@" || exit\n{after_move}')
    (box.home / "hang").touch()
    for place, *command in (
        ("setup", "start", unstarted),
        ("hook", "discard", discarded.id),
        ("move", "merge", merged.id),
    ):
        old.popen(*command)
        until((box.home / f"at-{place}").exists, f"the old mux to hang at {place}", timeout=60)
    old.popen("merge", queued.id)
    until(lambda: "for main" in old.mux("log", queued.id).stdout)
    box.power_cut()
    for path in (box.home / "hang", box.bin / "git", old.executable):
        path.unlink()

    await_tasks(box, "done", merged.id, queued.id)
    await_tasks(box, "discarded", discarded.id)
    assert on_main(box) == merged.landed | queued.landed
    assert box.git("status", "--porcelain") == ""
    until(lambda: cards(box)[unstarted]["status"] != "starting")
    box.mux("start" if box.show(unstarted)["state"] == "todo" else "resume", unstarted)
    assert set(files(box.worktree(unstarted))) >= {"README.md"}
    for work in (queued, merged, discarded):
        undo(box, work)
        work.assert_whole(box)
    assert on_main(box) == set()
