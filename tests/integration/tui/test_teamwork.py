"""Families, threads and the search on the board."""

from concurrent.futures import ThreadPoolExecutor

from mux.commands.ask import ask_user
from mux.model import Delivery, State, Status
from tests.support.commands import context
from tests.support.rows import card, put
from tests.support.talk import actor
from tests.support.tui import Text
from tests.support.waiting import DEADLINE, until


def test_a_family_is_a_tree_and_keys_go_up_and_down_it(tui, unwatched):
    ws = unwatched
    lead, _ = card(ws, "Lead", status=Status.IDLE), card(ws, "Other", status=Status.IDLE)
    tester = card(ws, "Cover it", status=Status.WORKING, parent=lead, member="tester")
    card(ws, "Judge it", State.TODO, parent=lead)
    card(ws, "Deeper", State.DONE, parent=tester)
    ui = tui(size=(160, 50))
    ui.wait_for("3 ↳1 tester: Cover it", "↳ 3,4")
    ui.press("w")
    assert ui.selected == tester
    ui.press("^", "3")
    assert ui.selected == lead
    lines = ui.wait_for("└ Judge it").split("\n")[1:6]
    assert [line[3:30].strip() for line in lines] == [
        *("1 Lead", "3 ├ tester: Cover it", "5 │ └ Deeper", "4 └ Judge it", "2 Other")
    ]


def test_a_subtask_is_written_with_a_role_and_merged_into_its_parent(tui, kin):
    parent = kin.parent()
    child = kin.child(parent, {"part.txt": "part\n"})
    ui = tui()
    assert ui.selected == child
    ui.press("m")
    ui.wait_for("Into the worktree of task 1", "part.txt", "unchecked")
    ui.press("enter")
    ui.wait_in("Done", child)
    assert kin.texts(parent) == {"part.txt": "part\n"}
    ui.press("^", "N", Text("Where is it?"))
    ui.wait_for("New subtask of 1"), ui.wait_for_field("Agent", "a")
    ui.press(*["tab"] * 4, "enter", "down", "down", "enter", "ctrl+s")
    ui.wait_for("↳1 Where is it?")
    task = kin.get(ui.selected)
    assert (task.parent, task.role, task.read_only, task.agent) == (parent, "explore", True, "a")


def test_a_question_is_answered_or_declined_from_the_inbox(tui, talk):
    a, b = talk.task(), talk.task()
    for task in (a, b):
        talk.board.tasks.update(task, worktree="/work")
    talk.post(a, None, "For the record")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask_user, context(talk.ws, actor(a)), "[b]Which\ndatabase?", DEADLINE)
        until(lambda: talk.board.card(a).question)
        declined = talk.post(b, None, "May I?", asks=True)
        ui = tui(size=(80, 24))
        ui.press("2")
        ui.wait_for("│ [b]Which\n", "awaits an answer", "a answer")
        ui.press("a")
        ui.wait_for("Answer to 1", "database?")
        ui.press(Text("SQLite"), "enter")
        assert answer.result().body == "SQLite"
    ui.wait_for("Delivered to task 1", "│ May I?")
    ui.press("X")
    ui.wait_for("Nothing needs you")
    assert talk.board.outbox.get(declined.id).note == "no answer: the user declined"
    assert talk.deliver(a) == []


def test_a_message_is_read_only_once_it_was_on_screen_and_a_key_says_so(tui, talk):
    task = talk.task()
    talk.post(task, None, "The index is \x1b[2Jodd\nTasks 7 and 8")
    put(talk.board, task, State.DONE)
    ui = tui()
    ui.wait_for("✉ A task", "│ The index is odd", "│ Tasks 7 and 8")
    ui.press("tab", "v")
    ui.wait_for("│ The index is odd")
    assert ui.card(task).unread == 1
    ui.press("v")
    ui.wait_gone("✉")
    assert ui.card(task).unread == 0


def test_a_paused_thread_is_read_and_goes_on(tui, talk):
    a, b = talk.tasks(2)
    talk.until_paused(a, b)
    (held,) = talk.board.outbox.paused(b)
    ui = tui()
    ui.press("i")
    ui.wait_for("task 1 to task 2  paused: 12 hops", held.body, "> let them go on")
    ui.press(">")
    ui.wait_for("The thread goes on", "task 1 to task 2  queued")
    assert talk.board.outbox.get(held.id).state is Delivery.QUEUED


def test_the_search_follows_the_typing_and_leads_to_the_task(tui, talk):
    _, task = talk.task("First"), talk.task("Second")
    talk.ws.board.texts.add_screen(task, "[red]登录 failed\nat line nine")
    ui = tui(size=(80, 24))
    ui.press("f", Text("登录x"))
    ui.wait_for("Nothing was found")
    ui.press("backspace")
    assert "line nine" not in ui.wait_for("Task 2 (claude, doing): Second", "[red]登录 failed")
    ui.press("enter")
    ui.wait_for("line nine")
    ui.press("escape", "enter")
    ui.wait_for("go to the task")
    ui.press("y")
    until(lambda: ui.selected == task, explain=ui.screen)
    ui.press("f", Text('""'))
    ui.wait_for("nothing to search for")
