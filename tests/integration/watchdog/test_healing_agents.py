"""Healing from end to end, on stand-in agents."""

import pytest

from mux.model import Drift
from mux.model.runs import DRIFT_TEXTS
from tests.support.live import (
    agent_pid,
    board,
    holds,
    kill,
    log,
    logged,
    reach,
    script_agent,
    shown,
)
from tests.support.steps import exit_with, fail, held_at, run, say, usage, write
from tests.support.waiting import until

QUICK = "[watchdog]\nrestart_after = 0.2\nretry_after = 0.2\n"
FALLBACK = '[agents.claude]\nfallback = "custom"\n'


def says(text):
    return lambda value: text in (value or "")


def tmux_server(box, task):
    return int(box.pane(task).format("#{pid}"))


def test_a_crashed_agent_is_resumed_and_told_once_to_go_on(box):
    box.config("[watchdog]\nrestart_after = 2")
    agent, gate = box.agent(), box.gate()
    prompt = agent.on("Write a and b", write("a.txt"), gate, write("b.txt"))
    task = box.new(prompt, env={"ONLY_HERE": "yes"})
    gate.wait()
    kill(agent_pid(box, task))
    reach(box, task, status="exited", attention="was killed by SIGKILL; restart 1 of 3 in 2s")
    kill(box.supervisor_pid())

    box.mux("wait", task, "--for", "review", "--timeout", 30)
    first, second = agent.launches()
    assert second["argv"][1] == first["argv"][1]  # The same conversation.
    assert (second["argv"][0], second["env"]["ONLY_HERE"]) == ("--resume", "yes")
    assert [f"Continue task {task}" in text for text in agent.messages()] == [False, True]
    assert (box.worktree(task) / "b.txt").exists()
    card = reach(box, task, attention=None)
    assert card["healing"] == "restart 1 of 3, after it was killed by SIGKILL"
    assert f"healing: {card['healing']}" in log(box, task)
    until(lambda: len(list(box.state.glob("tasks/*/run-*/env.json"))) == 1)


@pytest.mark.parametrize("dies_at_once", [False, True])
def test_restarts_end_and_the_user_can_try_again(box, dies_at_once):
    box.config(QUICK + "restarts = 2")
    agent, gate = box.agent(), box.gate()
    task = box.new(agent.on("Write a", write("a.txt"), gate, *[exit_with(1)] * 3))
    gate.wait()
    agent.configure(exit_at_start=(1, "cannot log in") if dies_at_once else None)
    gate.open()
    failure = box.mux("wait", task, "--for", "review", "--timeout", 60, code=1).stderr
    assert "gave up after 2 restarts" in failure
    assert ("cannot log in" in failure) == dies_at_once
    holds(lambda: len(agent.launches()) == 3, 1.5)

    agent.configure(exit_at_start=None)
    box.mux("resume", task)
    box.mux("wait", task, "--for", "review", "--timeout", 60)


def test_a_script_that_finishes_and_fails_is_not_run_for_ever(box):
    box.config(QUICK)
    script = "echo >>$HEARD; echo x >a; mux report idle; mux report working; exit 1"
    heard = script_agent(box, script, "{prompt}")
    task = box.new("Write a")
    reach(box, task, attention=says("gave up after 3"))
    assert heard.read_text() == "\n" * 4


@pytest.mark.parametrize("command", ["stop", "discard"])
def test_a_planned_restart_can_be_called_off(box, command):
    box.config("[watchdog]\nrestart_after = 600")
    task = box.new(box.agent().on("Write a", write("a.txt"), exit_with(1)))
    reach(box, task, attention=says("restart 1 of 3 on "))
    box.mux(command, task)
    if command == "discard":
        box.mux("undo")
    assert (board(box).runs.awaiting_recovery(), shown(box, task)["attention"]) == ([], None)


def test_no_exit_that_the_user_chose_is_restarted(box):
    box.config(QUICK)
    agent = box.agent()
    quits = box.new("Look around")
    reach(box, quits, status="idle")
    box.mux("send", quits, "/exit")
    agent.configure(trust_dialog=True)
    refuses = box.new("Look around")
    reach(box, refuses, status="waiting")
    box.press(refuses, "Enter")
    for task in (quits, refuses):
        reach(box, task, status="exited")
    holds(lambda: len(agent.launches()) == 2)


@pytest.mark.parametrize("reboot", [False, True], ids=["dead tmux server", "reboot"])
def test_resume_brings_lost_runs_back_and_tells_only_the_busy_one_to_go_on(box, reboot):
    box.config(QUICK)
    agent, gate, last = box.agent(), box.gate(), box.gate()
    busy = box.new(agent.on("Write a", gate, write("a.txt")))
    idle = box.new(agent.on("Look around", last))
    done = box.new(agent.on("Write b", write("b.txt")))
    reach(box, done, state="review")
    gate.wait()
    server = tmux_server(box, busy)
    if reboot:
        kill(box.supervisor_pid())
    last.open()  # With a reboot, no supervisor has heard this turn end.
    until(lambda: agent.events("turn_end", idle))
    kill(server)
    if not reboot:
        reach(box, busy, status="exited", attention=says("`mux resume`"))
        holds(lambda: len(agent.launches()) == 3, 1)

    box.mux("resume")
    box.mux("resume")
    reach(box, busy, state="review")
    reach(box, idle, status="idle")
    reach(box, done, status="exited", state="review", attention=None)
    assert [len(agent.messages(task)) for task in (busy, idle, done)] == [2, 1, 1]

    box.mux("send", done, "One more thing")
    box.mux("wait", done, "--for", "review", "--timeout", 30)
    assert agent.messages(done) == ["Write b", "One more thing"]
    assert [launch["argv"][0] for launch in agent.launches()[3:]] == ["--resume"] * 3


def test_a_stall_is_flagged_behind_a_turning_spinner_and_a_long_command_is_none(box):
    box.config("[watchdog]\nstall_after = 2")
    agent, hang, tests = box.agent(), box.gate(), box.gate()
    slow = run(f"until [ -e {tests.path} ]; do sleep 0.2; done")
    testing = box.new(agent.on("Run the tests", slow))
    hung = box.add(agent.on("Think hard", hang, write("a.txt")))
    runner = box.popen("run")
    reach(box, hung, status="working", attention=says("stalled: no output"))
    holds(lambda: shown(box, testing)["attention"] is None, 3)
    tests.open()
    assert "stalled" in runner.communicate(timeout=30)[1]
    assert runner.returncode == 7
    hang.open()
    reach(box, hung, state="review", attention=None)


def test_a_rate_limit_is_retried_until_it_lifts(box):
    box.config(QUICK)
    agent = box.agent()
    task = box.new(agent.on("Write a", fail(429), fail(429), write("a.txt")))
    box.mux("wait", task, "--for", "review", "--timeout", 30)
    assert ["rate limit" in text for text in agent.messages()] == [False, True, True]
    logged(box, task, "retry 2 of 5 in 0.4s")


@pytest.mark.parametrize(("code", "status"), [(429, "limited"), (401, "idle"), (500, "idle")])
def test_an_error_needs_attention_and_a_wait_gives_the_reason(box, code, status):
    box.config("[watchdog]\nretries = 0")
    task = box.new(box.agent().on("Write a", write("a.txt"), fail(code)))
    reach(box, task, status=status, state="doing", attention=says(str(code)))
    assert str(code) in box.mux("wait", task, "--for", "review", "--timeout", 0, code=6).stderr


def test_nothing_new_starts_on_a_limited_agent_until_its_reset_time(box):
    script = """
    echo "$1" >>$HEARD
    if [ "$1" = First ]; then mux report limited --reset-in 5; read -r go; echo retry >>$HEARD; fi
    mux report working; echo x >"$1"; mux report idle; exec cat"""
    heard = script_agent(box, script, "{prompt}")
    other = box.agent("custom")
    first = box.new("First")
    reach(box, first, status="limited", attention=says("retry 1 of 5 in "))
    box.add("Second")
    box.add(other.on("Write a", write("a.txt")), "-a", "custom")
    box.mux("run")
    assert heard.read_text().split() == ["First", "retry", "Second"]


@pytest.mark.parametrize("trouble", [fail(429), exit_with(1)], ids=["limited", "crashing"])
def test_a_task_fails_over_in_its_worktree_with_the_task_the_diff_and_the_last_message(
    box, trouble
):
    box.config(QUICK + "retries = 1\nrestarts = 1\n" + FALLBACK)
    first, second = box.agent(), box.agent("custom")
    second.on("Write a and b", write("b.txt"))
    prompt = first.on("Write a and b", write("a.txt", "half way\n"), say("Only a so far."))
    task = box.new(prompt, "--model", "opus")
    reach(box, task, state="review")
    pid = agent_pid(box, task)
    box.mux("send", task, first.on("Use tabs", trouble, trouble))

    box.mux("wait", task, "--for", "review", "--timeout", 60)
    (brief,) = second.messages()
    for part in (prompt, "+half way", "Only a so far.", "Use tabs"):
        assert part in brief
    card = reach(box, task, agent="custom", model=None, attention=None)
    assert "so custom takes over" in card["healing"]
    assert pid not in [process.pid for process in box.processes()]
    box.mux("merge", task)
    assert box.git("ls-files").split() == ["README.md", "a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("steps", "args", "why"),
    [
        ([write("sub/AGENTS.md")], [], "sub/AGENTS.md"),
        ([write(".codex/.gitignore", "*"), write(".codex/config.toml")], [], ".codex/config.toml"),
        ([], ["--", "--permission-mode", "plan"], "may limit its permissions"),
    ],
)
def test_a_failover_that_could_widen_permissions_waits_for_the_user(box, steps, args, why):
    box.config("[watchdog]\nretries = 0\n" + FALLBACK)
    first, second = box.agent(), box.agent("custom")
    task = box.new(first.on("Write a", *steps, fail(429)), *args)
    card = reach(box, task, status="limited", attention=says(f"`mux resume {task} -a custom`"))
    assert why in card["attention"]
    holds(lambda: not second.launches(), 1)

    warning = box.mux("resume", task, "-a", "custom").stderr
    assert ("agent configuration" in warning) == bool(steps)
    reach(box, task, agent="custom", status="idle")
    assert "plan" not in second.launches()[0]["argv"]


def test_a_hand_over_that_cannot_work_changes_nothing(box):
    box.config('[watchdog]\nretries = 0\n[agents.claude]\nfallback = "kodex"')
    first = box.agent()
    box.agent("custom", exit_at_start=(1, "no licence"))
    task = box.new(first.on("Write a", write("a.txt"), fail(429)), "--model", "opus")
    reach(box, task, status="limited", attention=says("no agent named `kodex`"))
    box.mux("resume", task, "-a", "nobody", code=2)
    assert (
        "may not" in box.mux("resume", task, "-a", "shell", env={"MUX_TASK": task}, code=1).stderr
    )
    assert shown(box, task)["status"] == "limited"

    assert "no licence" in box.mux("resume", task, "-a", "custom", code=1).stderr
    reach(box, task, agent="claude", model="opus")
    box.mux("resume", task)
    assert first.launches()[-1]["argv"][0] == "--resume"
    reach(box, task, state="review")


def test_a_compaction_that_frees_too_little_ends_in_one_fresh_conversation(box):
    box.config("[watchdog]\ncompact_attempts = 1")
    agent = box.agent(compacted_usage=170_000)
    gates = box.gate(), box.gate()
    steps = [write("a.txt"), write("b.txt"), usage(170_000), *map(held_at, gates), write("c.txt")]
    task = box.new(agent.on("Do the long job", *steps))
    for gate in gates:
        gate.wait()
        until(lambda: list(box.state.glob("tasks/*/run-*/spool/halt")))
        gate.open()

    card = reach(box, task, state="review", compactions=1, attention=None)
    assert "a fresh conversation takes over" in card["healing"]
    old, new = (launch["argv"][:2] for launch in agent.launches())
    assert (new[0], new == old) == ("--session-id", False)
    assert "Do the long job" in agent.messages()[-1]
    assert "b/b.txt" in agent.messages()[-1]
    assert (box.worktree(task) / "c.txt").exists()


@pytest.mark.parametrize(
    ("options", "mark"),
    [
        ({"hooks": False}, Drift.NO_HOOKS),
        ({"mute": ["Stop"]}, Drift.NO_END),
        ({"mute": ["UserPromptSubmit"]}, Drift.NO_START),
        ({"mute": ["PostCompact"]}, Drift.NO_COMPACTED),
        ({"garbled_log": True}, Drift.NO_LOG),
    ],
    ids=str,
)
def test_a_cli_that_has_drifted_still_works_and_is_marked(box, options, mark):
    agent = box.agent(**options)
    task = box.new(agent.on("Write a", write("a.txt"), usage(170_000)))
    reach(box, task, state="review", status="idle", compactions=int(mark != Drift.NO_HOOKS))
    reach(box, task, drift=[DRIFT_TEXTS[mark]])
    box.mux("send", task, agent.on("Write b", write("b.txt")))
    box.mux("wait", task, "--for", "review", "--timeout", 30)
    assert (box.worktree(task) / "b.txt").exists()
    assert DRIFT_TEXTS[mark] in box.mux("show", task).stdout


def test_a_task_goes_back_to_its_first_agent_if_that_resets_before_the_fallback(box):
    limited = "mux report working; mux report limited --reset-in {}; exec cat"
    finish = "mux report working; echo x >done.txt; mux report idle; exec cat"
    box.program("first", f"test -e once || {{ touch once; {limited.format(6)}; }}; {finish}")
    box.program("second", limited.format(7200))
    box.config(
        "watchdog.failover_after = 2\n"
        'agents.first = { command = ["first", "{prompt}"], fallback = "second" }\n'
        'agents.second = { command = ["second", "{prompt}"] }\n'
    )
    task = box.new("Work", "-a", "first")
    box.wait(task, state="review", agent="first", timeout=60)
    logged(box, task, "so second takes over")
    logged(box, task, "so first takes over")


@pytest.mark.parametrize("how", ["down", "stop"])
def test_a_task_that_was_stopped_while_it_was_limited_is_not_forgotten(box, how):
    box.config("watchdog.retry_after = 600")
    task = box.new(box.agent().on("Write a", fail(429), write("a.txt"), say("Finished.")))
    reach(box, task, status="limited")
    if how == "down":
        box.mux("down")
        box.mux("run", "--merge")
        assert "a.txt" in box.git("ls-files")
    else:
        box.mux("stop", task)
        box.mux("resume", task)
        reach(box, task, status="idle", state="doing", attention=bool)
