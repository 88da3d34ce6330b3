"""What scripts rely on: commands, flags, JSON fields, exit codes and the two streams."""

import json
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from mux.db import Board
from tests.support.steps import usage, write
from tests.support.waiting import until

PUBLISHED = {
    "id": 1, "title": "Fix login", "prompt": "Fix login", "state": "todo", "status": None,
    "agent": None, "base": "main", "branch": None, "worktree": None, "after": [],
    "claimed_by": None, "tmux": None, "context": None, "compactions": 0, "merge_commit": None,
}  # fmt: skip


def test_add_and_claim_print_the_id_alone(mux):
    assert [mux("add", "A").out, mux("add", "B").out] == ["1\n", "2\n"]
    assert mux("claim", "--as", "me").out == "1\n"


def test_a_task_has_one_shape_everywhere_with_null_for_what_does_not_apply(mux):
    task = mux("add", "Fix login", "--json").json
    assert task.items() >= PUBLISHED.items()
    assert mux("show", 1, "--json").json == task
    assert mux("ls", "--json").json == [task]
    claimed = mux("claim", "--as", "me", "--json").json
    assert claimed.items() >= (PUBLISHED | {"state": "doing", "claimed_by": "me"}).items()
    assert claimed["lease_until"] == pytest.approx(time.time() + 1800, abs=170)


def test_a_running_task_shows_its_branch_pane_and_context(box):
    agent = box.agent("claude")
    started = box.json("new", agent.on("Fix login", write("a.py"), usage(91_000)))
    assert started.keys() >= PUBLISHED.keys()
    context = {"used": 91_000, "window": 200_000, "percent": 45.5}
    task = box.wait(1, state="review", status="idle", context=context)
    assert (task["agent"], task["branch"]) == ("claude", "mux/1-fix-login")
    assert task["worktree"] == f"{box.repo}.mux/1-fix-login" == box.mux("path", 1).stdout.strip()
    assert task["tmux"]["socket"].startswith("/")
    assert task["tmux"]["pane"].startswith("%")
    assert box.json("show", cwd=task["worktree"])["id"] == 1
    assert box.json("diff", 1)["files"] == ["a.py"]
    assert "Fix login" in box.json("peek", 1)["screen"]
    assert box.json("path", 1) == {"id": 1, "worktree": task["worktree"]}
    assert box.json("status") == {"attention": 0, "review": 1, "working": 0, "todo": 0}
    row = box.mux("ls").stdout.splitlines()[1].split()
    assert row[:7] == ["1", "review", "idle", "claude", "46%", "+1", "-0"]
    assert box.json("down") == {"stopped": 1}
    assert box.show(1)["tmux"] is None


def test_every_option_of_add_reaches_the_card(box, mux):
    box.git("branch", "topic")
    mux("add", "First")
    task = mux(
        *("add", "Prompt", "--json", "--title", "Title", "-a", "claude", "--model", "opus"),
        *("--base", "topic", "--role", "coder", "--label", "a", "--label", "b", "--yolo"),
        *("--after", 1, "--priority", -2, "--accept", "It works", "--path", "src/*", "--backlog"),
    ).json
    wanted = {"prompt": "Prompt", "title": "Title", "agent": "claude", "model": "opus"}
    wanted |= {"base": "topic", "role": "coder", "labels": ["a", "b"], "yolo": True, "after": [1]}
    wanted |= {"priority": -2, "accept": ["It works"], "paths": ["src/*"], "state": "backlog"}
    assert task.items() >= wanted.items()
    assert "- It works" in mux("show", "#2").out


def test_what_follows_two_dashes_is_for_the_agent(box, mux):
    mux("add", "Prompt", "--", "--json", "x")
    mux("add", "--", "- a prompt with a dash", "-v")
    with closing(Board(box.state / "board.db")) as board:
        assert [(card.task.prompt, card.task.agent_args) for card in board.cards()] == [
            ("Prompt", ["--json", "x"]),
            ("- a prompt with a dash", ["-v"]),
        ]


@pytest.mark.parametrize(
    "data",
    [
        "Fix café\n\n  - now\n",
        "\ufeffFix café\r\n\r\n  - now\r\n",
        "Fix café\r\r  - now",
        "Fix café\n\n  - now\n   \n\n",
    ],
)
def test_a_prompt_comes_from_a_file_however_it_was_saved(box, mux, data):
    (box.repo / "prompt").write_bytes(data.encode())
    for file in ("prompt", "-"):
        task = mux("add", "-f", file, "--json", input=data.encode()).json
        assert (task["title"], task["prompt"]) == ("Fix café", "Fix café\n\n  - now")


def test_ls_hides_closed_tasks_unless_asked(mux):
    mux("import", "-", input=b"A\nB\nC\nD")
    for task, state in ((1, "done"), (2, "Discarded"), (3, "BACKLOG")):
        assert mux("move", task, state, "--json").json["state"] == state.lower()
    assert [task["id"] for task in mux("ls", "--json").json] == [3, 4]
    assert [line.split()[:2] for line in mux("ls", "--all").out.splitlines()[1:]] == [
        ["1", "done"], ["2", "discarded"], ["3", "backlog"], ["4", "todo"],
    ]  # fmt: skip


def test_an_empty_board_prints_no_result(mux):
    assert (mux("ls").out, mux("log").out) == ("", "")
    assert "mux new" in mux("ls").err
    assert mux("ls", "--json").json == mux("log", "--json").json == []


def test_import_prints_ids_and_says_what_it_left_out(mux):
    ran = mux("import", "-", input=b"Some prose\n\n- A\n- B")
    assert ran.out == "1\n2\n"
    assert ran.err == "added 2 cards\nleft out, as no part of the list: line 1\n"
    (task,) = mux("import", "-", "--json", "--backlog", "-a", "shell", input=b"C").json
    assert (task["id"], task["state"], task["agent"]) == (3, "backlog", "shell")


def test_edit_replaces_and_clears_what_a_card_comes_after(mux):
    mux("import", "-", input=b"A\nB\nC")
    assert mux("edit", 3, "--after", 1, "--after", 2, "--json").json["after"] == [1, 2]
    assert "comes after tasks 1, 2" in mux("ls").out
    assert "cycle" in mux("edit", 1, "--after", 3, code=2).refusal()
    assert mux("edit", 3, "--title", "New", "--json").json["after"] == [1, 2]
    assert mux("edit", 3, "--no-after", "--json").json["after"] == []


def test_a_worker_claims_releases_and_finishes(box, mux):
    mux("add", "A")
    mux("claim", 1, "--as", "a")
    assert "taken by a" in mux("claim", 1, "--as", "b", code=3).refusal()
    assert "nothing to claim" in mux("claim", "--as", "b", "--json", code=3).refusal()
    assert mux("release", 1, "--json").json["state"] == "todo"
    box.setenv(MUX_WORKER="b")
    assert mux("claim", "--json").json["claimed_by"] == "b"
    mux("done", 1, "--as", "a", code=3)
    assert mux("done", 1, "--json").json["state"] == "done"
    kinds = [event["kind"] for event in mux("log", 1, "--json").json]
    assert kinds == ["added", "claimed", "released", "claimed", "done"]
    assert mux("log", "-n", 1).out.endswith("done by b\n")
    assert box.git("worktree", "list").count("\n") == 0


def test_a_lapsed_lease_shows_without_a_supervisor(box, mux):
    mux("add", "A")
    mux("claim", "--as", "a", "--lease", "0.01s")
    until(lambda: mux("show", 1, "--json").json["state"] == "todo")
    assert box.supervisor_pid() is None


@pytest.mark.parametrize(("lease", "seconds"), [("900", 900), ("45m", 2700), ("1.5H", 5400)])
def test_a_lease_is_in_seconds_unless_it_has_a_unit(mux, lease, seconds):
    mux("add", "A")
    before = time.time()
    task = mux("claim", "--as", "a", "--lease", lease, "--json").json
    assert before <= task["lease_until"] - seconds <= time.time()


def test_another_repository_is_picked_with_capital_c(box, mux):
    other = box.make_repo("other", branch="trunk")
    assert mux("-C", other, "add", "A", "--json").json["base"] == "trunk"
    assert mux("ls", "--json").json == []


@pytest.mark.e2e  # A load test.
def test_thirty_commands_write_at_once_while_the_board_is_polled(box):
    box.mux("import", "-", input="\n".join(f"Card {n}" for n in range(20)))
    path, finished, seen = box.state / "board.db", threading.Event(), []

    def poll():
        with closing(Board(path)) as board:
            while not finished.wait(0.02):
                board.events.cursor()
                seen.append(len(board.cards()))
        seen.append("to the end")

    commands = [("add", f"New {n}") for n in range(10)]
    commands += [("edit", n, "--label", f"label-{n}") for n in range(1, 11)]
    commands += [("claim", "--as", f"worker-{n}") for n in range(10)]
    poller = threading.Thread(target=poll)
    poller.start()
    try:
        running = [box.popen(*command) for command in commands]
        assert [(p.communicate()[1], p.returncode) for p in running] == [("", 0)] * 30
    finally:
        finished.set()
        poller.join()

    assert seen.pop() == "to the end"
    assert seen == sorted(seen) != []
    tasks = json.loads(box.mux("ls", "--json").stdout)
    assert {task["title"] for task in tasks[20:]} == {f"New {n}" for n in range(10)}
    assert [task["labels"] for task in tasks[:10]] == [[f"label-{n}"] for n in range(1, 11)]
    assert {task["claimed_by"] for task in tasks[:10]} == {f"worker-{n}" for n in range(10)}
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT count(*) FROM events").fetchone() == (50,)


def test_merging_an_outside_workers_card_names_a_step_that_works(box):
    task = box.add("Done elsewhere")
    box.mux("claim", task, "--as", "ci")
    assert f"`mux done {task}`" in box.mux("merge", task, code=1).stderr
    box.mux("done", task)
