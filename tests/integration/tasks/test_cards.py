"""Adding and editing cards, and the order among them."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mux.db.migrations import MIGRATIONS
from mux.errors import BadInput, Busy, NotAllowed
from mux.model import USER, Actor, Spec, State, Status
from mux.tasks import cards
from mux.views import schema
from tests.support.rows import card, put

pytestmark = pytest.mark.usefixtures("each_database")


def edit(ws, task, after=None, actor=USER, **changes):
    cards.edit(ws, ws.config(), actor, task, changes, after)
    return ws.board.tasks.get(task)


@pytest.mark.parametrize(
    ("prompt", "title"),
    [
        ("Fix login\n\nDetails", "Fix login"),
        ("\n\n## Fix login\nDetails", "Fix login"),
        ("#12 is broken", "#12 is broken"),
        ("\x1b[0m\nFix login", "Fix login"),
        ("Fix login\rDetails", "Fix login"),
        ("x" * 100, "x" * 71 + "…"),
    ],
)
def test_the_title_is_the_prompts_first_line(ws, add, prompt, title):
    task = ws.board.tasks.get(add(prompt))
    assert (task.title, task.prompt) == (title, prompt)


def test_a_title_from_the_prompt_follows_it_and_a_given_one_stays(ws, add):
    assert edit(ws, add("Old"), prompt="New").title == "New"
    assert edit(ws, add("Old", title="Mine"), prompt="New").title == "Mine"


def test_an_edit_changes_only_what_it_names(ws, add):
    task = add("Fix", priority=3, labels=["ui"], accept=["It works"], role="coder")
    before = schema.Task.of(ws.board.card(task))
    edit(ws, task, priority=0)
    assert schema.Task.of(ws.board.card(task)) == before | {"priority": 0}


def test_empty_values_clear_and_repeats_count_once(ws, add):
    task = add(labels=["ui", " ui ", "a\nb"], role="coder", model="big", accept=["It works"])
    assert ws.board.tasks.get(task).labels == ["ui", "a b"]
    now = edit(ws, task, labels=[""], role="", model="", accept=[""])
    assert (now.labels, now.role, now.model, now.accept) == ([], None, None, [])


def test_a_card_whose_base_has_gone_can_still_be_edited(box, ws, add):
    box.git("branch", "topic")
    task = add(base="topic")
    box.git("branch", "-D", "topic")
    assert edit(ws, task, title="Renamed").title == "Renamed"
    assert edit(ws, task, base="main").base == "main"


def test_a_started_task_keeps_its_base(box, ws, add):
    box.git("branch", "topic")
    task = add()
    put(ws.board, task, State.DOING, worktree="/somewhere")
    with pytest.raises(BadInput, match="has started from `main`"):
        edit(ws, task, base="topic")


@pytest.mark.parametrize(("yolo", "less"), [(True, {"yolo": False}), (False, {"read_only": True})])
def test_a_running_agent_cannot_be_given_fewer_permissions(ws, yolo, less):
    task = card(ws, "Work", status=Status.IDLE, run={"mode": "yolo" if yolo else "ask"}, yolo=yolo)
    with pytest.raises(Busy, match="would keep the permissions"):
        edit(ws, task, **less)
    ws.board.runs.update(ws.board.tasks.get(task).run_id, ended_at=2, status=Status.EXITED)
    assert vars(edit(ws, task, **less)).items() >= less.items()


def test_an_agent_that_is_starting_cannot_be_given_fewer_permissions(ws):
    task = card(ws, "Work", status=Status.STARTING, yolo=True)
    with pytest.raises(Busy, match="would keep the permissions"):
        edit(ws, task, yolo=False)


def test_an_edit_says_when_the_agent_keeps_its_mode_and_can_be_taken_back(box):
    box.agent("claude")
    task = box.new("--title", "Work")
    assert "keeps its mode until `mux stop 1`" in box.mux("edit", task, "--yolo").stderr
    assert box.mux("edit", task, "--no-yolo").stderr == ""
    assert box.show(task)["yolo"] is False


def test_an_edit_says_that_a_sandboxed_agent_still_asks_nothing(box, ws):
    task = card(ws, "Work", sandbox=True, yolo=True)
    assert "still asks nothing" in box.mux("edit", task, "--no-yolo").stderr


@pytest.mark.parametrize(
    ("columns", "mode"),
    [
        ({}, "ask"),
        ({"yolo": True}, "yolo"),
        ({"sandbox": True}, "yolo"),
        ({"sandbox": True, "read_only": True}, "read-only"),
    ],
)
def test_an_upgrade_gives_each_run_the_mode_of_its_task(ws, columns, mode):
    task = card(ws, "Work", status=Status.IDLE, run={"conversation": "old"}, **columns)
    for statement in MIGRATIONS["mode_of_run"].split(";")[1:]:
        ws.board.tasks._db.query(statement)
    assert ws.board.runs.modes_of("old") == {ws.board.tasks.get(task).mode} == {mode}


def test_an_agent_cannot_edit_another_started_task(ws, add):
    own, other = add(agent="claude"), add(agent="claude")
    put(ws.board, other, State.DOING)
    with pytest.raises(NotAllowed):
        edit(ws, other, actor=Actor("task 1", own), title="Mine now")


def test_a_cycle_is_refused_with_the_whole_edit(ws, add):
    first = add("First")
    third = add(after=[add(after=[first])])
    cursor = ws.board.events.cursor()
    with pytest.raises(BadInput, match=r"cycle: task (1 after 3 after 2|2 after 1|3 after 2)"):
        edit(ws, first, after=[third], title="Changed")
    with pytest.raises(BadInput, match="cycle: task 1 after 1"):
        edit(ws, first, after=[first])
    card = ws.board.card(first)
    assert (card.after, card.task.title, ws.board.events.cursor()) == ({}, "First", cursor)


@settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(st.integers(0, 5), st.sets(st.integers(0, 5), max_size=3)), max_size=12))
def test_exactly_the_edits_that_close_a_loop_are_refused(ws, changes):
    tasks = ws.board.tasks
    ids = [tasks.add(Spec(title="A task"), State.TODO, USER).id for _ in range(6)]
    graph = {task: set() for task in ids}

    def reaches(start, goal):
        return start == goal or any(reaches(step, goal) for step in graph[start])

    for position, others in changes:
        task, after = ids[position], {ids[other] for other in others}
        if any(reaches(other, task) for other in after):
            with pytest.raises(BadInput, match="cycle"):
                tasks.set_after({task: after})
        else:
            tasks.set_after({task: after})
            graph[task] = after
    assert {task: set(ws.board.card(task).after) for task in ids} == graph


def test_an_id_is_never_used_again(ws, add):
    withdrawn = add(backlog=True)
    ws.board.tasks.withdraw(withdrawn)
    assert ws.board.cards() == []
    assert add() == withdrawn + 1


def test_text_that_looks_like_sql_is_stored_as_text(ws, add):
    text = "'); DROP TABLE tasks; -- %s ? :x"
    task = ws.board.tasks.get(add(text, labels=[text]))
    assert (task.prompt, task.labels) == (text, [text])
