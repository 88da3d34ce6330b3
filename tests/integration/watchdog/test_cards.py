"""A card follows its agent's turns, with no cooperation from the agent."""

import os
import signal

import pytest

from tests.support.live import agent_pid, board, holds, reach, script_agent, shown
from tests.support.steps import dialog, exit_with, fail, say, write
from tests.support.waiting import until

VOICES = ["claude", "custom", "silent"]


@pytest.mark.parametrize("voice", VOICES)
def test_a_turn_with_changes_ends_in_review_and_the_next_goes_back_to_doing(box, voice):
    agent, gate = box.agent(voice), box.gate()
    task = box.new("Look around")
    reach(box, task, status="idle", state="doing", attention="finished with no changes")
    box.mux("send", task, agent.on("Write a", write("a.txt")))
    card = reach(box, task, status="idle", state="review", attention=None)
    assert card["changes"] == {"files": 1, "added": 1, "removed": 0}

    box.mux("send", task, agent.on("Think again", gate))
    reach(box, task, status="working", state="doing")
    gate.open()
    reach(box, task, status="idle", state="review")
    evidence = {"claude": "hooks", "custom": "report", "silent": "screen"}[voice]
    assert [turn.evidence for turn in board(box).turns.of_task(task)] == [evidence] * 3


@pytest.mark.parametrize(
    ("ending", "state", "attention"),
    [
        (say("Shall I add tests?"), "review", "asks: Shall I add tests?"),
        (say("Tests run.", background=True), "doing", "waits for its background work"),
        (fail(500), "doing", "failed: API Error: Request rejected (500)"),
    ],
)
def test_a_turn_that_ends_another_way_asks_for_attention(box, ending, state, attention):
    task = box.new(box.agent().on("Write a", write("a.txt"), ending))
    reach(box, task, status="idle", state=state, attention=attention)


@pytest.mark.parametrize(
    ("args", "script", "state", "attention"),
    [
        (["{prompt}"], 'echo "$1" >a.txt', "review", None),
        (["{prompt_file}"], 'cp "$1" a.txt; mux report idle; exec cat', "review", None),
        (["{prompt}"], "true", "doing", "finished with no changes"),
    ],
)
def test_a_plain_exit_and_report_idle_complete_a_turn(box, args, script, state, attention):
    script_agent(box, script, *args)
    task = box.new("Write a")
    card = reach(box, task, state=state, attention=attention)
    assert state == "doing" or (box.worktree(task) / "a.txt").read_text().strip() == card["prompt"]


@pytest.mark.parametrize("hooks", [True, False])
def test_a_flickering_spinner_stays_working_and_quoted_hints_read_as_idle(box, hooks):
    agent, gate = box.agent(flicker=True, hooks=hooks), box.gate()
    quote = "It said: esc to interrupt\nDo you want to proceed?\n❯ 1. Yes\nesc to cancel"
    task = box.new(agent.on("Write a", write("a.txt"), gate, say(quote)))
    reach(box, task, status="working")
    holds(lambda: shown(box, task)["status"] == "working", 6)
    gate.open()
    reach(box, task, status="idle", state="review")
    holds(lambda: shown(box, task)["status"] == "idle")
    assert box.mux("send", task, "Go on").stdout == "delivered\n"


@pytest.mark.parametrize("step", ["gate", "permission", "question"])
def test_escape_with_no_hook_leaves_the_task_idle_and_unfinished(box, step):
    agent = box.agent(interrupt_hook=False)
    task = box.new(
        agent.on("Write a", write("a.txt"), box.gate() if step == "gate" else dialog(step))
    )
    until((box.worktree(task) / "a.txt").exists)
    reach(box, task, status="working" if step == "gate" else "waiting")
    box.press(task, "Escape")
    reach(box, task, status="idle", state="doing", attention="was interrupted")


@pytest.mark.parametrize("hooks", [True, False])
def test_a_tall_question_with_the_interrupt_hint_is_waiting(box, hooks):
    text = "\n".join(f"{number}: " + "a long line " * 15 for number in range(30))
    task = box.new(box.agent(hooks=hooks).on("Choose", dialog("question", text)))
    reach(box, task, status="waiting")
    assert "esc to interrupt" in box.mux("peek", task).stdout
    holds(lambda: shown(box, task)["status"] == "waiting", 5)
    assert box.pane(task).format("#{pane_width}x#{pane_height}") == "120x50"


@pytest.mark.parametrize(
    "trouble",
    ["echo 'lost server' >&2; exit 1", pytest.param("exec sleep 20", marks=pytest.mark.slow)],
)
def test_while_tmux_fails_the_status_is_unknown_and_nothing_is_touched(box, trouble):
    broken = box.root / "broken"
    tmux = box.run("sh", "-c", "command -v tmux").stdout.strip()
    box.program("tmux", f'if [ -e {broken} ]; then {trouble}; fi\nexec {tmux} "$@"')
    agent, gate = box.agent(), box.gate()
    busy, idle = box.new(agent.on("Work hard", gate)), box.new(agent.on("Write a", write("a")))
    reach(box, busy, status="working")
    reach(box, idle, state="review")

    broken.touch()
    reach(box, busy, status="unknown", state="doing")
    reach(box, idle, status="unknown", state="review")
    assert box.mux("send", idle, "Go on").stdout.startswith("queued: tmux")
    broken.unlink()
    reach(box, busy, status="working", attention=None)
    reach(box, idle, status="idle", state="review", queued=0)
    assert (len(agent.launches()), agent.messages(idle)) == (2, ["Write a", "Go on"])


@pytest.mark.parametrize("how", ["exited with code 1", "was killed by SIGKILL"])
def test_an_agent_that_dies_shows_how_and_can_be_brought_back(box, how):
    box.config("[watchdog]\nrestart_after = 600")
    agent, gate = box.agent(), box.gate()
    ending = exit_with(1, "out of luck") if "code" in how else say("Done.")
    task = box.new(agent.on("Write a", write("a.txt"), gate, ending))
    gate.wait()
    if "code" in how:
        gate.open()
    else:
        os.kill(agent_pid(box, task), signal.SIGKILL)
    reach(box, task, status="exited", state="doing", reason=how)
    assert (box.worktree(task) / "a.txt").exists()
    assert f"mux resume {task}" in box.mux("send", task, "Hello", code=1).stderr
    assert "code" not in how or "out of luck" in box.mux("peek", task).stdout

    box.mux("resume", task)
    reach(box, task, status="idle", attention=None)
    assert "--resume" in agent.launches()[-1]["argv"]


def test_an_agent_that_is_missing_or_exits_at_once_fails_the_start(box):
    box.agent("custom", exit_at_start=(3, "No licence found"))
    box.config('[agents.gone]\ncommand = ["no-such-agent"]')
    task = box.add("Write a")
    failure = box.mux("start", task, code=1).stderr
    assert "custom` exited at once with code 3" in failure
    assert "No licence found" in failure
    assert "no-such-agent" in box.mux("new", "-a", "gone", "Write b", code=2).stderr
    assert [(card["state"], card["worktree"]) for card in box.json("ls")] == [("todo", None)]


def test_an_agent_long_idle_in_review_is_stopped_and_a_message_brings_it_back(box):
    agent = box.agent()
    box.config("[watchdog]\nstop_idle_after = 2")
    unfinished, task = box.new("Look around"), box.new(agent.on("Write a", write("a.txt")))
    reach(box, task, status="exited", state="review", attention=None)
    assert shown(box, unfinished)["status"] == "idle"

    box.config("")
    box.mux("send", task, "Go on")
    box.mux("wait", task, "--for", "review", "--timeout", 30)
    assert agent.messages(task) == ["Write a", "Go on"]
    assert "--resume" in agent.launches(task)[-1]["argv"]
