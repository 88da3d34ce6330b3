"""The page in Chromium, used as a person would."""

import re

import pytest
from playwright.sync_api import expect

from mux.model import USER, Actor, Status
from mux.runs import interact
from mux.views import notifications
from tests.support import rows
from tests.support.browser import DESK, PHONE
from tests.support.jury import Jury, approve, finding, reject
from tests.support.live import reach, script_agent
from tests.support.steps import dialog, run, say, usage, write
from tests.support.waiting import until
from tests.support.web_client import Served

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>&amp;"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()


def column(page, name):
    return page.get_by_role("region", name=name)


def fits(page):
    """Nothing makes the page scroll sideways."""
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.mark.parametrize("size", [DESK, PHONE], ids=["desk", "phone"])
def test_the_story(box, visit, size):
    agent, gate = box.agent("claude"), box.gate()
    prompt = agent.on(
        "Add a greeting",
        *(run("echo reading the code"), usage(50_000), gate, dialog(text="touch hello.py")),
        *(say("In which language?"), write("hello.py", 'print("bonjour")\n'), say("Added.")),
    )
    page = visit(size)
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    assert "token" not in page.url and page.context.cookies() == []

    button(page, "New task").click()
    page.get_by_label("Prompt").fill(prompt)
    confirm(page, "Start")
    expect(column(page, "Doing")).to_contain_text(re.compile("Add a greeting.*working"))
    go(page, "Terminals")
    expect(page.locator(".tile")).to_contain_text("reading the code")

    gate.open()
    expect(page).to_have_title("(1) repo · mux")
    go(page, "Inbox")
    page.get_by_role("link", name="needs approval").click()
    expect(page.get_by_role("region", name="Terminal")).to_contain_text("touch hello.py")
    expect(button(page, "1 Yes")).to_be_in_viewport(ratio=1)
    button(page, "1 Yes").click()
    expect(page.get_by_text("Asks: In which language?")).to_be_visible()
    expect(button(page, "Send")).to_be_in_viewport(ratio=1)
    page.get_by_label("Message the agent").fill("French")
    button(page, "Send").click()

    reach(box, 1, state="review")
    assert agent.messages(1)[-1].strip() == "French"
    go(page, "Diff")
    expect(page.locator(".line.added")).to_contain_text('print("bonjour")')
    assert fits(page)
    button(page, "Merge").click()
    confirm(page, "Merge")
    expect(page.get_by_role("status")).to_contain_text("merged into main")
    assert box.git("show", "main:hello.py") == 'print("bonjour")'

    button(page, "Undo merge").click()
    confirm(page, "Undo")
    expect(page.get_by_role("status")).to_contain_text("undid the merge")
    assert not (box.repo / "hello.py").exists()
    if size is PHONE:
        go(page, "Details")
    expect(page.get_by_role("img", name="Context over time, now 50K of 200K")).to_be_visible()
    for view, shown in {
        "Board": column(page, "Review").get_by_text("Add a greeting"),
        "Timeline": page.locator(".track .mark.merge"),
        "Usage": page.get_by_role("img", name="Tokens over time"),
    }.items():
        go(page, view)
        expect(shown).to_be_visible()
        assert fits(page), view


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_cli_s_dialog_is_read_and_answered_on_a_phone(box, model, real, site, visit, name):
    box.new("-a", name, model.on("Build it", real(name).asking("touch approved"), say("Built.")))
    box.wait(1, status="waiting", timeout=90)
    page = visit(PHONE)
    page.get_by_role("link", name="Build it").click()
    yes = page.get_by_role("button", name=re.compile("^1 Yes"))
    command = page.locator(".lines > div", has_text=re.compile(r"^[ $]*touch approved$"))
    for shown in (yes, command):
        expect(shown).to_be_in_viewport(ratio=1)
    yes.click()
    reach(box, 1, state="review")
    assert (box.worktree(1) / "approved").exists()


def test_markup_from_anywhere_shows_as_text(box, ws, site, visit):
    link = r"\033]8;;javascript:alert(3)\033\\link\033]8;;\033\\"
    script_agent(box, f"printf '\\033[32m%s\\033[0m {link}\\n' '{MARKUP}'; exec cat")
    name = MARKUP.replace("/", "")
    site.post("/tasks", title=MARKUP, accept=[MARKUP], start=True)
    box.write(name, f"{MARKUP}\n", cwd=box.worktree(1))
    site.post("/tasks/1/comments", path=name, line=1, text=MARKUP)
    interact.tell_user(ws, Actor("task 1", 1), MARKUP, asks=True)
    page = visit(PHONE)
    for view, places in {
        "board": [".card .title", ".card .remark"],
        "inbox": [".entry .title", ".entry .remark"],
        "terminals": [".tile .title", ".tile .terminal"],
        "timeline": ["a.lane"],
        "usage": ["tbody a"],
        "task/1/messages": [".message", ".trouble"],
        "task/1/log": [".log"],
        "task/1/details": [".criteria"],
        "task/1/diff": [".line.added", ".comment"],
        "task/1/terminal": ["h1", ".terminal"],
    }.items():
        page.goto(f"{site.url}/#/{view}")
        for place in places:
            expect(page.locator(place)).to_contain_text(MARKUP)
        if view == "task/1/diff":
            expect(page.locator(".path")).to_have_text(name)
        assert page.locator("main img, main script, a[href^=javascript]").count() == 0
        assert fits(page), view
    expect(page.locator(".terminal span")).to_have_css("color", "rgb(133, 209, 140)")


def test_the_keyboard_alone_will_do(unwatched, desk, site, visit):
    desk.task({"a.txt": "one\ntwo\n"}, title="Count")
    page = visit()
    # A closed dialog loses its role at once, but the page takes keys only once it is removed.
    press, modal = page.keyboard.press, page.locator("dialog")
    expect(column(page, "Review")).to_contain_text("Count")

    press("n")
    expect(page.get_by_label("Prompt")).to_be_focused()
    page.keyboard.type("A draft")
    press("Escape")
    expect(modal).to_have_count(0)
    press("n")
    expect(page.get_by_label("Prompt")).to_have_value("A draft")
    for key in ("Tab",) * 6 + ("Enter",):
        press(key)
    expect(column(page, "To do")).to_contain_text("A draft")
    expect(modal).to_have_count(0)

    for key in ("j", "ArrowRight", "Enter"):
        press(key)
    expect(page.locator(".line.added")).to_have_count(2)
    for key in ("j", "j", "Enter"):
        press(key)
    expect(page.get_by_label("Comment", exact=True).last).to_be_focused()
    page.keyboard.type("Why two?")
    press("Control+Enter")
    expect(page.locator(".comment")).to_contain_text("Why two?")
    assert [comment["line"] for comment in site.get("/tasks/1/comments")] == [2]

    for key, outcome, state in (("x", "is discarded", "discarded"), ("u", "undid", "review")):
        expect(page.locator(f"[aria-keyshortcuts={key}]")).to_be_enabled()
        press(key)
        expect(modal).to_be_visible()
        press("Enter")
        expect(page.get_by_role("status")).to_contain_text(outcome)
        assert desk.get(1).state == state

    press("Escape")
    expect(page.locator(".card")).to_have_count(2)
    press("/")
    page.keyboard.type("draft")
    expect(page.locator(".card")).to_have_count(1)


def test_a_failed_form_keeps_what_was_typed_and_a_diff_stays_as_it_was_read(desk, site, visit):
    task = desk.task({"a.txt": "old\n"})
    page = visit()
    button(page, "New task").click()
    page.get_by_label("Prompt").fill("A long thought")
    page.get_by_label("Base").fill("nowhere")
    confirm(page, "Add to To do")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("nowhere")
    expect(page.get_by_label("Prompt")).to_have_value("A long thought")
    confirm(page, "Close")

    page.get_by_role("link", name="Some work").click()
    expect(page.locator(".line.added")).to_contain_text("old")
    desk.edit(task, {"a.txt": "new\n"})
    desk.changed(task)
    expect(button(page, "Load the new diff")).to_be_visible()
    button(page, "Merge").click()
    expect(page.get_by_role("dialog")).to_contain_text("has changed since you read its diff")
    expect(button(page.get_by_role("dialog"), "Merge")).to_have_count(0)
    page.keyboard.press("Enter")
    confirm(page, "Cancel")
    assert desk.files() == {}
    button(page, "Load the new diff").click()
    expect(page.locator(".line.added")).to_contain_text("new")


def test_votes_and_findings_show_and_the_gate_is_passed_only_knowingly(box, desk, visit):
    Jury(box, ann=approve(), bob=reject(finding(MARKUP, file="a.txt", line=1)))
    desk.task({"a.txt": "one\n"})
    page = visit()
    page.get_by_role("link", name="Some work").click()
    button(page, "Ask the reviewers").click()
    side = page.get_by_role("complementary")
    expect(side).to_contain_text(re.compile("1 of 2 approve.*ann.approves.*bob.requests changes"))
    expect(side.locator(".finding")).to_contain_text(MARKUP)
    expect(page.locator(".line.added + .finding")).to_contain_text(MARKUP)
    button(page, "Dismiss F1").click()
    expect(button(page, "Reopen F1")).to_be_visible()
    expect(page.locator(".file .finding")).to_have_count(0)

    button(page, "Merge").click()
    expect(page.get_by_role("dialog")).to_contain_text("The reviewers have not approved")
    confirm(page, "Merge anyway")
    expect(side).to_contain_text("The gate was overridden")
    until(lambda: desk.files() == {"a.txt": "one\n"})


def test_the_read_only_link_offers_no_change(desk, site, visit):
    desk.task({"a.txt": "a\n"})
    page = visit(link=site.facts["read_only_link"], color_scheme="dark")
    page.get_by_role("link", name="Some work").click()
    expect(page.locator(".line.added")).to_be_visible()
    expect(page.get_by_text("read-only")).to_be_visible()
    assert page.locator("main button").count() == button(page, "New task").count() == 0

    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 25)")
    button(page, "Light or dark").click()
    page.reload()
    expect(page.locator(".line.added")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_it_shows_a_lost_server_and_catches_up(unwatched, site, visit):
    rows.card(unwatched, "Before", "todo")
    page = visit()
    alarm = page.get_by_role("alert")
    expect(column(page, "To do")).to_contain_text("Before")
    site.close()
    expect(alarm).to_contain_text("connection to the server is lost")
    expect(page).to_have_title("(offline) repo · mux")

    unwatched.board.tasks.change(1, USER, "edited", "", title="Meanwhile")
    again = Served(unwatched, port=site.port)
    try:
        expect(page.get_by_text("The server does not know this token")).to_be_visible()
        page.get_by_label("Link or token").fill(again.facts["link"])
        button(page, "Open").click()
        expect(column(page, "To do")).to_contain_text("Meanwhile")

        # Now only the connection breaks, and the same server is there afterwards.
        page.route("**/api/events*", lambda route: route.abort())
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(alarm).to_contain_text("connection to the server is lost")
        unwatched.board.tasks.change(1, USER, "edited", "", title="After")
        page.unroute("**/api/events*")
        expect(column(page, "To do")).to_contain_text("After")
        expect(alarm).to_be_empty()
    finally:
        again.close()


def test_a_question_brings_a_notification(unwatched, visit):
    page = visit(permissions=["notifications"])
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    button(page, "Notifications").click()
    expect(page.get_by_role("status")).to_contain_text("Notifications are on")
    # Chromium forgets a notification that is listed while it is being shown, so wait for that.
    page.evaluate("""() => {
        const calls = ServiceWorkerRegistration.prototype, show = calls.showNotification;
        calls.showNotification = function (...given) {
            return show.apply(this, given).then(() => (window.isShown = true));
        };
    }""")

    rows.card(unwatched, "Add tax", status=Status.WAITING, reason="needs approval for Bash")
    notifier, config = notifications.Notifier(unwatched), unwatched.config()
    for now in (100, 100 + notifications.GATHER):
        notifier.attend(config.model_copy(update={"alerts": []}), now)
    until(lambda: page.evaluate("window.isShown"))
    shown = """navigator.serviceWorker.ready
        .then((worker) => worker.getNotifications()).then((all) => all.map((one) => one.body))"""
    assert page.evaluate(shown) == ["Task 1, Add tax: needs approval for Bash"]
