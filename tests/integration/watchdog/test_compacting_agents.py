"""Compaction from end to end, on stand-in agents."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.live import holds, kill, log, logged, reach, shown
from tests.support.steps import auto_compact, held_at, say, usage, write
from tests.support.waiting import until

OVER = usage(170_000)


def paused_at(box, agent, gate):
    """Start a long turn that crosses the threshold, and let it go on once mux has seen that."""
    steps = (write("a.txt"), OVER, held_at(gate), write("b.txt"), say("Finished."))
    task = box.new(agent.on("Do the long job", *steps))
    until(lambda: list(box.state.glob("tasks/*/run-*/spool/halt")))
    assert shown(box, task)["context"]["percent"] == 85
    gate.open()
    return task


def assert_compacted_and_resumed_once(box, agent, task):
    reach(box, task, state="review", status="idle", compactions=1, queued=0)
    brief, command, onward = agent.messages()
    assert command == "/compact"
    assert f"Continue task {task} where you left off: {brief}" in onward
    assert len(agent.launches()) == 1


def test_the_window_comes_from_the_agent_or_the_configuration(box):
    tasks = {}
    for name, window, config in (
        ("small", 200_000, ""),
        ("large", 1_000_000, ""),
        ("unknown", None, ""),
        ("configured", None, "window = 200000"),
        ("off", 200_000, 'compact_at = "off"'),
    ):
        agent = box.agent("custom", name=name, window=window, config=config)
        tasks[name] = box.new("-a", name, agent.on("Fill it", OVER))
    for name, task in tasks.items():
        reach(box, task, status="idle", queued=0, compactions=int(name in ("small", "configured")))
    holds(lambda: sum(shown(box, task)["compactions"] for task in tasks.values()) == 2)
    unknown = shown(box, tasks["unknown"])["context"]
    assert unknown == {"used": 170_000, "window": None, "percent": None}


@pytest.mark.parametrize("last_words", ["All done.", "Which one shall I keep?"])
def test_an_agent_at_rest_is_compacted_once_and_not_told_to_continue(box, last_words):
    agent = box.agent()
    task = box.new(agent.on("Write a", write("a.txt"), OVER, say(last_words)))
    card = reach(box, task, compactions=1, status="idle", state="review")
    holds(lambda: agent.messages() == ["Write a", "/compact"], 4)
    assert card["attention"] == (f"asks: {last_words}" if "?" in last_words else None)
    assert f"this is task {task}: Write a" in agent.contexts()[0]


def test_compactions_that_free_too_little_end(box):
    box.config("[watchdog]\ncooldown = 0.5")
    agent = box.agent("custom", compacted_usage=165_000)
    task = box.new(agent.on("Fill it", OVER))
    reach(box, task, compactions=3, attention=lambda why: "gave up after 3" in (why or ""))
    holds(lambda: agent.compactions() == 3)


def test_a_long_turn_is_paused_compacted_and_resumed_once(box):
    agent = box.agent()
    task = paused_at(box, agent, box.gate())
    assert_compacted_and_resumed_once(box, agent, task)
    assert "context: 85% of the context is used; the threshold is 80%" in log(box, task)
    assert "compaction: usage fell: from 170,000 to 2,000 tokens" in log(box, task)


def test_an_agent_that_reports_is_compacted_when_its_long_turn_ends(box):
    agent, gate = box.agent("custom"), box.gate()
    task = box.new(agent.on("Write a", OVER, write("a.txt"), gate))
    logged(box, task, "85% of the context")
    holds(lambda: agent.messages() == ["Write a"], 1.5)
    gate.open()
    reach(box, task, compactions=1, status="idle", state="review")
    assert agent.messages() == ["Write a", "/compact"]


def test_nothing_is_typed_during_a_slow_compaction_and_a_hung_one_is_flagged(box):
    box.config("[watchdog]\ncompact_timeout = 5")
    slow = box.gate()
    agent = box.agent(compaction_gate=slow)
    task = paused_at(box, agent, box.gate())
    slow.wait()
    assert box.mux("send", task, "Also this").stdout == "queued: the agent is compacting\n"
    reach(box, task, status="compacting", attention=lambda why: "has not ended" in (why or ""))
    assert agent.messages()[1:] == ["/compact"]

    slow.open()
    reach(box, task, state="review", queued=0, compactions=1, attention=None)
    assert [text[:9] for text in agent.messages()[2:]] == ["[mux] You", "Also this"]


def test_the_agents_own_compaction_is_counted_and_not_doubled(box):
    agent = box.agent()
    task = box.new(agent.on("Write a", write("a"), OVER, auto_compact(), write("b")))
    reach(box, task, state="review", compactions=1)
    holds(lambda: agent.messages() == ["Write a"])


def test_usage_is_the_latest_request_of_the_agents_own_conversation(box):
    agent, gate = box.agent(), box.gate()
    steps = [step for n in (90, 100, 110) for step in (usage(n * 1000), write(f"{n}.txt"))]
    task = box.new(agent.on("Write three", *steps, gate, usage(120_000)))
    gate.wait()
    (own,) = box.home.glob(".claude/projects/*/*.jsonl")
    row = {"type": "assistant", "timestamp": datetime.now(UTC).replace(year=2100).isoformat()}
    row["message"] = {"usage": {"input_tokens": 199_000}}
    own.with_name("other.jsonl").write_text(json.dumps(row) + "\n")
    gate.open()
    context = {"used": 120_000, "window": 200_000, "percent": 60}
    reach(box, task, state="review", context=context, compactions=0, queued=0)


def test_of_several_supervisors_one_acts_and_a_killed_one_is_succeeded(box):
    slow = box.gate()
    agent = box.agent(compaction_gate=slow)
    task = paused_at(box, agent, box.gate())
    waiters = [box.popen("wait", task, "--for", "review", "--timeout", 60) for _ in range(2)]
    slow.wait()
    kill(box.supervisor_pid())
    slow.open()

    assert [waiter.wait() for waiter in waiters] == [0, 0]
    assert_compacted_and_resumed_once(box, agent, task)
    until(lambda: sum("mux.supervisor" in p.info["cmdline"] for p in box.processes()) == 1)


def test_a_halt_that_no_supervisor_saw_is_taken_up_by_the_next(box):
    agent, gate = box.agent(), box.gate()
    steps = (write("a.txt"), OVER, held_at(gate), write("b.txt"))
    task = box.new(agent.on("Do the long job", *steps))
    until(lambda: list(box.state.glob("tasks/*/run-*/spool/halt")))
    kill(box.supervisor_pid())
    gate.open()
    until(lambda: agent.events("stopped"))
    box.mux("ls")
    assert_compacted_and_resumed_once(box, agent, task)


@pytest.mark.parametrize("voice", ["claude", "custom"])
def test_compact_by_hand_works_below_the_threshold(box, voice):
    agent = box.agent(voice)
    task = box.new("Look around")
    reach(box, task, status="idle")
    box.mux("compact", task)
    box.mux("wait", task, "--for", "idle", "--timeout", 30)
    assert (shown(box, task)["compactions"], agent.messages()[1:]) == (1, ["/compact"])


def test_compact_names_the_missing_setting(box):
    task = box.new("-a", "shell", "--title", "By hand")
    assert 'compact = "/compact"' in box.mux("compact", task, code=2).stderr
