import pytest

from mux.util.markdown import as_shown
from mux.util.text import without_invisible


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Fix it<!-- secret -->.", "Fix it."),
        ("<!--\nsecret\n\nsecret\n-->\nFix it", "Fix it"),
        ("Fix it\n\n<!-- secret\n\nsecret", "Fix it"),
        ("Fix it\n\n<div><!--\n\nsecret", "Fix it\n\n<div>"),
        ("<div>\n`<!-- secret -->`\n</div>", "<div>\n``\n</div>"),
        ("- Fix <!-- secret\n  secret --> it", "- Fix  it"),
        ("Fix\n\n[//]: # (secret)\n[x]: <> 'secret'\n[x]: secret", "Fix"),
        ("[See][a]\n\n[a]: http://a.invalid 'secret'", "[See][a]\n\n[a]: http://a.invalid"),
        ('![secret](a.png "secret") [b](b.html "secret")', "![](a.png) [b](b.html)"),
        ('A <img alt="secret" src="a.png"> <?secret?>', 'A <img src="a.png">'),
        ("Fix\U000e0073\U000e0065 i\u200bt\u202e", "Fix it"),
    ],
)
def test_what_github_does_not_show_is_dropped(written, shown):
    assert as_shown(written) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Use `<!-- x -->` here",
        '```html\n<!-- x -->\n<a title="y">\n```',
        "Text\n\n    <!-- x -->",
        "A Vec<String> is not < 3, and a[0](x) stays",
        "- [ ] One\n- [x] Two\n\n> Quoted\n\n# Heading",
    ],
)
def test_code_and_ordinary_text_stay(text):
    assert as_shown(text) == text


def test_emoji_and_persian_keep_their_joiners_but_a_row_of_them_hides_nothing():
    for text in ("❤\ufe0f\u200d🔥", "می\u200cروم"):
        assert without_invisible(text) == text
    assert without_invisible("a\u200d\u200cb é" + "\ufe01" * 50) == "ab é\ufe01\ufe01"
