"""Unattended landing with the real Claude Code CLI, on a mock model."""

from tests.support.steps import say, tool, write
from tests.support.waiting import until


def test_a_conflict_goes_back_is_resolved_and_lands_with_no_key_pressed(box, claude, model):
    box.config('check = "test ! -f a.txt || grep yes a.txt"')
    gate = box.gate()
    first = box.add(model.on("Say yes", write("a.txt", "yes\n"), say("Said yes.")))
    prompt = model.on("Say no", write("a.txt", "no\n"), gate, say("Said no."))
    second = box.add(prompt)
    read = tool("Read", file_path="a.txt")
    model.on("Resolve the conflicts", read, write("a.txt", "no\nyes\n"), say("Kept both."))

    runner = box.popen("run", "--merge")
    until(lambda: box.show(first)["state"] == "done", timeout=90)
    gate.open()
    out, progress = runner.communicate(timeout=120)

    assert (runner.returncode, out.splitlines()[-1]) == (0, "2 in done"), progress
    assert box.git("show", "main:a.txt") == "no\nyes"
    assert box.git("log", "--format=%s").split("\n")[:2] == ["Say no", "Say yes"]
    assert "<<<<<<<" in str(model.conversation(prompt).turns[-1].body), "it never saw the markers"
    returns = [event["text"] for event in box.json("log", second) if event["kind"] == "sent back"]
    assert returns == ["the conflict, round 1"]
