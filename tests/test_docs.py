"""The manual names only what exists."""

import re

from tests.support.sandbox import PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def test_each_promise_names_tests_that_exist():
    rows = (PROJECT / "docs/dev/reliability.md").read_text().splitlines()
    named = [
        (file, test)
        for row in rows
        for file in re.findall(r"`(\w+/test_\w+\.py)`", row)
        for test in re.findall(r"`(test_\w+)`", row)
    ]
    assert len(named) > 30
    sources = {file: (PROJECT / "tests" / file).read_text() for file, _ in named}
    assert [test for file, test in named if f"def {test}(" not in sources[file]] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere_and_the_readme_lists_each_page():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_map_names_each_package():
    page = (PROJECT / "docs/dev/architecture.md").read_text()
    names = {path.stem for path in PROJECT.glob("mux/[a-z]*")} - {"py"}
    assert [name for name in names if f"`{name}`" not in page] == []
