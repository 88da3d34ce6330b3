"""A turn of a real CLI is over only when nothing can continue it."""

import json
import re

import pytest

from mux.model import Source
from mux.watchdog.watch import Memory
from mux.workspace import Workspace
from tests.support.clis import CLIS
from tests.support.steps import run, say, tool, waiting_at, write
from tests.support.stop_hook import StopHook, assert_turn_goes_on
from tests.support.waiting import until

PATIENCE = 120
LONGER_THAN_A_STILL_SCREEN = 6
slow = pytest.mark.slow
pytestmark = pytest.mark.timeout(400)


def turns(box, task):
    """How each of the task's turns has ended."""
    return [event["text"] for event in box.json("log", task) if event["kind"] == "turn"]


def in_review(box, task):
    return box.wait(task, state="review", status="idle", attention=None, timeout=PATIENCE)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "claude" else slow) for name in CLIS]
)
def test_work_that_the_users_stop_hook_refuses_does_not_land(box, model, real, name):
    cli = real(name)
    cli.with_hooks()
    # To Copilot CLI, exit code 2 is only a warning.
    at_once = "block" if name in ("copilot", "opencode") else "exit 2"
    hook = StopHook(box, at_once, "block", "pass")
    cli.on_stop(hook.command)
    hook.gates[0].open()
    thinking = box.gate()
    steps = [write("a.txt"), say("One."), thinking, say("Two."), write("b.txt"), say("Three.")]
    task = box.add("-a", name, model.on("Write a", *steps))
    running = box.popen("run", "--merge")

    thinking.wait(PATIENCE)
    assert_turn_goes_on(box, task, 1)
    thinking.open()
    hook.gates[1].wait(PATIENCE)
    assert_turn_goes_on(box, task, LONGER_THAN_A_STILL_SCREEN)
    hook.gates[1].open()
    hook.gates[2].wait(PATIENCE)
    assert_turn_goes_on(box, task, 1)
    hook.gates[2].open()

    assert running.wait(PATIENCE) == 0, running.communicate()
    assert box.git("diff", "--name-only", "HEAD^").split() == ["a.txt", "b.txt"]
    (turn,) = turns(box, task)
    assert turn.startswith("completed") and turn.endswith("Three.")


@slow
@pytest.mark.parametrize("name", sorted(CLIS.keys() - {"opencode"}))  # Its plugin decides.
def test_the_cli_itself_says_that_a_turn_has_ended(box, model, real, name):
    """Otherwise every turn would end late, by a screen that has stood still."""
    real(name).with_hooks()
    task = box.new("-a", name, model.on("Write a", write("a.txt"), say("Wrote a.")))
    in_review(box, task)
    board = Workspace.open(box.repo).board
    memory = Memory.of(board.card(task).run)
    assert 0 < memory.stopped_at <= memory.ended_at + 0.001
    assert board.turns.last_of(task).evidence is Source.HOOKS


@slow
@pytest.mark.parametrize("name", ["claude", "copilot", "qwen"])
def test_a_command_in_the_background_keeps_the_task_in_doing(box, model, real, name):
    cli, gate = real(name), box.gate()
    cli.allow_commands()
    box.program("long-job", waiting_at(gate))
    steps = [
        write("a.txt"),
        cli.in_background("long-job"),
        say("Started."),
        write("b.txt"),
        say("Finished."),
    ]
    task = box.new("-a", name, model.on("Write a", *steps))
    box.wait(task, state="doing", reason="waits for its background work", timeout=PATIENCE)
    gate.open()
    assert in_review(box, task)["last_message"] == "Finished."
    assert turns(box, task) == ["paused: Started.", "completed: Finished."]


@slow
def test_a_scheduled_prompt_keeps_the_task_in_doing(box, model, claude):
    claude.allow("CronCreate")
    later = tool("CronCreate", cron="0 0 1 6 *", prompt="Look again", recurring=False)
    steps = [write("a.txt"), tool("ToolSearch", query="select:CronCreate"), later, say("Later.")]
    task = box.new(model.on("Write a", *steps))
    box.wait(task, state="doing", reason="waits for its background work", timeout=PATIENCE)


@slow
def test_a_hook_in_the_background_can_still_wake_the_agent(box, model, claude):
    hook = StopHook(box, "exit 2")
    entry = {"type": "command", "command": hook.command, "asyncRewake": True}
    claude.settings(hooks={"Stop": [{"hooks": [entry]}]})
    task = box.new(model.on("Write a", write("a.txt"), say("One."), write("b.txt"), say("Two.")))
    hook.gates[0].wait(PATIENCE)
    assert_turn_goes_on(box, task, 3)
    hook.gates[0].open()
    in_review(box, task)
    assert turns(box, task) == ["completed: Two."]


@slow
@pytest.mark.parametrize("name", CLIS)
def test_input_that_is_queued_in_the_cli_is_worked_off_first(box, model, real, name):
    real(name).with_hooks()
    first, second = box.gate(), box.gate()
    steps = [write("a.txt"), first, say("One."), second, write("b.txt"), say("Two.")]
    task = box.add("-a", name, model.on("Write a", *steps))
    running = box.popen("run", "--merge")
    first.wait(PATIENCE)
    pane = box.pane(task)
    pane.type("And more")
    pane.wait_for("And more")
    pane.press({"codex": "Tab", "qwen": "C-q"}.get(name, "Enter"))
    until(lambda: re.search("(?i)queued|pending", pane.screen()), explain=pane.screen)
    pane.type("a draft can hide that it is busy")
    first.open()
    second.wait(PATIENCE)
    assert_turn_goes_on(box, task, LONGER_THAN_A_STILL_SCREEN)
    second.open()
    assert running.wait(PATIENCE) == 0, running.communicate()
    assert box.git("diff", "--name-only", "HEAD^").split() == ["a.txt", "b.txt"]


@slow
def test_codex_is_at_work_while_a_subagent_is(box, model, real):
    real("codex")
    gate = box.gate()
    part = model.on("Do a part", gate, write("b.txt"), say("Did it."))
    spawn = tool("collaboration__spawn_agent", message=part, task_name="part", fork_turns="none")
    task = box.new("-a", "codex", model.on("Write a", write("a.txt"), spawn, say("Handed on.")))
    gate.wait(PATIENCE)
    box.wait(task, reason="waits for a subagent or a plugin")
    gate.open()
    in_review(box, task)
    assert box.json("diff", task)["files"] == ["a.txt", "b.txt"]


SUBAGENT = {"description": "A part", "prompt": "Do a part"}
IN_BACKGROUND = {
    "claude": tool("Agent", **SUBAGENT, run_in_background=True),
    "copilot": tool(
        "task", **SUBAGENT, name="part", agent_type="general-purpose", mode="background"
    ),
    "opencode": tool("task", **SUBAGENT, subagent_type="general", background=True),
    "qwen": tool("agent", **SUBAGENT, subagent_type="general-purpose", run_in_background=True),
}


@slow
@pytest.mark.parametrize("name", IN_BACKGROUND)
def test_a_subagent_in_the_background_keeps_the_task_in_doing(box, model, real, name):
    real(name).allow_commands()
    box.setenv(OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS="true")
    gate = box.gate()
    model.on_subagent(SUBAGENT["prompt"], gate, say("Did it."))
    steps = [write("a.txt"), IN_BACKGROUND[name], say("Started."), write("b.txt"), say("Finished.")]
    task = box.new("-a", name, model.on("Write a", *steps))
    gate.wait(PATIENCE)
    until(lambda: "waits for" in (box.show(task)["reason"] or ""), timeout=PATIENCE)
    assert box.show(task)["state"] == "doing"
    gate.open()
    assert in_review(box, task)["last_message"] == "Finished."
    assert [turn for turn in turns(box, task) if "completed" in turn] == ["completed: Finished."]


@slow
def test_an_opencode_plugin_may_count_down_before_it_prompts(box, model, real):
    real("opencode")
    plugin = """
        let hasPrompted = false
        export const Mine = async ({ client }) => ({
          event: async ({ event: { type, properties } }) => {
            if (type !== "session.idle") return
            setTimeout(() => {}, 3_600_000)
            clearTimeout(setTimeout(() => {}, 25_000))
            if (hasPrompted) return
            hasPrompted = true
            const body = { parts: [{ type: "text", text: "Not yet" }] }
            const path = { id: properties.sessionID }
            setTimeout(() => client.session.prompt({ path, body }), 6000)
          },
        })
        """
    box.write(box.home / ".config/opencode/plugin/mine.js", plugin)
    last = box.gate()
    steps = [write("a.txt"), say("One."), write("b.txt"), last, say("Two.")]
    task = box.new("-a", "opencode", model.on("Write a", *steps))
    last.wait(PATIENCE)
    last.open()
    box.wait(task, state="review", timeout=15)
    assert turns(box, task) == ["completed: Two."]


LEAVING = {
    "claude": [
        tool("ToolSearch", query="select:EnterWorktree"),
        tool("EnterWorktree", name="other"),
        tool("Agent", description="A part", prompt="Do a part", isolation="worktree"),
    ],
    "qwen": [
        tool("tool_search", query="select:enter_worktree"),
        tool("enter_worktree", name="other"),
        tool("tool_call", name="enter_worktree", arguments={"name": "another"}),
        tool(
            "agent",
            description="A part",
            prompt="Do a part",
            subagent_type="general-purpose",
            isolation="worktree",
        ),
    ],
}


@pytest.mark.parametrize("name", ["claude", pytest.param("qwen", marks=slow)])
def test_the_agent_stays_in_its_worktree(box, model, real, name):
    cli = real(name)
    cli.allow_commands()
    settings = json.loads(cli.settings_now())
    settings.setdefault("permissions", {})["deny"] = ["WebFetch"]  # The user's rules are added to.
    box.write(box.home / cli.settings_file, json.dumps(settings))
    cue = model.on("Write a", *LEAVING[name], run("touch a.txt"), say("Wrote a."))
    task = box.new("-a", name, cue)
    in_review(box, task)
    assert box.json("diff", task)["files"] == ["a.txt"]
    assert not any("Do a part" in text for text in model.conversation(cue).messages)
    assert box.git("worktree", "list", "--porcelain").count("worktree /") == 2


@slow
def test_the_card_says_where_an_agent_has_gone_that_the_user_let_go(box, model, claude):
    task = box.new(model.on("Write a", write("a.txt"), say("Wrote a.")), "--", "--worktree=other")
    attention = until(lambda: box.show(task)["attention"], timeout=PATIENCE)
    assert f"has moved to {box.repo}/.claude/worktrees/other" in attention
