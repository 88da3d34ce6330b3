"""Cards and live agents that the old version left go on under the new one."""

from tests.e2e.upgrade.conftest import await_tasks, cards, on_main, runs_from, upgrade
from tests.support.steps import run, say, write
from tests.support.waiting import until


def test_cards_and_agents_go_on(old, box, old_install):
    claude, custom = box.agent("claude"), box.agent("custom")
    gate, other_gate = box.gate(), box.gate()
    parked = old.add("Parked", "--backlog", "--label", "later", "--accept", "It works")
    leased = old.add("Leased", "--priority", 3)
    follower = old.add("Follower", "--after", leased)
    old.mux("claim", leased, "--as", "outsider", "--lease", "2h")
    old.mux("note", "Use tabs")
    working = old.new(claude.on("Working", write("working"), gate, write("more")))
    reporting = old.new(custom.on("Reporting", write("reported"), other_gate), "-a", "custom")
    idle, stopped = (old.new(claude.on(name, write(name))) for name in ("idle", "stopped"))
    await_tasks(old, "review", idle, stopped)
    old.mux("stop", stopped)
    gate.wait()
    other_gate.wait()
    old.mux("send", working, claude.on("Queued", write("queued")))
    # The supervisor measures a working agent's changes every few seconds.
    until(lambda: all((c["changes"] or {}).get("files") for c in cards(old).values() if c["tmux"]))

    assert runs_from(old.supervisor_pid(), old_install)
    assert str(old_install) in old.tmux(working, "display", "-p", "#{pane_start_command}")
    (old_hook,) = old_install.rglob("signal.sh")
    hooks = {path.read_text() for path in box.state.glob("tasks/*/run-*/signal.sh")}
    assert hooks == {old_hook.read_text()}

    shown = upgrade(old, box)
    assert (shown[parked]["state"], shown[working]["queued"]) == ("backlog", 1)
    assert not runs_from(until(box.supervisor_pid), old_install)
    gate.open()
    other_gate.open()
    box.mux("claim", leased, "--as", "another", code=3)
    box.mux("claim", follower, "--as", "another", code=3)
    box.mux("done", leased, "--as", "outsider", "-m", "Laid the pipes")
    brief = box.mux("show", follower, "--brief").stdout
    assert "Use tabs" in brief
    assert "Laid the pipes" in brief

    box.mux("resume", stopped)
    box.mux("send", stopped, claude.on("Resumed", write("resumed")))
    started = (working, reporting, idle, stopped)
    await_tasks(box, "idle", *started)
    assert [text.strip() for text in claude.messages(working)[1:]] == ["Queued"]
    assert [len(claude.launches(task)) for task in (working, idle, stopped)] == [1, 1, 2]
    box.mux("merge", *started)
    assert on_main(box) == {"working", "more", "queued", "reported", "idle", "stopped", "resumed"}


def test_failed_checks_are_sent_back_and_land(old, box):
    claude, gate = box.agent("claude"), box.gate()
    claude.on("Unbreak", gate, run("rm broken"))
    failed, sent_back = (old.new(claude.on(n, write(n), write("broken"))) for n in ("one", "two"))
    await_tasks(old, "review", failed, sent_back)
    old.mux("merge", failed, sent_back, "--no-ff", code=5)
    old.mux("sync", sent_back)
    gate.wait()
    await_tasks(old, "working", sent_back)

    assert upgrade(old, box)[failed]["check"]["verdict"] == "failed"
    box.mux("sync", failed)
    gate.open()
    await_tasks(box, "done", failed, sent_back)
    assert [len(claude.messages(task)) for task in (failed, sent_back)] == [2, 2]
    assert on_main(box) == {"one", "two"}
    assert box.git("rev-list", "--merges", "--count", "main") == "2"  # They kept their --no-ff.


def test_an_unattended_run_goes_on(old, box):
    claude, gate = box.agent("claude"), box.gate()
    claude.on("Unbreak", gate, run("rm broken"))
    asking = old.add(claude.on("Asking", write("asking"), say("Shall I add tests too?")))
    first = old.add(claude.on("First", write("first"), write("broken")))
    second = old.add(claude.on("Second", run("cp first second")), "--after", first)
    old.mux("run", "--merge", "--detach", "-j", 2)
    gate.wait(90)
    await_tasks(old, "working", first)
    question = until(lambda: old.show(asking)["attention"])

    upgrade(old, box)
    gate.open()
    await_tasks(box, "done", first, second)
    assert on_main(box) == {"first", "second"}
    assert (box.show(asking)["state"], box.show(asking)["attention"]) == ("review", question)
    box.mux("merge", asking)
    assert "asking" in on_main(box)
