"""The views beside the board, marks, editing, autostart, the palette and the settings."""

import pytest

from mux.config.schema import Config
from mux.model import State, Status
from mux.tui import actions
from mux.tui.keymap import Keymap
from mux.tui.ui_state import UiState
from tests.support.rows import card, worked_on
from tests.support.steps import say, waiting_at, write
from tests.support.tui import Text
from tests.support.waiting import until


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_the_list_fits_fifty_tasks_and_a_filter_narrows_it(unwatched, tui, size):
    for number in range(1, 51):
        card(unwatched, f"{'Odd' if number % 2 else 'Even'} {number}.", status=Status.WORKING)
    ui = tui(size=size)
    ui.press("3")
    ui.wait_for(*(f" {number}." for number in range(1, 51)))
    ui.press("l", "j")
    assert ui.selected > 17
    ui.press("/", Text("even WORK"), "enter")
    assert "Odd" not in ui.wait_for("/even WORK", "Even 50.")
    ui.press("escape")
    ui.wait_for("Odd 49.")


def test_several_are_started_watched_sent_to_and_merged(box, tui):
    agent = box.agent()
    ids = [box.add(agent.on(f"Make {n}", write(n), say(f"Made {n}."))) for n in ("one", "two")]
    spare = box.add("Spare")
    ui = tui()
    ui.press("space", "space")
    ui.wait_for("r start 2")
    ui.press("r", "4")
    ui.wait_for("Made one.", "Made two.", "2 to review")

    ui.press("*", "s", Text(agent.on("Say more", say("More said."))), "enter")
    until(lambda: ui.screen().count("More said.") == 2, explain=ui.screen)
    ui.wait_for("2 to review")
    ui.press("1", "*", "m", "enter")
    ui.wait_for("2 of 2 tasks merged: 1, 2.")
    assert [ui.card(task).task.state for task in (*ids, spare)] == ["done", "done", "todo"]
    ui.press("8", "/", Text("worktree add"), "enter")
    ui.wait_for("starting 1", "git worktree add")

    ui.press("escape", ":", Text("#1"), "enter", "r")
    until(lambda: len(agent.launches(1)) == 2)
    assert (box.worktree(1) / "two").exists()


def test_cards_are_reordered_edited_moved_and_discarded(ws, tui):
    first, second, third = (card(ws, title, State.TODO) for title in ("First", "Second", "Third"))
    ui = tui()
    ui.press("j", "j", "K", "K")
    assert ui.columns()["To do"] == [third, first, second]
    ui.press("E", Text("Do it"), "tab", "tab", Text("9"), "enter")
    ui.wait_for("there is no task 9")
    ui.press("backspace", Text("2"), "enter")
    ui.wait_for("waits for  2 Second (todo)")
    assert (ui.card(third).task.prompt, ui.card(third).task.title) == ("Do it", "Third")

    ui.press("w", "M", Text("backlog"), "enter")
    until(lambda: ui.card(second).task.state == "backlog")
    ui.wait_in("To do", second)
    ui.press("*", "x")
    until(lambda: sorted(ui.columns()["Done"]) == [first, second, third])


def test_the_radar_the_queue_and_the_history_each_have_a_place(box, ws, tui):
    gate = box.gate()
    box.config(f"check = '{waiting_at(gate)}'")
    ours, theirs = (worked_on(ws, box, name, {"same.txt": name}) for name in ("Ours", "Theirs"))
    box.mux("conflicts")
    ui = tui()
    ui.wait_for("conflicts with 2")
    ui.press("6")
    ui.wait_for("Ours", "Theirs", "same.txt")
    ui.press("m", "enter", "5")
    ui.wait_for("In the merge queue", "squash into main, if the check passes")
    gate.open()
    ui.wait_for("Nothing waits to be merged")
    box.mux("discard", theirs)

    ui.press("7")
    ui.wait_for("discard   2", "merge     1")
    ui.press("g", "j", "u")
    ui.wait_for("Undid the merge of task 1")
    assert [ui.card(task).task.state for task in (ours, theirs)] == ["review", "discarded"]


def test_autostart_waits_for_cards_until_it_is_switched_off(box, tui):
    agent = box.agent()
    ui = tui()
    ui.press("A", Text("lots"), "enter")
    ui.wait_for("the slots are a number")
    ui.press("A", Text("1"), "enter")
    ui.wait_for("auto 1")
    first, second = box.add(agent.on("Hold on", box.gate())), box.add("Later")
    until(lambda: agent.messages(first))
    ui.press("A", "enter")
    assert "auto 1" not in ui.wait_for("Autostart is off")
    assert ui.card(second).task.state == "todo"


def test_work_is_tried_in_the_checkout_and_rewound(box, tui):
    task = box.new(box.agent().on("Add it", write("new.txt")))
    ui = tui()
    ui.wait_in("Review", task)
    ui.press("T")
    ui.wait_for("Your checkout shows task 1", "in your checkout")
    assert (box.repo / "new.txt").exists()
    ui.press("T")
    ui.wait_for("Your checkout is back on main")
    assert not (box.repo / "new.txt").exists()

    ui.press("R", Text("the start"), "enter")
    ui.wait_for("went back to its start")
    assert not (box.worktree(task) / "new.txt").exists()


def test_a_push_is_asked_about_first(box, ws, tui):
    task = worked_on(ws, box, "Publish", {"a": "1\n"})
    ui = tui()
    ui.press("P")
    ui.wait_for("A push cannot be undone")
    assert not ws.board.landings.last_for(task)
    ui.press("enter")
    ui.wait_for("remote")
    assert ui.card(task).task.state == "review"


def test_the_palette_finds_commands_and_tasks_and_names_are_copied(box, ws, tui):
    worked_on(ws, box, "Haystack", {"a": "1\n"})
    needle = worked_on(ws, box, "Needle", {"b": "1\n"})
    ui = tui()
    ui.press(":", Text("needle"), "enter")
    assert ui.selected == needle
    ui.press(":", Text("copy branch"), "enter")
    assert ui.app.clipboard == "mux/2"
    ui.press("Y")
    assert ui.app.clipboard == ui.card(needle).task.worktree


def test_keys_are_rebound_everywhere_they_are_named(box, ws, tui):
    box.config('detach_key = "F12"\ntheme = "light"\n[keys]\ndiscard = "Ctrl-x"\nundo = "x"')
    ui = tui()
    assert "Ctrl-q" not in ui.wait_for("F12 comes back", "Ctrl-x discards it")
    assert not ui.app.current_theme.dark
    task = card(ws, "Unwanted", State.TODO)
    ui.wait_for("Ctrl-x discard ")
    ui.press("ctrl+x")
    ui.wait_for("x brings it back")
    ui.press("x")
    ui.wait_in("To do", task)
    ui.press("?", Text("attach"))
    ui.wait_for("F12 or Ctrl-] comes back")


def test_a_hint_names_a_key_only_where_the_key_would_do_the_same(unwatched, tui):
    task = card(unwatched, "Gone", status=Status.EXITED, run={"ended_at": 1}, worktree="/w")
    now = UiState(tui().item(task))
    hint = "Run it: run `mux resume 1`, `mux resume 2`, `mux stop 1` or `mux merge 1 --keep`."
    expected = "Run it: press `r`, `mux resume 2`, `mux stop 1` or `mux merge 1 --keep`."
    assert Keymap(actions.ACTIONS, {}, Config().back_keys).in_hint(hint, now) == expected
