"""A laptop steers a task whose worktree and agent are on a worker."""

from pathlib import Path

import pytest

from tests.e2e.cluster.conftest import name_of
from tests.support.postgres import PASSWORD
from tests.support.steps import dialog, run, say, write
from tests.support.waiting import until


@pytest.fixture
def pair(fleet):
    worker, laptop = fleet.machine("worker", 'check = "test ! -e bad"'), fleet.machine("laptop")
    worker.mux("worker", "-j", 3, "--detach")
    return worker, laptop


def finished(fleet, laptop, prompt, *steps):
    task = laptop.add(fleet.agent.on(prompt, *steps))
    laptop.wait(task, state="review", status="idle")
    return task


def test_a_task_is_read_steered_merged_and_undone_from_another_machine(fleet, pair):
    worker, laptop = pair
    task = finished(fleet, laptop, "Greet", write("hello.txt", "hello\n"), say("I have greeted."))
    assert laptop.show(task)["machine"] == name_of(worker)
    assert f"custom@{name_of(worker)}" in laptop.mux("ls").stdout
    assert "I have greeted." in laptop.mux("peek", task).stdout
    assert "+hello" in laptop.mux("diff", task).stdout
    assert name_of(worker) in laptop.mux("path", task, code=3).stderr

    laptop.mux("stop", task)
    laptop.mux("send", task, fleet.agent.on("More", write("more.txt", "more\n")))
    laptop.mux("wait", task, "--for", "idle")
    assert laptop.json("diff", task)["files"] == ["hello.txt", "more.txt"]
    assert "would land on main: 2 files" in laptop.mux("merge", task, "--dry-run").stdout
    assert "merged into main" in laptop.mux("merge", task, "--seen").stdout
    assert fleet.log() == ["Greet"]
    assert laptop.json("diff", task)["files"] == ["hello.txt", "more.txt"]
    for machine in pair:  # Nobody's own branch or files have moved.
        assert machine.git("log", "--format=%s") == "Start the project"
        assert machine.git("status", "--porcelain") == ""

    laptop.mux("undo")
    assert fleet.log() == ["Greet", 'Revert "Greet"']
    assert (laptop.worktree(task) / "more.txt").is_relative_to(worker.home)
    laptop.mux("discard", task)
    assert "+more" in laptop.mux("diff", task).stdout
    laptop.mux("undo")
    assert (laptop.worktree(task) / "more.txt").read_text() == "more\n"
    laptop.mux("rewind", task, 1, "--no-send")
    assert laptop.json("diff", task)["files"] == ["hello.txt"]
    assert fleet.git("for-each-ref", "refs/mux/permits") == ""


def test_a_failed_check_and_a_conflict_keep_their_exit_codes(fleet, pair):
    _, laptop = pair
    bad = finished(fleet, laptop, "Break it", write("bad"))
    assert "the check" in laptop.mux("merge", bad, code=5).stderr
    late = finished(fleet, laptop, "Retitle", run("echo mine > README.md"))
    laptop.commit({"README.md": "theirs\n"}, "By hand")
    laptop.git("push", "--quiet")
    assert "README.md" in laptop.mux("merge", late, code=4).stderr
    fleet.agent.on("Resolve the conflicts", run("echo both > README.md"))
    laptop.mux("sync", late, code=None)
    laptop.wait(late, state="done")
    assert fleet.log() == ["By hand", "Retitle"]


def test_a_merge_never_loses_the_askers_gate(fleet):
    worker, laptop = fleet.machine("worker"), fleet.machine("laptop", 'check = "false"')
    worker.mux("worker", "--detach")
    task = finished(fleet, laptop, "Work", write("a.txt"))
    assert "has no `check`" in laptop.mux("merge", task, code=2).stderr
    assert fleet.log() == []
    laptop.mux("merge", task, "--no-check")
    assert "has no `check`" in laptop.mux("undo", code=2).stderr
    assert fleet.log() == ["Work"]


def test_a_target_that_moves_during_the_check_is_checked_again(fleet):
    colleague = fleet.machine("colleague")
    colleague.commit({"theirs.txt": ""}, "Theirs")
    seen = fleet.box.root / "seen"
    check = f"ls >> {seen}; env -u GIT_DIR git -C {colleague.repo} push --quiet 2>/dev/null; true"
    alone = fleet.machine("alone", f'check = "{check}"')
    task = alone.new(fleet.agent.on("Mine", write("mine.txt")))
    alone.wait(task, state="review")
    alone.mux("merge", task)
    assert fleet.log() == ["Theirs", "Mine"]
    assert seen.read_text().split().count("theirs.txt") == 1


def test_a_remote_that_refuses_or_is_away_lands_nothing_and_says_so(fleet):
    alone = fleet.machine("alone")
    task = alone.new(fleet.agent.on("Mine", write("mine.txt")))
    alone.wait(task, state="review")
    hook = fleet.box.write(fleet.remote / "hooks/update", '#!/bin/sh\n[ "$1" != refs/heads/main ]')
    hook.chmod(0o755)
    assert "hook declined" in alone.mux("merge", task, code=1).stderr
    hook.unlink()
    away = fleet.remote.rename(fleet.remote.with_name("away"))
    assert "could not fetch" in alone.mux("merge", task, code=1).stderr
    away.rename(fleet.remote)
    assert (fleet.log(), alone.show(task)["state"]) == ([], "review")
    alone.mux("merge", task)
    assert (fleet.log(), fleet.git("for-each-ref", "refs/mux/permits")) == (["Mine"], "")


def test_the_radar_sees_tasks_on_different_machines(fleet, pair):
    _, laptop = pair
    theirs = finished(fleet, laptop, "One", run("echo one > README.md"))
    ours = laptop.new(fleet.agent.on("Two", run("echo two > README.md")))
    clash = {"tasks": [theirs, ours], "files": ["README.md"]}
    laptop.wait(theirs, conflicts=[clash])
    assert laptop.show(ours)["machine"] == name_of(laptop)
    laptop.mux("merge", ours)
    laptop.wait(theirs, conflicts=[{"tasks": [theirs], "files": ["README.md"]}], behind=1)


def test_snapshots_go_only_to_the_remote_that_is_named_for_them(fleet):
    private = fleet.box.root / "private.git"
    fleet.box.git("init", "--quiet", "--bare", private)
    alone = fleet.machine("alone")
    alone.git("remote", "add", "private", private)
    alone.config('[machine]\nremote = "private"\ntarget_remote = "origin"')
    task = alone.new(fleet.agent.on("Mine", write("mine.txt")))
    fleet.await_push(task)
    alone.mux("merge", task)
    assert fleet.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    refs = alone.git("for-each-ref", "--format=%(refname)", cwd=private).split()
    assert refs
    assert all(ref.startswith(f"refs/mux/machines/{name_of(alone)}/{task}/") for ref in refs)
    alone.mux("gc", "--older-than", 0)
    alone.mux("gc", "--older-than", 0)
    assert alone.git("for-each-ref", cwd=private) == ""


def test_the_board_shows_machines_and_answers_a_dialog_on_one(fleet):
    worker, laptop = fleet.machine("worker"), fleet.machine("laptop")
    worker.mux("worker", "-j", 3, "--detach")
    task = laptop.add(fleet.agent.on("Ask", dialog(text="touch notes"), write("a.txt")))
    laptop.wait(task, status="waiting")
    terminal = laptop.terminal("mux")
    terminal.wait_for(f"● {name_of(worker)} 0/3, load")
    terminal.wait_for("touch notes")
    terminal.press("a")
    terminal.wait_for("Your keys go to this dialog")
    terminal.press("Enter")
    laptop.wait(task, state="review")
    terminal.press("C-q", "9")
    terminal.wait_for("MACHINE")
    until(
        lambda: f"Task {task}" in "".join(map(Path.read_text, laptop.state.glob("notified.json")))
    )


def test_the_password_reaches_no_agent_pane_check_or_log(fleet):
    seen = fleet.box.root / "seen"
    worker = fleet.machine("worker", f'check = "env >> {seen}"\nsetup = "env >> {seen}"')
    worker.env |= {"DATABASE_URL": fleet.url, "PGPASSWORD": PASSWORD}
    worker.env |= {
        "DSN": f"password={PASSWORD}",
        "CODED": fleet.url.replace("made-up", "made%2Dup"),
    }
    worker.mux("worker", "--merge", "--detach")
    steps = run(f"env >> {seen}; mux ls >> {seen}"), fleet.box.gate(), write("a.txt")
    task = worker.add(fleet.agent.on("Look around", *steps))
    steps[1].wait()
    assert "Look around" in seen.read_text()  # Its agent reaches the board all the same.
    shown = [worker.tmux(task, "show-environment", "-g"), worker.screen(task)]
    shown += [str(p.info) for p in worker.processes() if "python" in p.info["name"]]
    assert worker.files_with(PASSWORD) == [worker.state / "board.json"]
    assert (worker.state / "board.json").stat().st_mode & 0o077 == 0
    steps[1].open()
    until(fleet.log)
    for command in ("log", "doctor", "workers", "ls"):
        shown.append(worker.mux(command, code=None).stdout)
    assert PASSWORD[-8:] not in "".join([*shown, seen.read_text()])
