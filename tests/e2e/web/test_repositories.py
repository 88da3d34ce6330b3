"""The page over all repositories, whose tasks have the same numbers."""

import time

import pytest
from playwright.sync_api import expect

from tests.e2e.web.test_page import button, column, confirm, fits
from tests.support.browser import DESK, PHONE, open_page
from tests.support.repositories import beside
from tests.support.steps import say, write
from tests.support.web_client import serve


@pytest.mark.parametrize("size", [DESK, PHONE], ids=["desk", "phone"])
def test_each_action_goes_to_its_own_repository(box, browser, size):
    windows = {"five_hour": {"used_percentage": 62, "resets_at": int(time.time()) + 3600}}
    agent, work, own = (
        box.agent(rate_limits=windows),
        beside(box, "a b/shop"),
        beside(box, "c/shop"),
    )
    for each, name in ((work, "work"), (own, "own")):
        each.wait(each.new(agent.on(f"For {name}", write(name), say("Done."))), state="review")
    box.repo = box.root
    page = open_page(browser, serve(box)[1].facts["link"], size)
    expect(column(page, "Review")).to_contain_text("a b/shop:1 For work")
    expect(page.get_by_text("claude 5h")).to_contain_text("62%, resets")
    assert fits(page)

    page.get_by_role("link", name="c/shop:1 For own").click()
    expect(page.get_by_role("main")).to_contain_text("written by the agent")
    page.get_by_role("link", name="Terminal", exact=True).click()
    expect(page.get_by_role("region", name="Terminal")).to_contain_text("For own")
    button(page, "Merge").click()
    confirm(page, "Merge")
    expect(page.get_by_role("status")).to_contain_text("Task c/shop:1: merged")
    assert [(each.repo / name).exists() for each, name in ((own, "own"), (work, "work"))] == [
        True,
        False,
    ]
    button(page, "Undo merge").click()
    confirm(page, "Undo")
    own.wait(1, state="review")

    button(page, "New task").click()
    expect(page.get_by_label("Repository").last).to_have_value("c/shop")
    page.get_by_label("Repository").last.select_option("a b/shop")
    page.get_by_label("Prompt").fill("A second one")
    confirm(page, "Add to To do")
    expect(page.get_by_role("status")).to_contain_text("Task a b/shop:2 is in To do")
    page.get_by_role("link", name="Usage").click()
    page.get_by_label("Repository").select_option("a b/shop")
    expect(page.get_by_role("link", name="a b/shop:1 For work")).to_be_visible()
    page.context.close()
    assert page.faults == []
