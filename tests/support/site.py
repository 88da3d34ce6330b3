"""Fixtures for `mux serve` and its page."""

import logging

import pytest

from tests.support.browser import CHROMIUM, DESK, chromium, open_page
from tests.support.web_client import Served


@pytest.fixture
def site(ws, caplog):
    """A server on the box's repository, with a client's methods."""
    served = Served(ws)
    yield served
    served.close()
    assert not [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """One a module: Playwright keeps an event loop running, which other tests must not meet."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with chromium(tmp_path_factory.mktemp("browser")) as running:
        yield running


@pytest.fixture
def visit(browser, site):
    """Opens the page: `page = visit(PHONE)`. A script error on it fails the test."""
    pages = []

    def open_one(size=DESK, link=site.facts["link"], **options):
        pages.append(open_page(browser, link, size, **options))
        return pages[-1]

    yield open_one
    for page in pages:
        page.context.close()
    faults = [fault for page in pages for fault in page.faults]
    assert not faults, faults
