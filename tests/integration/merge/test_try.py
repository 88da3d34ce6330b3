import os

import pytest

from mux.commands.turns import begin_try
from mux.errors import MuxError, NotAllowed
from mux.git import checkout
from mux.merge import try_out
from mux.model import USER, Actor
from mux.worktrees import snapshot
from tests.support.commands import context
from tests.support.remote_desk import desk
from tests.support.steps import say, write
from tests.support.waiting import until

__all__ = ["desk"]


def begin(desk, task):
    return try_out.begin(desk.ws, desk.ws.config(), USER, task, os.environ)


def end_turn(desk, task, files):
    desk.edit(task, files)
    snapshot.measure(desk.ws, task)
    try_out.follow(desk.ws)


def test_the_checkout_follows_an_agents_turns_until_the_task_is_merged(box):
    agent = box.agent("claude")
    task = box.new(agent.on("Draw it", write("page.html", "one\n"), say("Drawn.")))
    box.wait(task, state="review", status="idle")
    before = box.git("rev-parse", "main")

    assert box.json("try", task)["tried"] is True
    page = box.repo / "page.html"
    assert page.read_text() == "one\n"
    assert box.git("rev-parse", "main") == before
    box.mux("send", task, agent.on("Again", write("more.html", "two\n"), say("Redrawn.")))
    until((box.repo / "more.html").exists)
    assert box.show(box.add("Another"))["base"] == "main"

    box.mux("merge", task)
    assert box.git("symbolic-ref", "HEAD") == "refs/heads/main"
    assert (box.git("status", "--porcelain"), page.read_text()) == ("", "one\n")
    assert "no task is being tried" in box.mux("try", "--off").stderr


def test_off_leaves_the_checkout_as_it_was(desk, box):
    box.commit({"old.txt": "old\n", ".gitignore": ".env\n"})
    box.write(".env", "SECRET=1\n")
    box.write("notes.txt", "mine\n")
    one, two = desk.task({"old.txt": None, "src/new.py": "1\n"}), desk.task({"two.py": "2\n"})
    before, worktree = desk.picture(box.repo), desk.picture(desk.folder(one))

    begin(desk, one)
    assert (box.repo / "src/new.py").exists()
    assert not (box.repo / "old.txt").exists()
    begin(desk, two)
    assert [(box.repo / name).exists() for name in ("src", "old.txt", "two.py")] == [0, 1, 1]
    try_out.end(desk.ws, USER)

    assert desk.picture(box.repo) == before
    assert desk.picture(desk.folder(one)) == worktree
    assert try_out.current(desk.ws) is None


@pytest.mark.parametrize("mine", ["edit", "staged", "untracked", "ignored", "merging"])
def test_nothing_of_the_users_is_overwritten(desk, box, mine):
    task = desk.task({"new.txt": "theirs\n"})
    if mine in ("edit", "staged"):
        box.write("README.md", "mine\n")
    elif mine == "merging":
        box.write(".git/MERGE_HEAD", desk.tip())
    else:
        box.write("new.txt", "mine\n")
    if mine == "staged":
        box.git("add", "README.md")
        box.write("README.md", "# A project\n")
    if mine == "ignored":
        desk.ws.board.tasks.update(task, included=["new.txt"])
        box.write(".git/info/exclude", "new.txt\n")
    before = desk.picture(box.repo)
    with pytest.raises(MuxError, match=r"README\.md|new\.txt|a merge is under way"):
        begin(desk, task)
    assert desk.picture(box.repo) == before
    assert try_out.current(desk.ws) is None


def test_an_edit_made_meanwhile_holds_up_the_try_and_is_kept(desk, box):
    task = desk.task({"page.html": "one\n"})
    begin(desk, task)
    page = box.write("page.html", "my tweak\n")
    end_turn(desk, task, {"page.html": "two\n"})
    assert "does not follow" in desk.get(task).attention
    assert not try_out.is_due(desk.ws)
    with pytest.raises(MuxError, match=r"in the way: page\.html"):
        try_out.end(desk.ws, USER)
    assert page.read_text() == "my tweak\n"

    box.git("checkout", "--", "page.html")
    box.write("README.md", "elsewhere\n")
    end_turn(desk, task, {"page.html": "three\n"})
    assert (page.read_text(), desk.get(task).attention) == ("three\n", None)
    try_out.end(desk.ws, USER)
    assert desk.status() == " M README.md"


@pytest.mark.parametrize("how", [("switch", "main"), ("commit", "--allow-empty", "-m", "Mine")])
def test_moving_head_by_hand_ends_it(desk, box, how):
    task = desk.task({"page.html": "one\n"})
    begin(desk, task)
    box.git(*how)
    before = desk.picture(box.repo)
    end_turn(desk, task, {"page.html": "two\n"})
    assert try_out.end(desk.ws, USER) is None
    assert desk.picture(box.repo) == before


def test_the_tasks_hooks_and_settings_do_not_become_the_users(desk, box):
    desk.hook("pre-commit", "true", folder="tools/hooks")
    box.commit()
    box.git("config", "core.hooksPath", "tools/hooks")
    ran = box.root / "ran"
    files = {"tools/hooks/pre-commit": f"#!/bin/sh\ntouch {ran}\n", ".mux.toml": 'check = "true"\n'}
    task = desk.task({**files, "app.py": "1\n"})

    (note,) = begin(desk, task).notes
    assert note.endswith(".mux.toml, tools/hooks/pre-commit")
    assert (box.repo / "app.py").exists()
    desk.merge(desk.task({"other.py": "2\n"}))
    assert not ran.exists()
    try_out.end(desk.ws, USER)
    assert (desk.status(), (box.repo / "other.py").exists()) == ("", True)


@pytest.mark.parametrize("step", ["begin", "follow", "end"])
def test_a_kill_after_the_files_were_written_is_made_good(desk, box, monkeypatch, step):
    task, before, follow = desk.task({"a.txt": "1\n"}), desk.picture(box.repo), checkout.follow

    def killed(*args):
        follow(*args)
        raise SystemExit

    if step != "begin":
        begin(desk, task)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(checkout, "follow", killed)
        {
            "begin": lambda: begin(desk, task),
            "follow": lambda: end_turn(desk, task, {"b.txt": "2\n"}),
            "end": lambda: try_out.end(desk.ws, USER),
        }[step]()
    try_out.end(desk.ws, USER)
    assert desk.picture(box.repo) == before


def test_an_agent_cannot_put_its_work_in_the_users_checkout(desk):
    task = desk.task({"a.txt": "1\n"})
    with pytest.raises(NotAllowed):
        begin_try(context(desk.ws, Actor("task", task)), task)
