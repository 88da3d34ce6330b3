"""Keys and clicks that were meant for something else do no harm."""

import pytest
from textual import events

from mux.model import State
from tests.support.rows import card, worked_on
from tests.support.slow_dialogs import start_slow_agent
from tests.support.tui import Text
from tests.support.waiting import until


@pytest.mark.parametrize("key", ["s", "a", "N"])
def test_text_for_a_box_that_did_not_open_runs_no_command(unwatched, tui, key):
    task = card(unwatched, "Not started", State.TODO)
    ui = tui(size=(80, 24))
    ui.press(key, Text("fix 3 logins"), "enter")
    ui.wait_for("There is no box for that text")
    assert (ui.card(task).task.state, ui.app.board.view) == ("todo", "Board")
    ui.press("x")
    ui.wait_in("Done", task)


@pytest.mark.parametrize("keys", [("1", "1"), ("1", "enter"), ("enter", "enter")], ids="-".join)
def test_two_keys_answer_one_dialog_of_an_agent_that_is_slow_to_redraw(box, tui, keys):
    answers = start_slow_agent(box)
    ui = tui(size=(80, 24))
    ui.wait_for("question 1")
    ui.press("a")
    ui.wait_for("Your keys go to this dialog")
    ui.press(*keys)
    ui.wait_for("the key was dropped", "question 2")
    ui.press("escape", "a")
    ui.wait_for("Your keys go to this dialog")
    ui.press("2")
    assert until(lambda: answers()[1:]) == ["2"]


def test_a_double_press_discards_one_task(box, ws, tui, mocker):
    mocker.patch("mux.tui.screens.base._DOUBLE_PRESS", 60)
    first, second = (worked_on(ws, box, name, {name: "text\n"}) for name in ("one", "two"))
    ui = tui(size=(80, 24))
    ui.press("2", "x")
    ui.wait_in("Done", first)
    assert ui.selected == second
    ui.press("x")
    ui.wait_for("that key was pressed a moment ago")
    assert ui.card(second).task.state == "review"
    ui.press("j", "x")
    ui.wait_in("Done", second)


def test_a_key_waits_for_work_that_decides_where_it_goes_even_if_no_key_began_that(unwatched, tui):
    task = card(unwatched, "Not started", State.TODO)
    ui = tui(size=(80, 24))
    board = ui.app.board

    async def find_the_agent_gone():
        await board.reload(ui.ws)
        board.drop_text()

    def come_back_and_type():
        board.spawn_and_hold(find_the_agent_gone())
        ui.app.keyboard.put(events.Key("x", "x"))

    ui.call(come_back_and_type)
    ui.wait_for("There is no box for that text")
    assert ui.card(task).task.state == "todo"
