"""Reading a screen: the input box, the busy hint and dialogs."""

import pytest

from mux.agents.screen import Box, parse_screen
from mux.tmux.panes import Screen
from tests.unit.watchdog.bench import CLAUDE, CUSTOM

RULE = "─" * 40


def boxed(*, above=(), typed="", footer=""):
    lines = [*above, RULE, f"❯\u00a0{typed}", RULE, footer]
    return parse_screen(Screen(lines, None, 40), CLAUDE.screen)


@pytest.mark.parametrize(
    ("typed", "box"),
    [
        ("\x1b[7m \x1b[0m", Box.EMPTY),
        ("\x1b[7mT\x1b[0m\x1b[2mry this\x1b[0m", Box.EMPTY),
        ("\x1b[90mTry this\x1b[39m", Box.EMPTY),
        ("\x1b[38;5;244mTry this\x1b[39m", Box.EMPTY),
        ("\x1b[38;2;2;2;200mblue\x1b[39m", Box.DRAFT),
        ("\x1b[4m\x1b[58;2;200;0;0munderlined in red\x1b[0m", Box.DRAFT),
        ("x\x1b[2m and a suggestion\x1b[0m", Box.DRAFT),
        ("\x1b[7mx\x1b[0m", Box.DRAFT),
    ],
)
def test_a_hint_is_no_draft(typed, box):
    assert boxed(typed=typed).box is box


@pytest.mark.parametrize(
    ("lines", "box"),
    [
        (["│ > \x1b[7m \x1b[0m   │", "a footer"], Box.EMPTY),
        (["> one", "  two\x1b[7m", "a footer"], Box.DRAFT),
        (["Done.", ">", ""], Box.EMPTY),
        (["Done.", "> half a", ""], Box.DRAFT),
        ([">", "\x1b[7m a status bar \x1b[0m"], Box.UNSEEN),
    ],
)
def test_the_box_is_found_although_the_cursor_is_hidden(lines, box):
    assert parse_screen(Screen(lines, None, 80), CUSTOM.screen).box is box
