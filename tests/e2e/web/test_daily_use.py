"""The page in daily use: steering, what was typed, comments, and labels that are true."""

import re

import pytest
from playwright.sync_api import expect

from mux.errors import Conflict
from mux.model import State, Status
from tests.e2e.web.test_page import button, column, confirm, fits, go
from tests.support import rows
from tests.support.browser import DESK, PHONE
from tests.support.jury import Jury, finding, reject
from tests.support.live import reach
from tests.support.steps import dialog, held_at
from tests.support.waiting import until

LINES = "".join(f"line {number}\n" for number in range(1, 61))


def open_task(page, site, task, tab):
    page.goto(f"{site.url}/#/task/{task}/{tab}")


def comment_on(page, line, text):
    button(page, f"Comment on line {line}").click()
    page.get_by_label("Comment", exact=True).last.fill(text)
    confirm(page, "Keep")
    expect(page.locator("dialog")).to_have_count(0)


@pytest.mark.parametrize("size", [DESK, PHONE], ids=["desk", "phone"])
def test_a_working_agent_is_steered_and_interrupted(box, site, visit, size):
    agent, gate, after = box.agent(), box.gate(), box.gate()
    box.new(agent.on("Work on", held_at(gate), after))
    page = visit(size)
    expect(column(page, "Doing")).to_contain_text("Bash: touch")
    open_task(page, site, 1, "terminal")
    field = page.get_by_label("Message the agent")
    field.fill("Second thoughts")
    button(page, "Send now").click()
    button(page, "Take back").click()
    expect(field).to_have_value("Second thoughts")
    button(page, "After this turn").click()
    expect(field).to_have_value("")
    field.fill("Wrong file")
    button(page, "Send now").click()
    expect(page.locator(".queued").last).to_contain_text("when a tool call ends")
    assert fits(page)

    gate.open()
    after.wait()
    expect(page.locator(".queued")).to_have_count(1)
    (context,) = agent.contexts()
    assert "Wrong file" in context and "Second" not in context
    button(page, "Interrupt").click()
    until(lambda: agent.messages() == ["Work on", "Second thoughts"], explain=agent.messages)


def test_an_agent_with_no_channel_is_offered_an_interrupt(box, site, visit):
    agent, gate = box.agent("custom"), box.gate()
    box.new(agent.on("Work on", gate))
    reach(box, 1, status="working")
    open_task(page := visit(PHONE), site, 1, "terminal")
    page.get_by_label("Message the agent").fill("Wrong file")
    button(page, "Send now").click()
    expect(page.locator(".queued")).to_contain_text("takes no message during a turn")
    button(page, "Interrupt and send").click()
    until(lambda: agent.messages() == ["Work on", "Wrong file"], explain=agent.messages)


def test_a_subtask_whose_diff_was_read_goes_into_its_parent(kin, site, visit):
    parent = kin.parent()
    child = kin.child(parent, {"part.txt": "part\n"})
    open_task(page := visit(), site, child, "diff")
    expect(page.locator(".line.added")).to_contain_text("part")
    button(page, "Merge").click()
    confirm(page, "Merge")
    until(lambda: kin.get(child).state == "done")
    assert kin.texts(parent) == {"part.txt": "part\n"}


def test_the_whole_form_outlives_escape_and_a_reload(box, desk, site, visit):
    box.agent()
    first = desk.task({"a.txt": "a\n"})
    page = visit()
    button(page, "New task").click()
    page.get_by_text("More options").click()
    typed = {"Prompt": "Look", "Title": "A look", "Model": "opus", "Branch": "b", "After": "#1"}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Permissions").select_option("Only reads")
    page.keyboard.press("Escape")
    page.reload()
    button(page, "New task").click()
    for label, text in typed.items():
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
    confirm(page, "Start")
    expect(page.get_by_role("status")).to_contain_text("It waits in To do")
    task = site.get("/tasks/2")
    assert (task["read_only"], task["model"], task["after"]) == (True, "opus", [first])
    button(page, "New task").click()
    expect(page.get_by_label("Prompt")).to_have_value("")
    expect(page.get_by_label("Permissions")).to_have_value("")


def test_a_message_and_a_dialogs_answer_outlive_a_reload(box, site, visit):
    agent = box.agent()
    box.new(agent.on("Ask me", dialog()))
    open_task(page := visit(), site, 1, "terminal")
    page.get_by_text("Keys and text").click()
    typed = {"Message the agent": "Half a message", "Text for the dialog": "half an answer"}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    page.reload()
    for label, text in typed.items():
        expect(page.get_by_label(label)).to_have_value(text)


def test_a_comment_follows_its_line_on_every_device_and_a_draft_is_not_lost(desk, site, visit):
    task = desk.task({"a.txt": "one\ntwo\nthree\n"})
    page, phone = visit(), visit(PHONE)
    for each in (page, phone):
        open_task(each, site, task, "diff")
    comment_on(page, 2, "Why two?")
    comment_on(phone, 3, "Why three?")
    for each in (page, phone):
        expect(button(each, "Send 2 comments")).to_be_visible()
    button(page, "Comment on line 1").click()
    page.get_by_label("Comment", exact=True).last.fill("Half a thought")
    page.reload()
    expect(page.locator(".comment", has_text="Not kept yet")).to_contain_text("Half a thought")

    desk.edit(task, {"a.txt": "zero\none\ntwo\n3\n"})
    desk.changed(task)
    button(page, "Load the new diff").click()
    expect(page.locator(".line:has-text('two') + .comment")).to_contain_text("Why two?")
    expect(page.locator(".comment", has_text="Why three?")).to_contain_text("outdated: three")
    button(page, "Go on").click()
    confirm(page, "Keep")
    expect(page.locator(".line:has-text('one') + .comment")).to_contain_text("Half a thought")
    places = {c["text"]: c["outdated"] or c["line"] for c in site.get(f"/tasks/{task}/comments")}
    assert places == {"Half a thought": 2, "Why two?": 3, "Why three?": True}


def test_the_questions_for_discard_and_undo_say_the_main_effect(kin, site, visit):
    parent, alone = kin.parent(), kin.task({"a.txt": "a\n"})
    child = kin.child(parent, says=None)
    kin.merge(alone)
    open_task(page := visit(), site, parent, "log")
    button(page, "Discard").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"subtask {child} will be discarded too")
    confirm(page, "Cancel")
    open_task(page, site, alone, "log")
    button(page, "Undo merge").click()
    expect(page.get_by_role("dialog")).to_contain_text("main moves")


def test_a_failed_check_opens_at_its_failing_line_and_stays_with_its_task(desk, site, visit):
    desk.configure(check="test ! -e a.txt || { seq 15; echo 'FAILED test_sum'; seq 14; false; }")
    task = desk.task({"a.txt": "a\n"})
    open_task(page := visit(PHONE), site, task, "diff")
    button(page, "Merge").click()
    confirm(page, "Merge")
    alert = page.get_by_role("dialog").get_by_role("alert")
    expect(alert.locator("mark")).to_have_text("FAILED test_sum")
    expect(alert.locator("mark")).to_be_in_viewport(ratio=1)
    expect(alert).to_contain_text("“Send back” sends this to its agent")
    expect(alert).not_to_contain_text("--no-check")
    confirm(page, "Cancel")
    expect(button(page, "Send back")).to_be_visible()


def test_an_outcome_covers_nothing_and_stays_in_its_view(desk, site, visit):
    task = desk.task({"a.txt": "a\n"})
    open_task(page := visit(PHONE), site, task, "terminal")
    button(page, "Resume").click()
    outcome = page.locator(".outcome")
    expect(outcome).to_contain_text("has no agent")
    above, below = outcome.bounding_box(), page.locator("h1").bounding_box()
    assert above["y"] + above["height"] <= below["y"]
    go(page, "Board")
    expect(column(page, "Review")).to_be_visible()
    expect(outcome).to_have_count(0)


def test_all_findings_names_and_line_ends_can_be_read_on_a_phone(box, desk, site, visit):
    old = "some/deep/folder/with_a_rather_long_old_name_that_does_not_fit.txt"
    box.commit({"a.txt": LINES, old: "same\n" * 9, "dos.txt": "one\n"})
    found = [finding("Whole file", "a.txt", 0), finding("Far away", "a.txt", 50)]
    Jury(box, ann=reject(*found, finding("Elsewhere", "README.md", 1)))
    work = {"a.txt": f"new\n{LINES}", old: None, "new.txt": "same\n" * 9, "dos.txt": "one\r\n"}
    task = desk.task(work)
    site.post(f"/tasks/{task}/review")
    open_task(page := visit(PHONE), site, task, "diff")
    for text in ("Whole file", "Far away", "Elsewhere"):
        expect(page.locator(".work .finding", has_text=text)).to_be_visible()
    name = page.locator(".tag", has_text="renamed from")
    expect(name).to_contain_text(old)
    assert name.evaluate("it => it.scrollWidth <= it.clientWidth") and fits(page)
    expect(page.locator(".line.added", has_text="one")).to_contain_text("one␍")

    expect(page.locator(".line", has_text="line 20")).to_have_count(0)
    button(page, "More context").click()
    expect(page.locator(".line", has_text="line 20")).to_be_visible()


def test_cards_and_terminals_are_in_the_inboxs_order_with_true_labels(box, unwatched, desk, visit):
    rows.card(unwatched, "Finished", State.REVIEW, Status.IDLE)
    rows.card(unwatched, "Busy", status=Status.WORKING)
    rows.card(unwatched, "Asking", status=Status.WAITING, reason="needs approval for Bash: ls")
    clashing = desk.task({"a.txt": "mine\n"}, title="Clashing")
    box.commit({"a.txt": "theirs\n"})
    with pytest.raises(Conflict):
        desk.merge(clashing)
    Jury(box, ann=reject())
    page = visit()
    expect(column(page, "Review").locator(".title")).to_contain_text(["Clashing", "Finished"])
    expect(column(page, "Review").locator(".pill")).to_contain_text(["conflict", "no votes"])
    go(page, "Terminals")
    expect(page.locator(".tile .title")).to_contain_text(["Asking", "Busy", "Finished"])


def test_enter_in_base_starts_the_task_and_a_lost_reply_makes_no_second(box, site, visit):
    agent, page = box.agent(), visit()
    page.route("**/api/tasks", lambda route: (route.fetch(), route.abort()), times=1)
    button(page, "New task").click()
    page.get_by_label("Prompt").fill("Only once")
    page.get_by_label("Base").fill("main")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("the server does not answer")
    confirm(page, "Start")
    expect(page.get_by_role("status")).to_contain_text("Task 1 has started")
    assert until(agent.messages) == ["Only once"]
    assert len(site.get("/tasks")) == 1

    go(page, "Timeline")
    expect(page.locator(".lane small")).to_have_text(re.compile(r"\d+s"))


def test_a_files_name_keeps_its_letter_case_in_an_error(unwatched, site, visit):
    task = rows.card(unwatched, "Count", attention="two.txt is in the way")
    open_task(page := visit(), site, task, "log")
    expect(page.locator(".trouble")).to_contain_text("two.txt is in the way")


def test_the_read_only_link_does_not_make_the_owners_new_tab_read_only(site, visit):
    page = visit()
    expect(button(page, "New task")).to_be_visible()
    guest, again = page.context.new_page(), page.context.new_page()
    guest.goto(site.facts["read_only_link"])
    expect(guest.get_by_text("read-only")).to_be_visible()
    again.goto(site.url)
    expect(button(again, "New task")).to_be_visible()
