"""Adopting a pull request, through the real `gh`."""

import pytest

from tests.support.steps import say, write

HOOK = '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/ran"}]}]}}'
STRANGER = {"fork": "eve/shop", "author": "eve", "association": "NONE"}


@pytest.fixture
def agent(box):
    return box.agent()


def test_a_colleague_s_is_tested_continued_and_done_once_github_merges_it(box, hub, agent):
    pull = hub.propose({"theirs": "1\n"}, "Add search")
    hub.push({"later": "1\n"})
    box.config('setup = "touch ~/set-up"\ncheck = "test -e theirs"')
    assert [(each["kind"], each["name"]) for each in box.json("adopt")] == [("pr", "1")]
    task = box.json("adopt", "--pr", 1)
    assert (task["title"], task["untrusted"], task["pull"]["url"]) == (
        "Add search",
        False,
        pull.url,
    )
    box.wait(1, state="review")
    assert (box.home / "set-up").exists()
    assert (box.json("diff", 1)["files"], box.json("adopt")) == (["theirs"], [])
    assert "is task 1 already" in box.mux("adopt", "--pr", 1, code=2).stderr
    box.mux("check", 1)

    first = pull.tip
    box.mux("send", 1, agent.on("Add a test", write("ours"), say("Done.")))
    box.mux("wait", 1, "--for", "review")
    box.mux("run", "--merge", code=7)
    assert pull.tip == first
    box.mux("pr", 1)
    assert (pull.changed(), hub.git("rev-parse", f"{pull.tip}^")) == (["ours", "theirs"], first)
    pull.merge()
    box.mux("pr", 1, "--status")
    box.wait(1, state="done")


def test_adopted_again_it_is_one_task_s_only(box, hub, agent):
    hub.propose({"theirs": "1\n"})
    box.mux("adopt", "--pr", 1)
    box.mux("discard", 1)
    discard = box.json("undo", "--list")[0]["id"]
    box.mux("adopt", "--pr", 1)
    assert "is task 2 now" in box.mux("undo", discard, code=1).stderr
    box.mux("discard", 2)
    box.mux("undo", discard)
    box.mux("merge", 1, "--into", "main")
    box.mux("adopt", "--pr", 1)
    assert "is task 3 now" in box.mux("resume", 1, code=1).stderr
    assert [task["id"] for task in box.json("ls") if task["worktree"]] == [3]


@pytest.mark.timeout(400)  # It gives some thirty commands.
def test_nothing_of_a_stranger_s_runs_before_it_is_approved(box, hub, agent):
    ran = "touch ~/ran"
    box.commit({".gitignore": ".env\n"})
    box.git("push", "--quiet")
    box.write(".env", "KEY=made-up\n")
    box.write(".git/hooks/post-checkout", f"#!/bin/sh\n{ran}\n").chmod(0o755)
    hooks = ", ".join(f'{name} = "{ran}"' for name in ("post_create", "pre_merge", "pre_remove"))
    settings = f'setup = "{ran}"\ncheck = "{ran}"\nhooks = {{ {hooks} }}\ncopy_files = [".env"]'
    box.config(f'{settings}\nreview.reviewers = ["claude"]\nreview.gate = false')
    hub.propose({"theirs": "1\n", ".claude/settings.json": HOOK}, "Fix\u202e a typo", **STRANGER)

    assert "`mux trust 1` lets it run" in box.mux("adopt", "--pr", 1).stderr
    task = box.show(1)
    assert (task["untrusted"], task["title"], task["pull"]) == (True, "Fix a typo", None)
    assert box.json("diff", 1)["files"] == [".claude/settings.json", "theirs"]
    assert "mux trust 1" in box.json("inbox")[0]["why"]
    for words in ("start", "check", "merge", "merge --no-check", "pr", "try", "setup", "review"):
        assert "you have not approved" in box.mux(*words.split(), 1, code=2).stderr, words
    box.add("Another", "--backlog")
    branch = task["branch"]
    for words in (
        ("new", "Look", "--parent", 1),
        ("new", "Look", "--base", branch),
        ("plan", "Look", "--base", branch),
        ("edit", 2, "--base", branch),
    ):
        assert "you have not approved" in box.mux(*words, code=2).stderr, words
    assert "has not started" in box.mux("rewind", 1, 0, code=1).stderr
    assert "not approved" in box.mux("ask", "Why?", cwd=box.worktree(1), code=2).stderr
    assert (
        "may not" in box.mux("trust", 1, env={"MUX_TASK": 1, "MUX_RUN": box.state}, code=1).stderr
    )
    box.commit({"meanwhile": "1\n"})
    box.mux("sync", 1, code=None)
    box.mux("discard", 1)
    box.mux("undo")
    box.mux("move", 1, "todo")
    box.mux("run", "--merge", code=7)
    assert not (box.home / "ran").exists()
    assert not (box.worktree(1) / ".env").exists()
    assert agent.launches() == []

    assert "settings of agents, hooks or CI: .claude/settings.json" in box.mux("trust", 1).stderr
    box.mux("start", 1)
    box.wait(1, state="review")
    assert (box.home / "ran").exists()
    assert (box.worktree(1) / ".env").exists()
    box.mux("merge", 1)
    assert (box.repo / "theirs").exists()
    assert box.git("branch", "--list", branch) == ""
    box.mux("undo")
    assert box.json("diff", 1)["files"] == [".claude/settings.json", "theirs"]


def test_nothing_lands_on_a_stranger_s_branch_to_be_checked_there(box, hub, agent):
    hub.propose({"theirs": "1\n"}, **STRANGER)
    branch = box.json("adopt", "--pr", 1)["branch"]
    box.wait(box.new(agent.on("Work", write("ours"), say("Done."))), state="review")
    assert "you have not approved" in box.mux("merge", 2, "--into", branch, code=2).stderr


def test_ignored_files_that_others_have_committed_stay_in_it(box, hub, agent):
    box.write(".git/info/exclude", "*.log\n")
    pull = hub.propose({"theirs": "1\n", "first.log": "1\n"})
    box.mux("adopt", "--pr", 1)
    box.wait(1, state="review")
    assert box.git("status", "--short", cwd=box.worktree(1)) == ""
    hub.push({"second.log": "2\n"}, pull.head)
    box.mux("sync", 1)
    box.write("ours", cwd=box.worktree(1))
    box.write("ours.log", cwd=box.worktree(1))
    box.mux("pr", 1)
    assert pull.changed() == ["first.log", "ours", "second.log", "theirs"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_in_a_terminal_it_asks(box, hub, agent, answer):
    hub.propose({"theirs": "1\n"}, **STRANGER)
    terminal = box.terminal("mux", "adopt", "--pr", 1)
    assert "eve, who is a stranger" in terminal.wait_for("Let it run?")
    assert agent.launches() == []
    terminal.type(f"{answer}\r")
    assert terminal.wait_exit() == 0
    box.wait(1, untrusted=answer == "n", state="backlog" if answer == "n" else "review")


def test_the_board_shows_it_and_asks(box, hub, agent, tui):
    hub.propose({"theirs": "1\n"}, "Fix a typo", **STRANGER)
    ui = tui()
    ui.press("+")
    ui.wait_for("#1 Fix a typo  by eve, a stranger")
    ui.press("enter")
    ui.wait_for("untrusted", "t lets it run")
    ui.press("t")
    ui.wait_for("Let task 1 run?", "It changes 1 file: theirs")
    ui.press("y")
    ui.wait_for("Task 1 may run")
    ui.press("r")
    ui.wait_in("Review", 1)


@pytest.mark.parametrize(
    ("facts", "is_untrusted"),
    [
        ({"fork": "ada/shop"}, False),
        ({"fork": "eve/shop"}, True),
        ({"author": "dependabot", "association": "CONTRIBUTOR"}, True),
        ({"author": None, "association": "NONE"}, True),
    ],
)
def test_who_counts_as_a_stranger(box, hub, agent, facts, is_untrusted):
    hub.propose({"theirs": "1\n"}, **facts)
    task = box.json("adopt", "--pr", 1)
    assert (task["untrusted"], task["pull"]) == (is_untrusted, None)


def test_a_closed_or_unknown_one_is_refused_and_a_failing_github_hides_no_worktree(box, hub, agent):
    hub.propose({"theirs": "1\n"}).close()
    assert "is closed" in box.mux("adopt", "--pr", 1, code=2).stderr
    assert "Could not resolve" in box.mux("adopt", "--pr", 9, code=1).stderr
    assert box.json("ls", "--all") == []
    box.git("worktree", "add", "--quiet", "--detach", box.root / "by hand")
    hub.down = True
    listed = box.mux("adopt")
    assert "by hand" in listed.stdout
    assert "pull requests are not listed" in listed.stderr
