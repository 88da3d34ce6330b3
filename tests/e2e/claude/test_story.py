"""The main job on the real Claude Code CLI, with a mock model."""

import pytest

from tests.support.steps import held_at, say, usage, write
from tests.support.waiting import until


def test_three_tasks_in_parallel_are_compacted_merged_discarded_and_brought_back(
    box, claude, model
):
    box.commit({".gitignore": ".env\n"})
    box.config('check = "test -f README.md"')
    together = [box.gate() for _ in range(3)]
    idle = model.on("Write a", together[0], write("a.txt"), usage(330_000), say("Wrote a."))
    long = model.on(
        "Write b and c",
        *(together[1], write("first.txt"), usage(330_000), write("b.txt")),
        *(write("c.txt"), say("Wrote b and c.")),
    )
    spare = model.on("Write d", together[2], write("d.txt"), write(".env", "KEY=1\n"), say("Yes."))
    tasks = [box.add(prompt) for prompt in (idle, long, spare)]

    runner = box.popen("run", "-j", 3)
    for gate in together:
        gate.wait()
    for task in tasks:
        box.wait(task, state="doing", status="working")
    for gate in together:
        gate.open()
    _, progress = runner.communicate(timeout=120)
    assert runner.returncode == 0, progress

    for task, compactions in zip(tasks, (1, 1, 0), strict=True):
        shown = box.wait(task, state="review", status="idle", compactions=compactions)
        assert shown["context"]["window"] == 400_000
    for task in tasks[:2]:
        until(lambda task=task: (box.show(task)["context"]["percent"] or 100) < 10)
    assert model.conversation(idle).after_compaction() == []  # A finished agent is left at rest.
    assert f"this is task {tasks[1]}" in model.conversation(long).after_compaction()[0].text

    box.mux("merge", tasks[0], tasks[1])
    assert box.git("ls-files").split() == [
        *(".gitignore", "README.md", "a.txt", "b.txt", "c.txt", "first.txt")
    ]
    assert box.git("status", "--porcelain") == ""

    worktree = box.worktree(tasks[2])
    box.mux("discard", tasks[2])
    assert not worktree.exists()
    box.mux("undo")
    assert (worktree / "d.txt").exists()
    assert (worktree / ".env").read_text() == "KEY=1\n"

    box.mux("send", tasks[2], model.on("Write e too", write("e.txt"), say("Wrote e.")))
    box.mux("wait", tasks[2], "--for", "review", "--timeout", 60)
    assert (worktree / "e.txt").exists()
    assert model.conversation(spare).messages == [spare, "Write e too"]
    assert [model.conversation(cue).compactions for cue in (idle, long, spare)] == [1, 1, 0]
    assert [task["state"] for task in box.json("ls", "--all")] == ["done", "done", "review"]


@pytest.mark.parametrize(
    ("config", "args", "tokens"),
    [
        pytest.param("[watchdog]\ncompact_at = 10", (), 50_000, id="below the CLI's own limits"),
        pytest.param("", ("--model", "claude-haiku-4-5"), 170_000, id="a smaller window"),
    ],
)
def test_a_long_turn_is_paused_at_a_tool_boundary_and_resumed_once(
    box, claude, model, config, args, tokens
):
    claude.allow("Bash")
    box.config(config)
    gate = box.gate()
    steps = (write("a.txt"), usage(tokens), held_at(gate), write("b.txt"), say("Finished."))
    prompt = model.on("Do the long job", *steps)
    task = box.new(prompt, *args)
    gate.wait()
    until(lambda: list(box.state.glob("tasks/*/run-*/spool/halt")))
    assert box.show(task)["context"]["used"] == tokens
    gate.open()

    box.mux("wait", task, "--for", "review", "--timeout", 60)
    talk = model.conversation(prompt)
    assert (box.worktree(task) / "b.txt").exists()
    assert talk.compactions == box.show(task)["compactions"] == 1
    assert [text for text in talk.messages if f"Continue task {task}" in text] == talk.messages[-1:]
    assert f"this is task {task}" in talk.after_compaction()[0].text
    until(lambda: f"usage fell: from {tokens:,} to 2,000" in box.mux("log", task).stdout)


def test_the_task_and_later_messages_are_restated_after_a_compaction(box, claude, model):
    box.config('instructions = "Keep to the style guide."')
    prompt = model.on("Write a", write("a.txt"), say("Wrote a."))
    task = box.new(prompt, "--accept", "It has a test")
    box.wait(task, state="review")
    box.mux("send", task, "Use tabs, not spaces")
    box.mux("wait", task, "--for", "review", "--timeout", 60)

    box.mux("compact", task)
    box.wait(task, compactions=1, status="idle")
    box.mux("send", task, "Anything else")
    box.mux("wait", task, "--for", "review", "--timeout", 60)

    restated = model.conversation(prompt).after_compaction()[0].text.partition("this is task")[2]
    for part in (prompt, "It has a test", "Keep to the style guide.", "Use tabs, not spaces"):
        assert part in restated
