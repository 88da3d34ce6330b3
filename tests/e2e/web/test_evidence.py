"""The evidence and the dev server on the page."""

from playwright.sync_api import expect

from tests.e2e.web.test_merge_step import open_diff
from tests.e2e.web.test_page import button, fits
from tests.integration.evidence.conftest import WEAKENED, Project
from tests.integration.worktrees.test_dev_servers import USUAL, fetch
from tests.support.browser import PHONE


def test_the_diff_opens_on_the_evidence_and_the_weakened_test(box, desk, site, visit):
    Project(box)
    box.mux("check", desk.task(WEAKENED | {"a.min.js": "a\n"}))
    page, _ = open_diff(visit, site, PHONE)
    expect(page.locator(".evidence")).to_contain_text("Check passed; old tests fail; 1 assertion")
    expect(page.locator(".file .path")).to_have_text(["tests/add.sh", "calc.sh", "a.min.js"])
    expect(page.locator(".line.doubted")).to_contain_text('assert "$(add 2 2)" = 4')
    expect(button(page, "Show 1 changed line")).to_be_visible()
    fits(page)


def test_one_key_starts_the_dev_server_and_its_link_leaves_the_page(desk, site, visit):
    desk.configure(dev=USUAL)
    desk.task({"a.txt": "served\n"})
    page, _ = open_diff(visit, site)
    expect(button(page, "Dev server")).to_be_visible()
    page.keyboard.press("L")
    link = page.locator("a.dev")
    expect(link).to_have_attribute("rel", "noopener noreferrer", timeout=30_000)
    assert fetch(f"{link.get_attribute('href')}a.txt") == "served\n"
    button(page, "Stop dev server").click()
    expect(link).to_have_count(0)
