"""The main job, from the first prompt to the merge, by keys alone."""

import pytest

from tests.support.steps import say, waiting_at, write
from tests.support.tui import Text
from tests.support.waiting import until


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
    ui.press("escape", "m", "enter")
    ui.wait_in("Done", 1)
    ui.wait_for("Task 1 merged into main")
    assert (box.repo / "login.py").read_text() == "fixed = True\n"

    ui.press("u")
    ui.wait_in("Review", 1)
    assert box.git("rev-parse", "main") == before
    assert (box.worktree(1) / "login.py").exists()


def test_a_discarded_task_comes_back_whole(box, tui):
    task = box.new(box.agent().on("Take notes", write("notes.txt", "mine\n")))
    ui = tui()
    ui.wait_in("Review", task)
    worktree = box.worktree(task)

    ui.press("x")
    ui.wait_for("× 1 Take notes", "saved its worktree with 1 changed file", "u undo")
    assert not worktree.exists()
    ui.press("d")
    ui.wait_for("+mine")

    ui.press("u")
    ui.wait_in("Review", task)
    assert (worktree / "notes.txt").read_text() == "mine\n"


def test_undoing_another_card_asks_first(box, tui):
    gone, other = box.add("Old idea"), box.add("New idea")
    box.mux("discard", gone)
    ui = tui()
    assert ui.selected == other

    ui.press("u")
    ui.wait_for("Take back the discard of task 1, “Old idea”")
    ui.press("escape")
    assert ui.card(gone).task.state == "discarded"

    ui.press("u", "y")
    ui.wait_in("To do", gone)
    assert ui.selected == gone


def test_a_queued_card_is_started_stopped_resumed_and_talked_to(box, tui):
    agent = box.agent()
    ui = tui()
    ui.press("n", Text(agent.on("Look around", say("I have looked."))), "ctrl+s")
    ui.wait_for("○ 1 Look around", "r start")
    assert not agent.launches()

    ui.press("r")
    ui.wait_for("I have looked.")
    ui.wait_in("Doing", 1)
    ui.press("p")
    ui.wait_for("Task 1 is stopped", "r resume")
    assert not ui.card(1).run.live

    ui.press("r")
    until(lambda: len(agent.launches()) == 2)
    ui.wait_in("Doing", 1)
    assert "--resume" in agent.launches()[1]["argv"]

    ui.press("s", Text(agent.on("Once more", say("Looked again."))), "enter")
    ui.wait_for("Looked again.")
    assert agent.messages()[-1] == "Once more"

    ui.press("c")
    until(lambda: ui.card(1).task.compactions == 1)
    ui.press("tab", "tab")
    ui.wait_for("compaction compacted", "stopped")


def test_a_conflict_names_its_files_and_the_agent_can_be_asked_to_resolve_it(box, tui):
    agent = box.agent()
    task = box.new(agent.on("Retitle", write("README.md", "# Theirs\n")))
    box.wait(task, state="review")
    tip = box.commit({"README.md": "# Ours\n"})
    ui = tui(size=(80, 24))

    ui.press("m", "enter")
    ui.wait_for("✗ conflict", "conflicts with `main` in README.md")
    assert box.git("rev-parse", "main") == tip

    ui.wait_for("S sync")
    ui.press("S")
    until(lambda: "README.md" in agent.messages()[-1])


def test_all_of_a_failed_checks_output_can_be_read_even_after_a_restart(box, tui):
    box.config('check = "test -e bad.py || exit 0; seq -f line-%g 60; exit 3"')
    task = box.new(box.agent().on("Break it", write("bad.py")))
    box.wait(task, state="review")
    first = tui(size=(80, 24))
    first.press("m", "enter")
    first.wait_for("the check failed with code 3", "line-60")
    first.close()

    ui = tui(size=(80, 24))
    assert "line-2\n" not in ui.wait_for("✗ failed", "line-60", "e explain")
    ui.press("e")
    ui.wait_for("What went wrong", "line-2 ")
    ui.press("end")
    ui.wait_for("line-60", "`F` sends this to its agent")
    assert ui.card(task).task.state == "review"


def test_a_slow_check_leaves_the_board_usable_and_outlives_it(box, tui):
    gate = box.gate()
    box.config(f"check = '{waiting_at(gate)}'")
    task = box.new(box.agent().on("Add a file", write("new.txt")))
    box.wait(task, state="review")
    ui = tui()
    ui.press("m", "enter")
    gate.wait()
    ui.wait_for("◔ merging")

    ui.press("n", Text("Meanwhile"), "ctrl+s")
    ui.wait_in("To do", 2)
    ui.close()
    assert not ui.app.board.jobs.changes

    gate.open()
    box.wait(task, state="done")
    assert (box.repo / "new.txt").exists()


def test_a_slow_setup_is_shown_and_leaves_the_board_usable(box, tui):
    agent, gate = box.agent(), box.gate()
    box.config(f"setup = 'echo installing; {waiting_at(gate)}'")
    ui = tui()
    ui.press("n", Text("First"), "enter")
    ui.wait_for("◔ starting", "installing")

    ui.press("m")
    ui.wait_for("task 1 is busy starting")
    ui.press("n", Text("Second"), "ctrl+s")
    ui.wait_in("To do", 2)
    gate.open()
    until(lambda: agent.messages(1))


@pytest.mark.parametrize(("key", "column"), [("p", "To do"), ("x", "Done")])
def test_a_setup_that_hangs_can_be_called_off(box, tui, key, column):
    agent, gate = box.agent(), box.gate()
    box.config(f"setup = 'echo installing; {waiting_at(gate)}'")
    ui = tui()
    ui.press("n", Text("Never mind"), "enter")
    ui.wait_for("installing", "p stop")
    ui.press(key)
    ui.wait_in(column, 1)
    assert (ui.card(1).task.prompt, ui.card(1).task.worktree) == ("Never mind", None)
    assert not agent.launches()
