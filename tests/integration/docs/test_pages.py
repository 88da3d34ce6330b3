"""The manual names only what exists."""

import re

import pytest

from tests.support.box import PROJECT

MANUAL = sorted(PROJECT.glob("docs/**/*.md"))
PAGES = [PROJECT / "README.md", *MANUAL]


def test_each_promise_names_tests_that_exist():
    rows = (PROJECT / "docs/dev/reliability.md").read_text().splitlines()
    named = [
        (file, test)
        for row in rows
        for file in re.findall(r"`([\w/]+/test_\w+\.py)`", row)
        for test in re.findall(r"`(test_\w+)`", row)
    ]
    assert len(named) > 30
    sources = {file: (PROJECT / "tests" / file).read_text() for file, _ in named}
    assert [test for file, test in named if f"def {test}(" not in sources[file]] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere():
    broken = []
    for page in (*PAGES, PROJECT / "CHANGELOG.md"):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []


@pytest.mark.parametrize("index", [PROJECT / "README.md", PROJECT / "docs/README.md"])
def test_an_index_lists_each_page(index):
    links = (f"]({page.relative_to(index.parent)})" for page in MANUAL if page != index)
    assert [link for link in links if link not in index.read_text()] == []


def test_the_map_names_each_package():
    page = (PROJECT / "docs/dev/architecture.md").read_text()
    names = {path.stem for path in PROJECT.glob("mux/[a-z]*.py")}
    names |= {path.parent.name for path in PROJECT.glob("mux/*/__init__.py")}
    assert [name for name in names if f"`{name}`" not in page] == []
