"""The columns, the cursor, the footer, help and the mouse."""

import threading

import pytest

from mux.model import USER, Spec, State
from mux.views.overview import Follower
from tests.support.rows import card
from tests.support.steps import dialog, usage, write
from tests.support.tui import Text
from tests.support.waiting import until


def add(ui, title, state=State.TODO, **fields):
    return ui.ws.board.tasks.add(Spec(title=title, base="main", **fields), state, USER).id


def test_what_waits_for_the_user_sorts_first_and_the_cursor_follows_its_card(box, tui):
    agent, work, ask = box.agent(), box.gate(), box.gate()
    busy = box.new(agent.on("Work on", write("a.txt"), usage(90_000), write("b.txt"), work))
    asking = box.new(agent.on("Ask me", ask, dialog()))
    ui = tui()
    ui.wait_for("● working", "claude", " 45%", "2 working")
    assert (ui.columns()["Doing"], ui.selected) == ([busy, asking], busy)

    ask.open()
    ui.wait_for("◆ approval", "◆ 1 for you")
    assert (ui.columns()["Doing"], ui.selected) == ([asking, busy], busy)
    assert ui.style_of("◆ approval").color != ui.style_of("● working").color

    work.open()
    ui.wait_in("Review", busy)
    assert ui.selected == busy
    ui.close()
    assert tui().selected == asking
    assert agent.dialog_keys() == []


@pytest.mark.parametrize("keys", ["hjkl", ["left", "down", "up", "right"]])
def test_the_cursor_passes_over_empty_columns_and_stops_at_the_edges(box, tui, keys):
    left, down, up, right = keys
    ui = tui()
    with ui.ws.board.transaction():
        low, high = add(ui, "Low"), add(ui, "High", priority=5)
        parked = add(ui, "Parked", State.BACKLOG, priority=9)
        done = add(ui, "Done", State.DONE)
    ui.wait_in("Done", done)
    visited = []
    for key in (up, left, down, down, down, right, right, left):
        ui.press(key)
        visited.append(ui.selected)
    assert visited == [high, high, low, parked, parked, done, done, high]


def test_the_selected_card_stays_in_sight_among_many(box, tui):
    ui = tui(size=(80, 24))
    with ui.ws.board.transaction():
        for number in range(1, 61):
            add(ui, f"Job {number}.")
    ui.wait_for("To do 60")
    ui.press(*"j" * 59)
    ui.wait_for("▌○ 60 Job 60.")
    assert "Job 1." not in ui.screen()


def test_the_footer_lists_only_what_works_and_a_key_that_does_not_says_why(box, tui):
    first = box.add("First")
    box.add("Second", "--after", first)
    ui = tui()
    assert " ".join(ui.footer().split()) == "n new r start x discard ? help q quit"
    ui.press("j")
    assert "start" not in ui.footer()
    ui.press("r")
    ui.wait_for("Not now: task 2 comes after task 1, not done yet.")
    ui.press("m")
    ui.wait_for("Not now: task 2 has no work to merge.")


def test_help_filters_runs_and_explains(box, tui):
    task = box.add("Unwanted")
    ui = tui(size=(80, 24))
    ui.press("?", Text("merge"))
    assert "Write a new task" not in ui.wait_for("not now: task 1 has no work to merge")
    ui.press("escape", "?", Text("discard"), "enter")
    ui.wait_in("Done", task)
    ui.press("?", Text("new"), "enter", Text("Mix"), "ctrl+s")
    assert ui.card(2).task.prompt == "Mix"


@pytest.mark.parametrize(
    ("word", "action"),
    [("delete", "discard"), ("kill", "stop"), ("steer", "send"), ("cancel", "interrupt")],
)
def test_help_begins_with_what_can_be_done_now_and_finds_by_other_words(box, tui, word, action):
    box.add("First")
    ui = tui(size=(100, 40))
    ui.press("?")
    screen = ui.wait_for("Now", "Agents", "Start the agent")
    assert screen.index("Now") < screen.index("Start the agent") < screen.rindex("Agents")
    ui.press(Text(word))
    assert "Write a new task" not in ui.wait_for(ui.app.board.keys.by_name[action].help[:25])


def test_twenty_open_tasks_are_in_sight_at_160x45(unwatched, tui):
    for number in range(20):
        state = (State.TODO, State.DOING, State.DOING, State.REVIEW)[number % 4]
        card(unwatched, f"Teach the importer format {number}.", state)
        card(unwatched, "Closed", State.DONE)
    tui(size=(160, 45)).wait_for(*(f"Teach the importer format {n}." for n in range(20)))


def test_the_mouse_selects_switches_tabs_and_presses_keys(box, tui):
    agent = box.agent()
    box.add("First"), box.add("Second"), box.add("Third")
    ui = tui()
    ui.click("Second")
    until(lambda: ui.selected == 2)
    ui.click("Log")
    ui.wait_for("added      Second")
    ui.click("x discard")
    ui.wait_in("Done", 2)

    ui.click("n new")
    ui.wait_for("New task")
    ui.press(Text("By mouse"))
    ui.click("Ctrl-s add only")
    ui.wait_in("To do", 4)
    until(lambda: ui.selected == 4)  # The card can be there before the form has closed.

    ui.click("Third")
    until(lambda: ui.selected == 3)
    ui.click("r start")
    until(lambda: agent.messages(3))


def test_a_terminal_too_small_says_so_and_takes_no_blind_commands(box, tui):
    task = box.add("Precious")
    ui = tui(size=(30, 8))
    assert "Precious" not in ui.wait_for("Too small")
    ui.press("x")
    ui.resize(40, 12)
    assert "Too small" not in ui.wait_for("○ 1 Precious")
    assert ui.card(task).task.state == "todo"


def test_a_narrow_terminal_stacks_the_columns_and_the_cursor_reaches_each(box, tui):
    ui = tui(size=(44, 20))
    with ui.ws.board.transaction():
        states = State.TODO, State.DOING, State.REVIEW, State.DONE
        ids = [add(ui, f"In {state}", state) for state in states]
    ui.wait_for("In todo", "In doing", "In review", "In done")
    visited = set()
    for key in "kkkjjj":
        ui.press(key)
        visited.add(ui.selected)
    assert visited == set(ids)


def test_keys_work_while_a_change_waits_for_the_boards_lock(box, tui):
    box.add("First"), box.add("Second")
    ui = tui()
    with ui.ws.board.transaction():
        ui.press("x", "j", "?")
        ui.wait_for("Type to filter")
        ui.press("escape")
        ui.wait_for("◔ 1 First", "discarding")
        assert ui.selected == 2
    ui.wait_in("Done", 1)


def test_a_failure_in_a_thread_is_shown_and_the_board_lives_on(box, tui, mocker):
    task = box.add("First")
    ui = tui()
    broken = mocker.patch("mux.merge.discards.discard", side_effect=KeyError("[/]oops"))
    ui.press("x")
    ui.wait_for("unexpected KeyError: '[/]oops'")
    ui.press("escape")
    ui.wait_gone("KeyError")
    mocker.stop(broken)
    ui.press("x")
    ui.wait_in("Done", task)


def test_an_unchanged_board_is_not_read_again(box, tui, mocker):
    box.add("First")
    ui = tui()
    looks = mocker.spy(Follower, "_is_behind")
    until(lambda: looks.call_count >= 2)  # The first look reads the board.
    cards = mocker.spy(ui.ws.board, "cards")
    until(lambda: looks.call_count >= 6)
    assert cards.call_count == 0
    add(ui, "Second")
    ui.wait_for("Second")


def test_no_thread_is_left_polling(box, tui):
    box.add("First"), box.add("Second")
    before = set(threading.enumerate())
    ui = tui()
    ui.press(*"jkjk", "tab", "tab")
    ui.close()
    until(lambda: set(threading.enumerate()) <= before, explain=threading.enumerate)
