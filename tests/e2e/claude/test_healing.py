"""Healing on the real Claude Code CLI, with a mock model."""

from tests.support.live import agent_pid, holds, kill, reach, shown
from tests.support.steps import fail, held_at, say, usage, write
from tests.support.waiting import until

QUICK = "[watchdog]\nrestart_after = 0.5\nretry_after = 0.5\n"


def finish(box, task):
    box.mux("wait", task, "--for", "review", "--timeout", 90)


def test_a_turn_goes_on_through_a_crash_a_dead_server_and_a_rate_limit(box, claude, model):
    claude.allow("Bash")
    box.config(QUICK)
    gates = box.gate(), box.gate()
    steps = (write("a.txt"), *map(held_at, gates), fail(429), write("b.txt"), say("Finished."))
    prompt = model.on("Write a and b", *steps)
    task = box.new(prompt)
    gates[0].wait()
    kill(agent_pid(box, task))
    gates[1].wait()
    kill(int(box.pane(task).format("#{pid}")))
    box.mux("resume")

    finish(box, task)
    assert box.json("diff", task)["files"] == ["a.txt", "b.txt"]
    heard = model.conversation(prompt).requests[-1].text
    assert (heard.count("Your process ended"), heard.count("A rate limit stopped")) == (2, 1)
    assert not [p for p in box.processes() if "gate-" in " ".join(p.info["cmdline"])]
    holds(lambda: shown(box, task)["drift"] == [], 4)


def test_a_model_that_never_answers_is_a_stall_and_a_long_command_is_none(box, claude, model):
    claude.allow("Bash")
    box.config("[watchdog]\nstall_after = 3")
    command, answer = box.gate(), box.gate()
    task = box.new(model.on("Run the tests", held_at(command), answer, write("a.txt")))
    command.wait()
    holds(lambda: shown(box, task)["attention"] is None, 6)
    command.open()
    reach(box, task, attention=lambda why: "stalled" in (why or ""))
    answer.open()
    reach(box, task, state="review", attention=None)


def test_a_context_that_stays_full_goes_on_in_a_fresh_conversation(box, claude, model):
    claude.allow("Bash")
    box.config("[watchdog]\ncompact_at = 10\ncompact_attempts = 1")
    model.compacted_usage = 50_000
    gates = box.gate(), box.gate()
    prompt = model.on("Do the long job", write("a.txt"), usage(50_000), *map(held_at, gates))
    task = box.new(prompt)
    old = model.conversation(prompt)
    model.on("Work on this task was begun", write("b.txt"), say("Finished."))
    for gate in gates:
        gate.wait()
        until(lambda: list(box.state.glob("tasks/*/run-*/spool/halt")))
        gate.open()

    finish(box, task)
    new = model.conversation("Work on this task was begun")
    assert new is not old
    assert "+written by the agent" in new.messages[0]
    assert box.json("diff", task)["files"] == ["a.txt", "b.txt"]


def test_a_task_fails_over_from_claude_code_to_codex_and_is_merged(box, claude, real, model):
    real("codex")
    box.config(QUICK + 'retries = 1\n[agents.claude]\nfallback = "codex"')
    model.on("Work on this task was begun", write("b.txt", "by Codex\n"), say("Wrote b."))
    prompt = model.on("Write a and b", write("a.txt", "by Claude\n"), fail(429), fail(429))
    task = box.new("-a", "claude", prompt)

    finish(box, task)
    assert shown(box, task)["agent"] == "codex"
    brief = model.conversation("Work on this task was begun").messages[0]
    assert prompt in brief
    assert "+by Claude" in brief
    box.mux("merge", task)
    assert [box.git("show", f"main:{name}.txt") for name in "ab"] == ["by Claude", "by Codex"]
