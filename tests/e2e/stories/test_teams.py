"""Agents in real panes hand work to each other."""

import pytest

from tests.support.live import reach
from tests.support.steps import run, say, write

TEAM = """
max_parallel = 1
check = "test -e tests.txt"
[teams.web]
lead = { agent = "claude" }
members.tester = { agent = "custom" }
members.critic = { agent = "claude", role = "review" }
"""


def test_a_team_works_with_one_slot_and_its_lead_hears_each_result_once(box):
    claude, other, gate = box.agent("claude"), box.agent("custom"), box.gate()
    box.config(TEAM)
    other.on("Test it", run("cp app.txt tests.txt"), gate)
    claude.on("Judge it", say("It is sound."))
    goal = claude.on(
        "Build the app",
        write("app.txt", "app\n"),
        run("mux send tester 'Test it' && mux wait && cat tests.txt"),
        run("mux add --member critic 'Judge it' --title Opinion"),
        say("The critic is at it."),
    )
    lead = int(box.mux("team", "start", "web", goal).stdout)
    gate.wait()
    assert "└ tester: Test it" in box.mux("ls").stdout
    assert "open subtask" in box.mux("merge", lead, code=1).stderr
    gate.open()
    card = box.wait(lead, state="review", status="idle")

    waited = claude.events("command", lead)[0]
    assert waited["code"] == 0
    assert "It changed 1 file in your folder: tests.txt" in waited["output"]
    assert waited["output"].rstrip().endswith("app")
    first, *later = claude.messages(lead)
    assert "- tester (custom)" in first
    assert ["It is sound." in text for text in later] == [True]
    critic = box.show(card["children"][1])
    assert (critic["state"], critic["parent"], critic["result"]) == ("done", lead, "It is sound.")
    assert "--permission-mode=dontAsk" in claude.launches(critic["id"])[0]["argv"]
    assert box.mux("ask", "lead", claude.on("Ready?", say("Yes."))).stdout == "Yes.\n"
    box.mux("merge", lead)
    assert box.git("show", "main:tests.txt") == "app"


@pytest.mark.slow
def test_a_subtask_resolves_its_conflict_while_the_supervisor_is_killed(box):
    agent, gate = box.agent("claude"), box.gate()
    agent.on("Edit the file", write("file.txt", "child\n"), gate)
    agent.on("Resolve the conflicts", write("file.txt", "both\n"), say("Kept both."))
    delegate = run("mux new 'Edit the file' --title Child")  # A result names the title.
    parent = box.new(agent.on("Lead", write("file.txt", "old\n"), delegate, say("Asked.")))
    gate.wait()
    folder = box.wait(parent, state="doing", status="idle", attention=None)["worktree"]
    box.write("file.txt", "parent\n", cwd=folder)
    box.run("kill", "-9", box.supervisor_pid())
    gate.open()
    box.wait(parent, state="review", status="idle")
    assert (box.worktree(parent) / "file.txt").read_text() == "both\n"
    assert ["Kept both." in text for text in agent.messages(parent)] == [False, True]


@pytest.mark.slow
def test_a_run_ends_only_once_a_whole_family_has_landed(box):
    agent = box.agent("claude")
    agent.on("Bottom", write("bottom.txt"))
    agent.on("Middle", run("mux add Bottom --title B"), write("middle.txt"))
    box.add(
        agent.on("Top", run("mux wait $(mux add Middle --title M) --for done"), write("top.txt"))
    )
    box.mux("run", "-j", 1, "--merge")
    assert box.git("ls-files").split() == ["README.md", "bottom.txt", "middle.txt", "top.txt"]
    assert box.git("rev-list", "--count", "main") == "2"


@pytest.mark.slow
def test_an_answer_stays_in_the_inbox_until_it_is_shown(box):
    agent = box.agent("claude")
    task = box.new(agent.on("Where is login?", say("In auth.py.")), "--role", "explore")
    reach(box, task, state="done")
    assert box.show(task)["result"] == "In auth.py."
    assert [entry["why"] for entry in box.json("inbox")] == ["says: In auth.py."]
    assert box.mux("show", task).stdout.endswith("Result:\nIn auth.py.\n")
    assert box.json("inbox") == []
