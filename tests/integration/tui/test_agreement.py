"""The board does what the command line does, where the two once differed."""

import json
from functools import partial

from mux.commands.comments import drop_file
from mux.commands.diff import current
from mux.model import State
from mux.views import diff_reader, lookup
from mux.web import frames
from tests.support.board import joined
from tests.support.commands import context
from tests.support.rows import worked_on
from tests.support.steps import say, write
from tests.support.tui import Text
from tests.support.waiting import until


def test_compacting_brings_back_a_stopped_agent(box, tui):
    task = box.new(box.agent("claude").on("Work", say("Done.")))
    box.wait(task, status="idle")
    box.mux("stop", task)
    ui = tui()
    ui.press("c")
    ui.wait_for("compacts at the first safe point")
    assert ui.card(task).run.live


def test_the_resume_action_reopens_a_done_task(box, tui):
    task = box.new(box.agent("claude").on("Work", write("a"), say("Done.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task)
    ui = tui()
    assert "r reopen" in ui.footer()
    assert "r resume" not in ui.footer()
    ui.press(":", Text("resume"), "enter")
    until(lambda: ui.card(task).task.state is not State.DONE, explain=ui.screen)


def test_a_file_that_was_dropped_elsewhere_is_put_back(box, ws, tui):
    task = worked_on(ws, box, "One", {"a": "1\n"})
    (file,) = diff_reader.Reader(ws, task, partial(current, context(ws)))().files
    drop_file(context(ws), task, file)
    ui = tui()
    ui.press("u")
    ui.wait_for("a is back in the work.")
    assert (ws.area / str(task) / "a").read_text() == "1\n"
    assert lookup.undoable(ws) == []


def test_the_board_and_the_page_offer_a_drop_that_came_after_a_discard(box, ws, tui):
    shown, other, gone = (worked_on(ws, box, title, {title: "1\n"}) for title in "abc")
    box.mux("discard", gone)
    (file,) = diff_reader.Reader(ws, other, partial(current, context(ws)))().files
    drop_file(context(ws), other, file)
    page = json.loads(frames.Board()(joined(ws))["board", "", 0].partition(b"data: ")[2])
    assert [op["action"] for op in page["undoable"] if op["id"] == page["default_undo"]] == ["drop"]
    ui = tui()
    ui.wait_for(f"{shown} a")
    ui.press(*f":#{shown}", "enter", "u")
    ui.wait_for(f"Take back the drop of task {other}")


def test_the_board_asks_before_it_undoes_the_selected_card_s_older_operation(box, ws, tui):
    for title in "ab":
        box.mux("discard", worked_on(ws, box, title, {title: "1\n"}))
    ui = tui()
    ui.press("j")
    until(lambda: ui.selected == 1, explain=ui.screen)
    ui.press("u")
    ui.wait_for("Take back the discard of task 1")
    assert ui.card(1).task.state is State.DISCARDED


def test_a_drop_that_is_undone_after_a_kept_merge_waits_in_review(box, ws):
    task = box.new(box.agent("claude").on("Work", write("a"), write("b"), say("Done.")))
    box.wait(task, state="review", status="idle")
    file, _ = diff_reader.Reader(ws, task, partial(current, context(ws)))().files
    drop_file(context(ws), task, file)
    (drop,) = box.json("undo", "--list")
    box.mux("merge", task, "--keep")
    assert box.json("undo", drop["id"])["state"] == "review"


def test_a_failed_check_is_forgotten_when_its_cause_is_dropped(box, ws):
    box.config('check = "test ! -e bad"')
    task = box.new(box.agent("claude").on("Work", write("a"), write("bad"), say("Done.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task, code=5)
    _, bad = diff_reader.Reader(ws, task, partial(current, context(ws)))().files
    drop_file(context(ws), task, bad)
    assert [entry["need"] for entry in box.json("inbox")] == ["review"]
    box.mux("undo")
    assert [entry["need"] for entry in box.json("inbox")] == ["failure"]


def test_an_open_review_loses_the_comment_of_a_drop_that_is_undone_elsewhere(box, ws, tui):
    task = worked_on(ws, box, "One", {"a": "1\n", "b": "1\n"})
    file, _ = diff_reader.Reader(ws, task, partial(current, context(ws)))().files
    drop_file(context(ws), task, file)
    ui = tui()
    ui.press("d")
    ui.wait_for("1 comment")
    box.mux("undo")
    ui.wait_gone("1 comment")


def test_undo_offers_a_parent_s_discard_and_not_its_subtask_s_part(box, kin, mux, tui):
    parent = kin.parent()
    kin.child(parent, {"a": "1\n"})
    mux("discard", parent)
    box.add("Another")
    ui = tui()
    ui.press("u")
    ui.wait_for(f"Take back the discard of task {parent}")
