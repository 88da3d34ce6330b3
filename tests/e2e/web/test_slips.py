"""Keys and taps that were meant for something else do no harm."""

import pytest
from playwright.sync_api import expect

from mux.model import Status
from tests.e2e.web.test_page import button, confirm
from tests.support import rows
from tests.support.browser import DESK, PHONE
from tests.support.live import reach
from tests.support.slow_dialogs import start_slow_agent
from tests.support.steps import dialog
from tests.support.waiting import until


def posts_of(page):
    sent = []
    page.on("request", lambda r: r.method == "POST" and sent.append(r.url.rpartition("/")[2]))
    return sent


def middle(control):
    control.click(trial=True)
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("size", [DESK, PHONE], ids=["desk", "phone"])
def test_the_message_box_stays_when_a_dialog_opens(box, site, visit, size):
    agent, gate = box.agent("claude"), box.gate()
    box.new(agent.on("Ask later", gate, dialog()))
    page = visit(size)
    page.get_by_role("link", name="Ask later").click()
    message = page.get_by_label("Message the agent")
    message.click()
    page.keyboard.type("go on ")
    gate.open()
    expect(button(page, "1 Yes")).to_be_enabled()
    page.keyboard.type("from there, and fix a login")
    expect(message).to_have_value("go on from there, and fix a login")
    expect(button(page, "1 Yes")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert agent.dialog_keys() == []
    reach(box, 1, state="doing", status="waiting")


def test_keys_for_a_box_that_has_gone_are_no_shortcuts(desk, site, visit):
    task = desk.task({"a.txt": "a\n"})
    page = visit()
    page.get_by_role("link", name="Some work").click()
    expect(page.locator(".line.added")).to_be_visible()
    page.keyboard.type("sfix it")  # The diff has no box, so `s` goes to one.
    expect(page.get_by_label("Message the agent")).to_have_value("fix it")

    desk.discard(task)
    expect(button(page, "Undo discard")).to_be_visible()
    sent = posts_of(page)
    page.keyboard.type("u then 1 more\n")
    expect(page.get_by_role("status")).to_contain_text("Keys do nothing until")
    assert sent == [] and "/task/1" in page.url and page.get_by_role("dialog").count() == 0
    page.keyboard.press("Escape")
    page.keyboard.press("u")
    expect(page.get_by_role("dialog")).to_contain_text("Undo the discard?")


def test_a_sentence_typed_into_no_box_answers_no_question(desk, site, visit):
    desk.task({"a.txt": "a\n"})
    page = visit()
    page.get_by_role("link", name="Some work").click()
    expect(button(page, "Discard")).to_be_visible()
    sent = posts_of(page)
    page.keyboard.press("x")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type(" the login\n")
    confirm(page, "Cancel")
    assert "discard" not in sent and desk.get(1).state == "review"


def test_a_double_tap_answers_one_dialog_of_an_agent_that_is_slow_to_redraw(box, site, visit):
    answers = start_slow_agent(box)
    page = visit(PHONE)
    page.get_by_role("link", name="Slow").click()
    expect(button(page, "1 Yes")).to_be_enabled()
    x, y = middle(button(page, "1 Yes"))
    page.touchscreen.tap(x, y)
    until(answers)
    page.touchscreen.tap(x, y)
    expect(page.get_by_role("region", name="Terminal")).to_contain_text("question 2")
    expect(button(page, "2 No")).to_be_enabled()
    button(page, "2 No").click()
    assert until(lambda: answers()[1:] and answers()) == ["1", "2"]


def test_a_second_tap_does_not_reach_what_the_first_has_opened(unwatched, site, visit):
    rows.card(unwatched, "Keep me", status=Status.EXITED, run={"ended_at": 1})
    page = visit(PHONE)
    page.get_by_role("link", name="Keep me").click()
    page.clock.install()
    discard = middle(button(page, "Discard"))
    page.touchscreen.tap(*discard)
    agree = middle(button(page.get_by_role("dialog"), "Discard"))
    confirm(page, "Cancel")
    middle(button(page, "Discard"))

    sent = posts_of(page)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    page.touchscreen.tap(*discard)
    page.clock.run_for(200)
    expect(page.get_by_role("dialog")).to_be_visible()
    page.touchscreen.tap(*agree)
    page.clock.resume()
    confirm(page, "Cancel")
    assert sent == []
