"""The merge step on the page, and the API behind it."""

import pytest
from playwright.sync_api import expect

from tests.e2e.web.test_page import MARKUP, button, confirm, fits, go
from tests.integration.tui.test_merge_step import CONVENTIONAL, SECRET
from tests.support.browser import DESK, PHONE
from tests.support.waiting import until


def open_diff(visit, site, size=DESK, task=1):
    page = visit(size)
    expect(page.get_by_role("heading", name="Board")).to_be_visible()
    page.goto(f"{site.url}/#/task/{task}/diff")
    expect(page.locator(".line.added").first).to_be_visible()
    return page, page.get_by_role("dialog")


def test_enter_lands_it_and_a_refused_message_comes_back(desk, site, visit):
    desk.hook("commit-msg", CONVENTIONAL)
    desk.task({"a.py": "a\n"}, f"Add {MARKUP}")
    page, step = open_diff(visit, site)
    page.keyboard.press("m")
    message = step.get_by_label("Commit message")
    expect(message).to_have_value(f"Add {MARKUP}")
    for text in ("a.py", "1 file, +1 -0", "Squash into one commit on main", "Unchecked"):
        expect(step).to_contain_text(text)
    expect(button(step, "Merge")).to_be_focused()
    page.keyboard.press("Enter")
    expect(step.get_by_role("alert")).to_contain_text("Begin with feat:")
    expect(message).to_be_focused()

    message.fill("Add a letter")
    with page.expect_response("**/merge/preview"):
        message.press("Control+Enter")
    page.reload()
    button(page, "Merge").click()
    expect(step.get_by_role("alert")).to_contain_text("Begin with feat:")
    expect(message).to_have_value("Add a letter")
    message.fill("feat: add a letter")
    confirm(page, "Merge")
    expect(page.get_by_role("status")).to_contain_text("unchecked")
    assert desk.subjects()[-1] == "feat: add a letter"


def test_on_a_phone_blockers_show_and_each_way_past_has_its_button(box, desk, site, visit):
    box.commit({".gitignore": "*.cfg\n"})
    task = desk.task(SECRET | {"sample.cfg": "x\n", f"{'long/' * 20}name.py": "x\n"})
    desk.git(task, "add", "-f", "sample.cfg")
    page, step = open_diff(visit, site, PHONE)
    expect(page.locator(".work")).to_contain_text("The merge is blocked")
    expect(page.locator(".work")).to_contain_text("ignored, though it was staged")
    expect(page.locator(".subject .pill")).not_to_contain_text("ready")

    button(page, "Merge").click()
    expect(button(step, "Merge anyway")).to_be_in_viewport(ratio=1)
    assert fits(page) and step.evaluate("(step) => step.scrollWidth <= step.clientWidth")
    page.keyboard.press("Enter")
    step.get_by_label("Commit message").press("Control+Enter")
    confirm(page, "Take in sample.cfg")
    confirm(page, "Leave out .env.local")
    expect(step).to_contain_text("left out: excluded by you")
    assert desk.ws.board.landings.last_for(task) is None
    expect(button(step, "Merge")).to_be_enabled()
    confirm(page, "Take in .env.local")
    confirm(page, "Merge anyway")
    until(lambda: {"sample.cfg", ".env.local", "app.py"} <= desk.files().keys())


@pytest.mark.parametrize("reload", [False, True])
def test_work_that_changed_after_its_diff_was_left_is_not_merged_unread(desk, site, visit, reload):
    task = desk.task({"a.py": "read\n"})
    page, step = open_diff(visit, site)
    until(lambda: page.wait_for_timeout(0) or desk.get(task).seen)
    go(page, "Board")
    desk.edit(task, {"a.py": "unread\n"})
    if reload:
        page.reload()
    page.goto(f"{site.url}/#/task/1/terminal")
    button(page, "Merge").click()
    expect(step).to_contain_text("The work has changed since you read its diff")
    page.keyboard.press("Enter")
    step.get_by_role("link", name="Read the new diff").click()
    expect(page.locator(".line.added")).to_contain_text("unread")
    assert desk.files() == {}

    button(page, "Merge").click()
    expect(button(step, "Merge")).to_be_enabled()
    desk.edit(task, {"late.py": "late\n"})
    confirm(page, "Merge")
    expect(step.get_by_role("alert")).to_contain_text("has changed since it was shown")
    expect(step).to_contain_text("late.py")
    assert desk.files() == {}


def test_the_api_passes_includes_and_excludes_only_when_told(box, desk, site):
    box.commit({".gitignore": "*.cfg\n"})
    task = desk.task(SECRET | {"sample.cfg": "x\n"}, "Add an app")
    desk.git(task, "add", "-f", "sample.cfg")
    assert site.post("/tasks/1/merge", 409)["code"] == 7
    card = site.get("/tasks/1")
    assert {blocker["kind"] for blocker in card["merge_blockers"]} == {"secret", "left_out"}
    assert (card["left_out"][0]["path"], card["commit_message"]) == ("sample.cfg", "Add an app")
    schema = site.get("/openapi.json")["components"]["schemas"]["Task"]
    assert {"merge_blockers", "left_out", "commit_message"} <= {*schema["required"]}

    chosen = {"include": ["sample.cfg"], "exclude": [".env.local"]}
    preview = site.post("/tasks/1/merge/preview", **chosen)
    assert preview["doubts"] == [] and site.get("/tasks/1") == card
    other = site.post("/tasks/1/merge", 409, preview=preview["mark"], anyway=True)
    assert "has changed since it was shown" in other["error"]
    site.post("/tasks/1/merge", preview=preview["mark"], **chosen)
    assert desk.files().keys() == {".gitignore", "app.py", "sample.cfg"}
