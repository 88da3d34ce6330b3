import os
import sys

import pytest

from mux.commands.turns import rewind as rewind_command
from mux.errors import BadInput, Conflict, MuxError, NotAllowed
from mux.git import checkout
from mux.merge import base_sync, recovery, rewinds
from mux.model import USER, Actor
from mux.worktrees import snapshot
from tests.support.commands import context
from tests.support.remote_desk import desk
from tests.support.steps import run, say, write

__all__ = ["desk"]


def turn(desk, task, files):
    desk.edit(task, files)
    taken = snapshot.measure(desk.ws, task)
    snapshot.keep_for_rewinding(desk.ws, task, taken)
    now = rewinds.points(desk.ws, task)[-1].at + 1
    ends = {"started_at": now, "ended_at": now, "snapshot": taken.commit, "fork": taken.fork}
    desk.ws.board.turns.insert(task_id=task, run_id=1, **ends)


def rewind(desk, task, to=None):
    return rewinds.rewind(desk.ws, desk.ws.config(), USER, task, os.environ, to)


def test_a_turn_is_taken_back_and_the_agent_is_told(box):
    agent = box.agent("claude")
    task = box.new(agent.on("Begin", write("a.txt"), say("Begun.")))
    folder = box.worktree(task)
    box.wait(task, state="review", status="idle")
    gate = box.gate()
    box.mux("send", task, agent.on("Go astray", write("b.txt"), gate, say("Astray.")))
    gate.wait()
    assert "not at rest" in box.mux("rewind", task, code=1).stderr
    gate.open()
    box.mux("wait", task, "--for", "review")
    listed = box.json("rewind", task, "--list")
    assert [(row["turn"], row["changes"]["files"]) for row in listed] == [(0, 0), (1, 1), (2, 2)]

    said = box.mux("rewind", task, "-m", "Try the other way.").stdout
    assert "went back to the end of turn 1" in said
    assert sorted(path.name for path in folder.glob("*.txt")) == ["a.txt"]
    box.mux("wait", task, "--for", "idle")
    told = agent.messages(task)[-1]
    assert all(part in told for part in ("[mux]", "turn 1", "b.txt", "Try the other way."))

    assert "undid the rewind" in box.mux("undo").stdout
    assert (folder / "b.txt").exists()
    box.mux("wait", task, "--for", "idle")
    assert "undone the rewind" in agent.messages(task)[-1]


def test_each_rewind_goes_one_further_back_even_after_git_has_pruned(desk, box):
    task = desk.task()
    for name in "abc":
        turn(desk, task, {name: "x\n"})
    turn(desk, task, {})
    desk.edit(task, {"by-hand": "x\n"})
    box.git("gc", "--quiet", "--prune=now")
    for left in ("abc", "ab", "a", ""):
        rewind(desk, task)
        assert desk.changed(task) == list(left)
    with pytest.raises(MuxError, match="as it was at its start"):
        rewind(desk, task)
    with pytest.raises(BadInput, match="no snapshot of a turn 9"):
        rewind(desk, task, 9)
    rewind(desk, task, 3)
    assert desk.changed(task) == list("abc")


def test_later_commits_go_and_come_back_and_ignored_files_stay(desk, box):
    box.commit({".gitignore": "node_modules\n"})
    task = desk.task()
    first = desk.commit(task, {"a": "1\n"})
    turn(desk, task, {})
    desk.commit(task, {"a": "2\n", "b": "2\n"})
    turn(desk, task, {"c": "3\n", "node_modules/x": "kept\n"})
    before = desk.picture(desk.folder(task))

    rewind(desk, task, 1)
    assert (desk.git(task, "rev-parse", "HEAD"), desk.status(desk.folder(task))) == (first, "")
    assert (desk.folder(task) / "node_modules/x").exists()
    box.git("reflog", "expire", "--expire=now", "--all")
    box.git("gc", "--quiet", "--prune=now")
    desk.undo()
    assert desk.picture(desk.folder(task)) == before


def test_what_was_synced_in_stays(desk, box):
    task = desk.task()
    turn(desk, task, {"a": "1\n"})
    turn(desk, task, {"b": "2\n"})
    box.commit({"theirs": "x\n"})
    base_sync.sync(desk.ws, USER, task, os.environ)
    rewind(desk, task)
    assert desk.changed(task) == ["a"]
    assert (desk.folder(task) / "theirs").exists()
    desk.merge(task)
    assert desk.files() == {"a": "1\n", "theirs": "x\n"}


def test_an_undo_keeps_what_was_done_since_or_refuses(desk):
    task = desk.task()
    turn(desk, task, {"a": "1\n"})
    turn(desk, task, {"a": "2\n"})
    rewind(desk, task)
    turn(desk, task, {"a": "3\n", "later": "x\n"})
    with pytest.raises(Conflict, match="has changed a since"):
        desk.undo()
    desk.edit(task, {"a": "1\n"})
    desk.undo()
    assert desk.changed(task) == ["a", "later"]
    assert (desk.folder(task) / "a").read_text() == "2\n"


def test_a_killed_rewind_is_finished(desk, monkeypatch):
    task = desk.task()
    turn(desk, task, {"a": "1\n"})
    turn(desk, task, {"b": "2\n"})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(checkout, "follow", lambda *_: sys.exit())
        rewind(desk, task)
    recovery.recover(desk.ws)
    assert desk.changed(task) == ["a"]
    desk.undo()
    assert desk.changed(task) == ["a", "b"]


def test_the_users_own_branch_and_edits_are_not_rewound(box):
    agent = box.agent("claude")
    box.git("switch", "--quiet", "-c", "mine")
    box.commit({"mine.txt": "x\n"})
    box.git("switch", "--quiet", "main")
    box.write("edit.txt", "x\n")
    prompt = agent.on("Go on", write("a.txt"), run("git add a.txt; git commit -qm A"), say("Done."))
    task = box.new(prompt, "--branch", "mine", "--with-changes")
    box.mux("wait", task, "--for", "idle")
    tip = box.git("rev-parse", "mine")
    box.mux("rewind", task, "--no-send")
    assert box.json("diff", task)["files"] == ["edit.txt", "mine.txt"]
    assert box.git("rev-parse", "mine") == tip


def test_an_agent_cannot_rewind(desk):
    task = desk.task({"a": "1\n"})
    with pytest.raises(NotAllowed):
        rewind_command(context(desk.ws, Actor("task", task)), task, 0)


def test_a_new_binary_file_is_taken_back(desk):
    task = desk.task()
    turn(desk, task, {"a": "x\n"})
    turn(desk, task, {"logo.png": "\0PNG"})
    rewind(desk, task)
    assert desk.changed(task) == ["a"]


def test_a_failed_check_is_forgotten_when_a_rewind_takes_its_cause_away(box):
    box.config('check = "test ! -e bad"')
    agent = box.agent("claude")
    task = box.new(agent.on("Write a", write("a"), say("Wrote a.")))
    box.wait(task, state="review", status="idle")
    box.mux("send", task, agent.on("Break it", write("bad"), say("Broke it.")))
    box.wait(task, state="review", status="idle", last_message="Broke it.")
    box.mux("merge", task, code=5)
    box.mux("rewind", task, "--no-send")
    assert [entry["need"] for entry in box.json("inbox")] == ["review"]
    box.mux("undo")
    assert [entry["need"] for entry in box.json("inbox")] == ["failure"]
