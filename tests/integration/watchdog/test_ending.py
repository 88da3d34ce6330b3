import json

from tests.support.steps import say, write
from tests.support.stop_hook import StopHook, assert_turn_goes_on


def refusing(box, answer):
    hook = StopHook(box, answer)
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": hook.command}]}]}
    box.commit({".claude/settings.json": json.dumps({"hooks": hooks})})
    return hook.gates[0]


def test_a_turn_that_a_hook_of_the_project_continues_is_not_typed_into(box):
    agent, in_hook, thinking = box.agent(), refusing(box, "exit 2"), box.gate()
    task = box.new(agent.on("Write a", write("a.txt"), say("One."), thinking, say("Two.")))
    in_hook.wait()
    assert box.mux("send", task, "And more").stdout == "queued: the agent is working\n"
    in_hook.open()
    thinking.wait()
    assert_turn_goes_on(box, task, 1)
    thinking.open()
    box.mux("wait", task, "--for", "review", "--timeout", 30)
    assert [message["busy"] for message in agent.events("message")] == [False, False]


def test_a_subtask_that_a_hook_continues_is_not_handed_in(box):
    agent, parent_works = box.agent(), box.gate()
    in_hook = refusing(box, "block")
    parent = box.new(agent.on("Lead", parent_works))
    part = agent.on("Do a part", write("a.txt"), say("One."), write("b.txt"), say("Two."))
    task = box.new("--parent", parent, part)
    in_hook.wait()
    parent_works.open()
    assert_turn_goes_on(box, task, 1)
    in_hook.open()
    box.wait(task, state="done", result="Two.")
    assert (box.worktree(parent) / "b.txt").exists()
