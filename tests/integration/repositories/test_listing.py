"""`ls`, `inbox` and `status` over all repositories."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

from tests.support.live import kill
from tests.support.repositories import beside
from tests.support.steps import dialog, say, write
from tests.support.waiting import until


def ids(done):
    return [line.split()[0] for line in done.stdout.splitlines()[1:]]


def test_outside_a_repository_or_with_g_the_lists_cover_all(two):
    shop, blog = two
    agent = shop.agent()
    shop.wait(shop.new(agent.on("Fix login", write("a"), say("Done."))), state="review")
    blog.wait(blog.new(agent.on("Write a post", dialog())), status="waiting")
    blog.add("Later")

    assert ids(shop.mux("ls")) == ["1"]
    for how, cwd in ((["ls", "-g"], shop.repo), (["-g", "ls"], shop.repo), (["ls"], shop.root)):
        assert ids(shop.mux(*how, cwd=cwd)) == ["blog:1", "blog:2", "shop:1"]
    listed = shop.json("ls", "--global")
    assert [(task["repo"], task["id"]) for task in listed] == [
        ("blog", 1),
        ("blog", 2),
        ("shop", 1),
    ]
    assert shop.show(1)["repo"] == "shop"
    assert ids(shop.mux("inbox", "-g")) == ["blog:1", "shop:1"]  # A dialog is the more urgent.
    assert [entry["repo"] for entry in shop.json("inbox", cwd=shop.root)] == ["blog", "shop"]
    assert shop.mux("status", cwd=shop.root).stdout == "1 for you, 1 to review, 1 todo\n"
    assert shop.mux("status", "--bar", "-g").stdout == "!1 ✓1 ○1\n"


def test_a_folder_named_with_c_is_never_taken_for_all(two):
    shop, _ = two
    shop.add("A task")
    assert "not in a git repository" in shop.mux("-C", shop.root, "ls", code=2).stderr
    assert shop.mux("-C", shop.root, "status", "--bar").stdout.strip() == ""
    assert "acts on one repository" in shop.mux("-g", "merge", "--all", code=2).stderr


def test_with_none_listed_the_error_outside_is_as_ever(box):
    assert "not in a git repository" in box.mux("ls", cwd=box.root, code=2).stderr


def test_looking_is_no_first_use(two):
    shop, blog = two
    shop.add("A task")
    assert ids(blog.mux("ls", "-g")) == ["shop:1"]
    assert not blog.state.exists()


def test_two_with_one_folder_name_are_told_apart_and_the_short_name_is_refused(box):
    work, own = beside(box, "work/shop"), beside(box, "own/Shop")
    work.add("At work")
    assert box.show("shop:1")["repo"] == "shop"
    own.add("At home")
    assert ids(box.mux("ls", "-g")) == ["own/Shop:1", "work/shop:1"]
    assert box.show("own/shop:1")["title"] == "At home"
    refused = own.mux("discard", "shop:1", code=2).stderr
    assert "2 repositories are named `shop`" in refused
    assert "own/Shop, work/shop" in refused
    assert [task["state"] for task in box.json("ls", "-g")] == ["todo", "todo"]


def test_a_purge_takes_it_off_the_list_and_a_move_follows_it(two):
    shop, blog = two
    shop.add("A task")
    blog.add("A post")
    blog.repo = blog.repo.rename(blog.root / "journal")
    blog.mux("ls")
    listed = shop.mux("ls", "-g")
    assert (ids(listed), listed.stderr) == (["journal:1", "shop:1"], "")
    blog.mux("purge", "--yes")
    assert "no repository is named `journal`" in shop.mux("show", "journal:1", code=2).stderr


def test_one_that_is_gone_newer_damaged_or_locked_is_one_line_each(box):
    others = {name: beside(box, name) for name in ("damaged", "gone", "locked", "newer")}
    for each in (box, *others.values()):
        each.add("A task")
    shutil.rmtree(others["gone"].repo)
    (others["damaged"].state / "board.db").write_text("no database" * 100)
    with closing(sqlite3.connect(others["newer"].state / "board.db")) as newer, newer:
        newer.execute("INSERT INTO migrations VALUES ('from_the_future', 0)")
    with closing(sqlite3.connect(others["locked"].state / "board.db")) as holder:
        holder.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        listed = box.mux("ls", "-g")
    assert ids(listed) == ["repo:1"]
    damaged, gone, locked, newer = listed.stderr.splitlines()
    assert damaged.startswith("damaged: the board")
    assert f"`mux -C {others['damaged'].repo} doctor --repair`" in damaged
    assert gone == f"gone: {others['gone'].repo} is gone. `mux gc` takes it off the list."
    assert locked.startswith("locked: it does not answer")
    assert newer == "newer: a newer mux has written its board. Upgrade this one."

    assert str(others["gone"].repo) in box.mux("gc", "--dry-run", cwd=box.root).stderr
    assert "gone: " in box.mux("ls", "-g").stderr
    box.mux("gc", cwd=box.root)
    assert "gone: " not in box.mux("ls", "-g").stderr


def test_gc_names_the_agents_of_a_repository_that_is_gone(two):
    shop, blog = two
    blog.new("-a", "shell", "--title", "Left behind")
    server = int(blog.pane(1).tmux("display-message", "-p", "#{pid}"))
    blog.repo.rename(blog.root / "elsewhere")
    assert f"`kill {server}`" in shop.mux("gc").stderr
    assert "blog: " in shop.mux("ls", "-g").stderr
    os.kill(server, signal.SIGTERM)
    until(lambda: "took off the list" in shop.mux("gc").stderr)


def test_looking_starts_no_supervisor_and_trusts_no_status_without_one(two):
    shop, blog = two
    gate = shop.gate()
    blog.wait(blog.new(shop.agent().on("Write a post", gate)), status="working")
    kill(blog.supervisor_pid())
    for command in ("ls", "inbox", "status"):
        for each in two:
            assert "blog: no supervisor runs" in each.mux(command, "-g").stderr
    assert [task["status"] for task in shop.json("ls", "-g")] == ["unknown"]
    assert blog.supervisor_pid() is None


def test_looking_migrates_no_board_under_an_older_supervisor(two):
    shop, blog = two
    blog.wait(blog.new(shop.agent().on("Write a post", shop.gate())), status="working")
    with closing(sqlite3.connect(blog.state / "board.db")) as board:
        with board:
            board.execute("DELETE FROM migrations WHERE name = 'adopted_work'")
        assert "blog: an older mux is using its board" in shop.mux("ls", "-g").stderr
        assert not board.execute("SELECT 1 FROM migrations WHERE name = 'adopted_work'").fetchall()


def test_without_a_writable_state_folder_a_repository_works_alone(box):
    box.setenv(XDG_STATE_HOME=box.write(box.root / "a file"))
    box.wait(box.new(box.agent().on("Fix login", write("a"), say("Done."))), state="review")
    box.mux("merge", 1)
    assert box.show(1)["repo"] == "repo"
    assert "cannot be written" in box.mux("doctor", code=None).stdout
