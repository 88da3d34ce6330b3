"""Conversations that the real Claude Code and Codex began outside mux."""

import psutil
import pytest

from tests.support.live import kill, reach
from tests.support.steps import say, usage, write
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(300)


def begun(box, model, name, *args, cwd=None):
    prompt = model.on("Write the first file", write("a.txt"), usage(50_000), say("Finished."))
    own = ["--no-daemon"] * (name == "codex")
    terminal = box.terminal(name, *own, *args, prompt, cwd=cwd)
    terminal.wait_for("Finished.", timeout=60)
    until(lambda: any(each["title"] == prompt for each in box.json("adopt")))
    return terminal


def end(box, name):
    """As when its terminal is closed, which leaves its files of a running session behind."""
    for process in box.processes():
        if process.info["name"].startswith(name) and psutil.pid_exists(process.pid):
            kill(process.pid)


def go_on(box, model):
    box.mux("send", 1, model.on("And a second", write("b.txt"), say("That too.")))
    reach(box, 1, state="review", last_message="That too.")
    assert "Write the first file" in model.conversation("And a second").turns[-1].text


def test_a_claude_worktree_conversation_is_adopted_continued_merged_and_undone(box, claude, model):
    terminal = begun(box, model, "claude", "--worktree", "feature")
    folder = box.repo / ".claude/worktrees/feature"
    (listed,) = box.json("adopt")
    assert (listed["name"], listed["title"]) == (str(folder), "Write the first file")
    assert "claude still runs as process" in listed["obstacle"]
    assert "still runs" in box.mux("adopt", folder, code=3).stderr
    terminal.type("/exit\r")
    terminal.wait_for("Keep worktree")
    terminal.press("Enter")
    terminal.wait_exit()

    box.config('check = "test -e a.txt -a -e b.txt"\nbudget.day_tokens = 40_000')
    assert "resumed the conversation of claude" in box.mux("adopt", folder).stderr
    reach(box, 1, state="review", status="idle", title="Write the first file")
    for spent in map(box.json("stats").get, ("today", "total")):
        assert (spent["input"], spent["cost"] or 0) == (0, 0)  # What it spent before is not mux's.
    box.config('check = "test -e a.txt -a -e b.txt"')
    go_on(box, model)

    box.mux("merge", 1)
    assert box.git("ls-files").split() == ["README.md", "a.txt", "b.txt"]
    box.mux("undo")
    assert box.git("ls-files").split() == ["README.md"]
    assert box.json("diff", 1)["files"] == ["a.txt", "b.txt"]
    assert box.worktree(1) == folder
    box.mux("resume", 1)
    box.pane(1).wait_for("That too.")
    box.mux("discard", 1)
    assert "resumed the conversation of claude" in box.mux("adopt", folder).stderr
    box.pane(2).wait_for("That too.")

    box.mux("undo")  # The conversation stays with the task that has adopted it last.
    box.mux("send", 1, model.on("And a third", say("Starting anew.")))
    assert "That too." not in box.pane(1).wait_for("Starting anew.")


@pytest.mark.parametrize("way", ["resume", "undo"])
@pytest.mark.parametrize("has_talked", [False, True])
def test_it_follows_its_task_out_of_the_adopted_folder(box, claude, model, way, has_talked):
    begun(box, model, "claude", "--worktree", "feature")
    end(box, "claude")
    box.mux("adopt", folder := box.repo / ".claude/worktrees/feature")
    reach(box, 1, state="review", status="idle")
    if has_talked:
        go_on(box, model)
    box.mux("merge", 1)
    before = box.json("stats")["total"]
    box.write("the owner's next thing", cwd=folder)
    if way == "undo":
        box.mux("undo")
    model.on("This conversation has moved", usage(100), say("Understood."))
    box.mux("resume", 1)
    reach(box, 1, last_message="Understood.")
    box.mux("send", 1, model.on("A third", usage(100), write("c.txt"), say("Written.")))
    reach(box, 1, state="review", last_message="Written.")
    assert "Write the first file" in model.conversation("A third").turns[-1].text
    assert [(each / "c.txt").exists() for each in (box.worktree(1), folder)] == [True, False]
    now = until(lambda: (total := box.json("stats")["total"])["cost"] != before["cost"] and total)
    assert now["input"] - before["input"] < 10_000  # Nothing earlier counts a second time.
    assert now["cost"] - (before["cost"] or 0) < 0.02


def test_a_conversation_that_began_under_mux_costs_nothing_twice_when_it_moves(box, claude, model):
    box.git("worktree", "add", "--quiet", folder := box.root / "by-hand")
    box.mux("adopt", folder)
    box.mux("send", 1, model.on("First", usage(50_000), write("a.txt"), say("Written.")))

    def cost_above(least):
        return until(lambda: (cost := box.json("stats")["total"]["cost"] or 0) > least and cost)

    before = cost_above(0.05)
    reach(box, 1, state="review")
    box.mux("merge", 1)
    model.on("This conversation has moved", usage(100), say("Understood."))
    box.mux("resume", 1)
    assert cost_above(before) - before < 0.02


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_one_from_the_user_s_checkout_goes_on_in_a_worktree_of_its_own(box, real, model, name):
    real(name).allow_commands()
    begun(box, model, name)
    (listed,) = box.json("adopt")
    assert (listed["kind"], listed["title"]) == ("session", "Write the first file")
    assert "still runs" in box.mux("adopt", "--session", listed["name"], code=3).stderr
    end(box, name)

    model.on("This conversation has moved", say("Understood."))
    task = box.json("adopt", "--session", listed["name"][:13].upper())
    assert (task["agent"], task["in_place"]) == (name, False)
    reach(box, 1, state="review", last_message="Understood.")
    go_on(box, model)
    assert box.json("diff", 1)["files"] == ["a.txt", "b.txt"]
    assert box.git("status", "--short") == "?? a.txt"
    assert box.json("adopt") == []
    assert "is task 1's" in box.mux("adopt", "--session", listed["name"], code=2).stderr
    box.mux("merge", 1)
    assert box.git("status", "--short") == ""


def test_a_task_that_starts_over_leaves_its_adopted_conversation(box, claude, model):
    begun(box, model, "claude")
    end(box, "claude")
    model.on("This conversation has moved", say("Understood."))
    box.mux("adopt", "--session", box.json("adopt")[0]["name"])
    reach(box, 1, state="review", last_message="Understood.")
    box.mux("discard", 1)
    box.mux("gc", "--older-than", "0s")
    box.mux("move", 1, "todo")
    box.mux("start", 1)
    box.mux("send", 1, model.on("Once more", say("Starting anew.")))
    assert "Understood." not in box.pane(1).wait_for("Starting anew.")


def test_a_codex_conversation_in_a_hand_made_worktree_survives_a_stop(box, real, model):
    real("codex").allow_commands()
    real("claude")  # The default agent, which the conversation overrules.
    box.git("worktree", "add", "--quiet", "--detach", folder := box.root / "by hand")
    begun(box, model, "codex", cwd=folder)
    end(box, "codex")
    assert box.json("adopt", folder)["agent"] == "codex"
    reach(box, 1, state="review", status="idle")
    box.mux("stop", 1)
    go_on(box, model)
    assert (folder / "b.txt").exists()


def test_a_new_worktree_at_an_old_path_gets_no_conversation_of_the_old_one(box, claude, model):
    box.git("worktree", "add", "--quiet", "-b", "login", folder := box.root / "w")
    claude.trust(box.repo, folder)
    begun(box, model, "claude", cwd=folder)
    end(box, "claude")
    box.git("worktree", "remove", "--force", folder)
    box.git("worktree", "add", "--quiet", "-b", "rounding", folder)
    assert [(each["title"], each["detail"]) for each in box.json("adopt")] == [
        ("rounding", "on rounding")
    ]
