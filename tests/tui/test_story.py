"""The main job, from the first prompt to the merge, by keys alone."""

from tests.support.steps import say, write
from tests.tui.driver import Text


def test_a_task_is_started_read_merged_and_taken_back(box, tui):
    agent = box.agent()
    prompt = agent.on("Fix the login", write("login.py", "fixed = True\n"), say("All fixed."))
    before = box.git("rev-parse", "main")
    ui = tui(size=(80, 24))
    ui.wait_for("No tasks yet")

    ui.press("n", Text(prompt), "enter")
    ui.wait_in("Review", 1)
    ui.wait_for("All fixed.", "★ ready", "+1 -0")
    assert ui.card(1).task.prompt == prompt

    ui.press("d")
    ui.wait_for("login.py  (new)", "+fixed = True")
    ui.press("escape", "m")
    ui.wait_in("Done", 1)
    ui.wait_for("Task 1 merged into main")
    assert (box.repo / "login.py").read_text() == "fixed = True\n"

    ui.press("u")
    ui.wait_in("Review", 1)
    assert box.git("rev-parse", "main") == before
    assert (box.worktree(1) / "login.py").exists()
