"""The order of a review's files, and what a sync leaves of the reading."""

import re

import pytest

from mux.commands import diff
from mux.views.diff_reader import Reader, in_reading_order
from mux.worktrees.changes import changes_of
from tests.integration.evidence.conftest import WEAKENED
from tests.support.commands import context
from tests.support.jury import Jury, approve, finding
from tests.support.live import reach
from tests.support.steps import say, write
from tests.support.waiting import until

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def files_of(desk, task):
    changes = changes_of(desk.ws, task)
    return in_reading_order(desk.ws, task, changes.old, changes.new)


def reader_of(desk, task):
    return Reader(desk.ws, task, lambda task, watching: changes_of(desk.ws, task))


def test_what_needs_eyes_comes_first_and_generated_files_last(box, desk, project):
    box.commit({".gitattributes": "api/* linguist-generated\n"})
    names = ["a.lock", "a.min.js", "api/client.py", "b.py", "tests/new.sh", "z/AGENTS.md", "a.md"]
    own_claim = {"z/.gitattributes": "hidden.py linguist-generated\n", "z/hidden.py": "a\n"}
    files = files_of(desk, desk.task(WEAKENED | dict.fromkeys(names, "a\n") | own_claim))
    assert [(file.path, file.is_folded) for file in files] == [
        ("tests/add.sh", False),
        ("z/AGENTS.md", False),
        *((path, False) for path in ("b.py", "calc.sh", "z/.gitattributes", "z/hidden.py")),
        ("tests/new.sh", False),
        ("a.md", False),
        *((path, True) for path in ("a.lock", "a.min.js", "api/client.py")),
    ]
    printed = box.mux("diff", 1)
    assert "note: tests/add.sh: 1 assertion changed or removed" in printed.stderr
    assert re.findall(r"(?m)^diff --git a/(\S+)", printed.stdout) == [file.path for file in files]


def test_the_review_opens_at_the_weakened_line_and_one_key_lands_it(box, desk, project, tui):
    box.commit({"tests/add.sh": "#\n" * 9 + (box.repo / "tests/add.sh").read_text()})
    task = desk.task(WEAKENED | {"a.py": "a\n" * 80})
    box.mux("check", task)
    board = tui()
    board.wait_for("old tests fail")
    board.press("d")
    board.wait_for("check passed; old tests fail; 1 assertion", "tests/add.sh  1 assertion changed")
    until(lambda: '▌ 11!-assert "$(add 2 2)" = 4' in board.screen(), explain=board.screen)
    board.press("m")
    until(lambda: desk.get(task).state == "done", explain=board.screen)


def test_a_merge_of_such_work_unread_asks_first(box, desk, project, tui):
    box.mux("check", desk.task(WEAKENED))
    board = tui()
    board.wait_for("old tests fail")
    board.press("m")
    board.wait_for("You have not read its diff, and the old tests fail")


def test_ten_tasks_are_read_and_merged_with_one_run_after_the_last_key(box, project, tui):
    agent, gate = box.agent("custom"), box.gate()
    project.configure(background_check="all", gate=gate)
    for number in range(1, 11):
        box.add(agent.on(f"Job {number}", write(f"file{number:02}", "a\n" * number), say("Done.")))
    box.mux("run", "-j", 10)
    for task in range(1, 11):
        reach(box, task, evidence=lambda found: found and "no tests changed" in found["text"])
    box.mux("stop", *range(1, 11))
    box.commit({"other": "a\n"})  # Or the first merge would take its pass, and wait for nothing.
    board = tui()
    board.wait_for("check passed")
    board.press("d")
    box.write(box.repo / ".git/info/exclude", "slow\n")
    box.write("slow")
    project.configure(background_check="all", gate=gate, copy_files=["slow"])
    for task in range(1, 11):
        board.wait_for(f"file{task:02}", "0/1 seen", "m merge, next")  # Sooner is a double press.
        before = len(project.runs)
        board.press("m")
        until(lambda: board.ws.board.landings.queued_for(task), explain=board.screen)  # noqa: B023
        until(lambda: len(project.runs) > before)  # noqa: B023 (The batch has started over.)
    until(lambda: "checking tasks 1, 2, 3, 4, 5, 6, 7, 8, 9, 10" in box.mux("log").stdout)
    before = len(project.runs)
    gate.open()
    until(lambda: not box.json("ls"))
    assert len(project.runs) == before


@pytest.fixture
def task(box, desk):
    """Its two files are marked as seen, and its diff is read."""
    box.commit({"a.txt": LINES})
    made = desk.task({"a.txt": LINES.replace("line 20\n", "twenty\n"), "b.txt": "b\n"})
    box.mux("diff", made)
    for file in files_of(desk, made):
        diff.mark_file(context(desk.ws), made, file.digest, seen=True)
    return made


def unseen(desk, task):
    marks = desk.ws.board.seen_files.of_task(task)
    return [file.path for file in files_of(desk, task) if file.digest not in marks]


@pytest.mark.parametrize("commits", [False, True])
def test_a_sync_that_leaves_the_patch_keeps_marks_look_and_approval(box, desk, task, commits):
    if commits:
        desk.commit(task)
    jury = Jury(box, ann=approve(finding("Spell it", line=20, severity="minor")))
    box.mux("review", task)
    box.commit({"a.txt": f"above\n{LINES}".replace("line 18\n", "near\n"), "c.txt": "c\n"})
    box.mux("sync", task)
    assert (unseen(desk, task), reader_of(desk, task)().fresh) == ([], [])
    review = box.show(task)["review"]
    assert (review["current"], review["approved"], review["findings"][0]["line"]) == (
        True,
        True,
        21,
    )
    assert "changed since" not in box.mux("merge", "--seen", task).stderr
    assert (jury.calls(), "twenty" in desk.files()["a.txt"]) == (1, True)


@pytest.mark.parametrize("is_open", [False, True])
def test_what_was_not_read_before_a_sync_is_still_new_after_it(box, desk, task, is_open):
    desk.edit(task, {"b.txt": "b\nmore\n"})
    reader = reader_of(desk, task)
    if is_open:
        reader()
    box.commit({"a.txt": f"above\n{LINES}"})
    box.mux("sync", task)
    (fresh,) = reader().fresh
    assert (unseen(desk, task), fresh.path, fresh.added) == (["b.txt"], "b.txt", 1)
    box.mux("merge", "--seen", task)
    assert (desk.files()["b.txt"], desk.files()["a.txt"][:6]) == ("b\n", "above\n")
    assert desk.changed(task) == ["b.txt"]


@pytest.mark.parametrize("theirs", ["twenty\n", "other\n"])
def test_a_sync_that_changes_the_patch_ends_all_but_the_other_marks(box, desk, task, theirs):
    Jury(box, ann=approve())
    box.mux("review", task)
    box.commit({"a.txt": LINES.replace("line 20\n", theirs)})
    box.mux("sync", task, "--no-send", code=None)
    assert unseen(desk, task) == ["a.txt"] * (theirs == "other\n")
    assert (desk.get(task).seen, box.show(task)["review"]["current"]) == (None, False)
