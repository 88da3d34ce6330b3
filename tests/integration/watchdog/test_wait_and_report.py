"""`mux wait` and `mux report`, as scripts use them."""

import pytest

from tests.support.live import holds, reach, script_agent, shown
from tests.support.steps import dialog, write

RUNS_LINES = 'mux report idle; while read -r line; do eval "$line"; done'


def say(box, task, line):
    """Type a command for the script to run in its pane."""
    box.type(task, f"{line}\r")


@pytest.mark.parametrize("voice", ["claude", "custom", "silent"])
def test_after_a_send_wait_returns_only_after_that_messages_turn(box, voice):
    agent, first, second = box.agent(voice), box.gate(), box.gate()
    task = box.new(agent.on("Write a", write("a.txt"), first))
    first.wait()
    box.mux("send", task, agent.on("Write b", second, write("b.txt")))
    waiter = box.popen("wait", task, "--for", "review")
    first.open()
    second.wait()
    holds(lambda: waiter.poll() is None, 1)
    second.open()
    assert waiter.wait(30) == 0
    assert (box.worktree(task) / "b.txt").exists()


def test_all_must_be_there_at_once(box):
    script_agent(box, RUNS_LINES, "{prompt}")
    one, two = box.new("One"), box.new("Two")
    say(box, one, "mux report waiting")
    reach(box, one, status="waiting")
    waiter = box.popen("wait", one, two, "--for", "waiting", "--json")
    say(box, one, "mux report working")
    reach(box, one, status="working")
    say(box, two, "mux report waiting -m 'needs a key'")
    late = box.mux("wait", one, two, "--for", "waiting", "--timeout", 1.5, code=6).stderr
    assert f"task {one}: doing, working" in late
    assert waiter.poll() is None

    say(box, one, "mux report waiting")
    assert '"needs a key"' in waiter.communicate(timeout=30)[0]
    assert waiter.returncode == 0


def test_a_dialog_that_holds_a_message_back_can_be_waited_for(box):
    agent, gate = box.agent(), box.gate()
    task = box.new(agent.on("Build it", gate, dialog()))
    gate.wait()
    box.mux("send", task, "Go on")
    gate.open()
    box.mux("wait", task, "--for", "review", "--for", "waiting", "--timeout", 30)


def test_wait_fails_as_soon_as_one_cannot_get_there(box):
    script_agent(box, RUNS_LINES, "{prompt}")
    running, ending = box.new("One"), box.new("Two")
    waiter = box.popen("wait", running, ending, "--for", "review")
    say(box, ending, "exit 0")
    assert f"task {ending} cannot get to review" in waiter.communicate(timeout=30)[1]
    assert waiter.returncode == 1
    box.mux("wait", ending, "--for", "exited", "--timeout", 0)

    later = box.add("Three", "--after", running)
    box.mux("discard", running)
    box.mux("wait", running, "--for", "discarded")
    box.mux("wait", running, "--for", "done", code=1)
    assert "which was discarded" in box.mux("wait", later, "--for", "doing", code=1).stderr


def test_wait_refuses_what_it_does_not_know(box):
    task = box.add("A card")
    box.mux("wait", task, "--for", "TODO")
    box.mux("wait", task, "--for", "finished", code=2)
    box.mux("wait", task, 99, "--for", "todo", code=2)
    box.mux("wait", task, "--for", "todo", "--timeout", "soon", code=2)


def test_reports_set_the_status_and_the_context_from_any_folder(box):
    script_agent(box, RUNS_LINES, "{prompt}")
    task = box.new("One")
    say(box, task, "cd /; mux report working --used 50 --window 200")
    reach(box, task, status="working", context={"used": 50, "window": 200, "percent": 25})
    say(box, task, "mux report compacted --used 10")
    reach(box, task, status="working", compactions=1, context=lambda c: c["percent"] == 5)
    say(box, task, "mux report idle -m 'Is that all?'")
    reach(box, task, status="idle", attention="asks: Is that all?", last_message="Is that all?")


def test_a_bad_report_is_refused_and_changes_nothing(box):
    script_agent(box, RUNS_LINES, "{prompt}")
    task = box.new("One")
    reach(box, task, status="idle")
    for words in (["busy"], ["working", "--used", "-1"], ["working", "--window", "0"], []):
        box.mux("report", *words, env={"MUX_TASK": task}, code=2)
    assert "in an agent's pane" in box.mux("report", "working", code=2).stderr
    box.mux("report", "working", env={"MUX_TASK": box.add("Not started")}, code=2)
    assert shown(box, task)["status"] == "idle"
