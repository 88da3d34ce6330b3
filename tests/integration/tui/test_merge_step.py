"""The merge step: what it shows, what Enter lands, and what takes a key of its own."""

import pytest

from mux.merge import submit
from mux.model import Status
from mux.worktrees import snapshot
from tests.support.desk import Desk
from tests.support.steps import write
from tests.support.tui import Pasted, Text
from tests.support.waiting import until

SECRET = {"app.py": "work\n", ".env.local": "TOKEN=made-up\n"}
CONVENTIONAL = 'grep -q "^feat: " "$1" || { echo "Begin with feat:"; exit 1; }'


@pytest.fixture
def desk(box):
    return Desk(box)


@pytest.fixture
def finished(desk):
    """Makes a task in review, with its work on its card."""

    def make(files, title="Some work", **spec):
        task = desk.task(files, title, **spec)
        snapshot.measure(desk.ws, task)
        return task

    return make


def test_it_shows_what_would_land_and_enter_lands_it_with_the_edited_message(desk, finished, tui):
    task = finished({"a.py": "a\n", "b.py": "b\n"}, "Add letters")
    ui = tui(size=(80, 24))
    ui.press("m")
    ui.wait_for("Add letters", "A a.py", "A b.py", "2 files", "Squash into", "unchecked")
    ui.press(Text(" a"), "escape")
    assert desk.files() == {}
    ui.press("m", Text(" and b"), "ctrl+j", "ctrl+j", Pasted("Two\nlines"), "enter")
    ui.wait_in("Done", task)
    assert desk.files() == {"a.py": "a\n", "b.py": "b\n"}
    message = desk.box.git("log", "-1", "--format=%B", "main")
    assert message.startswith("Add letters a and b\n\nTwo\nlines")


def test_a_message_that_was_not_edited_is_left_to_the_merge(box, desk, finished, tui, mocker):
    box.config('check = "true"\n[summary]\nagent = "claude"')
    finished({"a.py": "a\n"})
    request = mocker.patch.object(submit, "request", return_value=None)
    ui = tui(size=(80, 24))
    ui.press("m")
    ui.wait_for("unless you edit it, claude writes another", "checked first, with `true`")
    ui.press("x", "backspace", "ctrl+s")
    ui.wait_for("Rebase its commits onto main")
    ui.press("enter")
    options = until(lambda: request.call_args).args[-1]
    assert (options.message, options.strategy, options.anyway) == (None, "rebase", False)


def test_enter_passes_no_blocker_and_a_key_of_its_own_does(desk, finished, tui):
    task = finished(SECRET)
    ui = tui(size=(80, 24))
    assert "★ ready" not in ui.wait_for("Some work")
    ui.press("d")
    ui.wait_for("✗ Blocked", "+work")
    ui.press("m", "enter", "enter")
    ui.wait_for("Enter passes none of this", ".env.local  blocks the merge", "Ctrl-o merge anyway")
    assert desk.ws.board.landings.last_for(task) is None
    ui.press("ctrl+o")
    ui.wait_in("Done", task)
    assert desk.files() == SECRET


def test_a_file_is_left_out_and_another_is_taken_in(box, desk, finished, tui):
    box.commit({".gitignore": "*.cfg\n"})
    task = finished(SECRET | {"sample.cfg": "x\n"})
    desk.git(task, "add", "-f", "sample.cfg")
    ui = tui(size=(80, 24))
    ui.press("m")
    ui.wait_for("sample.cfg  left out: ignored")
    ui.press("tab", " ")
    ui.wait_for("A sample.cfg")
    ui.press("escape", "m")
    ui.wait_for("sample.cfg  left out")  # A step that was cancelled has chosen nothing.
    ui.press("tab", " ", "home", " ")
    ui.wait_for(".env.local  left out: excluded by you", "Enter merge")
    ui.press("enter")
    ui.wait_in("Done", task)
    assert desk.files().keys() == {".gitignore", "app.py", "sample.cfg"}


def test_work_that_changes_behind_the_step_does_not_land(desk, finished, tui):
    task = finished({"a.py": "a\n"})
    ui = tui(size=(80, 24))
    ui.press("m")
    ui.wait_for("A a.py")
    desk.edit(task, {"late.py": "late\n"})
    ui.press("enter", "enter")
    ui.wait_for("has changed since it was shown", "A late.py")
    assert desk.ws.board.landings.last_for(task) is None
    ui.press("enter")
    ui.wait_in("Done", task)
    assert desk.files().keys() == {"a.py", "late.py"}


def test_passing_a_blocker_passes_none_that_came_later(desk, unwatched, finished, tui):
    task = finished(SECRET)
    ui = tui(size=(80, 24))
    ui.press("m")
    ui.wait_for("Ctrl-o merge anyway")
    facts = {"task_id": task, "agent": "claude", "host": "here", "token": "t", "started_at": 1}
    run = desk.ws.board.runs.insert(**facts, status=Status.WORKING, status_at=1, turn_id=1)
    desk.ws.board.tasks.update(task, run_id=run.id)
    ui.press("ctrl+o")
    ui.wait_for("has changed since it was shown", "middle of a turn")
    assert desk.ws.board.landings.last_for(task) is None


def test_work_that_has_changed_since_its_review_is_not_merged_by_enter(desk, finished, tui):
    task = finished({"a.py": "read\n"})
    ui = tui(size=(80, 24))
    ui.press("d")
    until(lambda: desk.get(task).seen)
    ui.press("escape")
    desk.edit(task, {"a.py": "unread\n"})
    ui.press("m", "enter")
    ui.wait_for("has changed since you read its diff", "Enter passes none")
    ui.press("escape", "d")
    ui.wait_for("+unread", "The work has changed")
    assert desk.files() == {}


def test_of_several_tasks_the_blocked_one_stays(desk, finished, tui):
    tasks = [
        finished({"one": "1\n"}, "One"),
        finished(SECRET, "Two"),
        finished({"3": "3\n"}, "Tri"),
    ]
    ui = tui(size=(80, 24))
    ui.press("*", "m")
    ui.wait_for("✓ lands 1 One", "✗ stays 2 Two", "Enter merge 2 of 3 tasks")
    ui.press("ctrl+p", Text("ple"), "ctrl+n", "enter")
    ui.wait_for("2 of 2 tasks merged")
    assert [desk.get(task).state for task in tasks] == ["done", "review", "done"]
    assert desk.subjects()[1:] == ["One", "Triple"]


def test_a_hook_s_refusal_brings_the_message_back(desk, finished, tui):
    desk.hook("commit-msg", CONVENTIONAL)
    task = finished({"a.py": "a\n"}, "Add a")
    ui = tui(size=(80, 24))
    ui.press("m", Text(" letter"), "enter")
    ui.wait_for("Begin with feat:", "Enter merge")
    ui.press("home", Text("feat: "), "enter")
    ui.wait_in("Done", task)
    assert desk.subjects()[-1] == "feat: Add a letter"


def test_from_a_review_a_message_that_is_not_all_in_sight_is_shown_first(desk, tui):
    task = desk.task(prompt="Do it", title="")
    desk.commit(task, {"a.py": "a\n"}, "Add a\n\n" + "".join(f"Line {n}\n" for n in range(9)))
    ui = tui(size=(80, 24))
    ui.press("d")
    ui.wait_for("Add a", "Line 2", "… 6 more", "unchecked")
    ui.press("m")
    ui.wait_for("Enter merge")
    assert desk.files() == {}


def test_a_double_press_in_a_review_merges_one_task(desk, finished, tui, mocker):
    mocker.patch("mux.tui.screens.base._DOUBLE_PRESS", 60)
    first, second = (finished({name: f"{name} text\n"}, name) for name in ("one", "two"))
    ui = tui(size=(80, 24))
    ui.press("i")
    ui.wait_for("+one text")
    ui.press("m")
    ui.wait_for("+two text")
    ui.press("m")
    ui.wait_in("Done", first)
    assert desk.ws.board.landings.last_for(second) is None


def test_a_race_s_winner_is_picked_only_as_it_was_shown(desk, finished, tui):
    tasks = [finished(SECRET), finished({"b.py": "b\n"})]
    for task in tasks:
        desk.ws.board.tasks.update(task, race=tasks[0])
    ui = tui(size=(80, 24))
    ui.press(*f":#{tasks[0]}", "enter", "=")
    ui.wait_for("✗ Blocked")
    ui.press("p")
    ui.wait_for("Its merge stays blocked")
    desk.edit(tasks[0], {"late.py": "late\n"})
    ui.press("y")
    ui.wait_for("nothing was picked")
    assert desk.get(tasks[1]).state == "review"
    ui.press("=", "p", "y")
    ui.wait_in("Done", tasks[1])


def test_from_a_review_the_work_of_an_agent_in_mid_turn_is_asked_about(box, tui):
    gate = box.gate()
    task = box.new(box.agent().on("Write two", write("half.py", "half\n"), gate))
    gate.wait()
    ui = tui(size=(80, 24))
    ui.press("d")
    ui.wait_for("+half", "middle of a turn")
    ui.press("m", "enter")
    ui.wait_for("Enter passes none of this", "middle of a turn")
    assert ui.ws.board.landings.last_for(task) is None


def test_a_push_and_a_subtask_s_merge_stop_at_blockers_too(kin, tui):
    parent = kin.parent()
    child = kin.child(parent, SECRET)
    ui = tui(size=(80, 24))
    ui.press("m", "enter")
    ui.wait_for("Into the worktree of task 1", "Enter passes none of this")
    ui.press("ctrl+o")
    ui.wait_in("Done", child)
    assert kin.texts(parent) == SECRET
    ui.press("^", "P", "enter")
    ui.wait_for("A push cannot be undone", "Enter passes none of this", "Ctrl-o push anyway")
    assert ui.ws.board.landings.last_for(parent) is None
