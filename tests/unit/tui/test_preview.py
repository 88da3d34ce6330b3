import pytest
from rich.text import Text as RichText

from mux.agents import catalog
from mux.config.schema import Config
from mux.tui.render import terminal
from mux.views.highlights import LONGEST_LINE, shown
from mux.views.screens import above_empty_box, decode
from tests.integration.tui.test_preview import ESCAPES


def fitted(screen, width):
    page = terminal.page(decode(screen), width)
    return [page.line(number).plain.rstrip() for number in range(page.height)]


@pytest.mark.parametrize(
    ("screen", "lines"),
    [
        ("\n\nanswer\n\n\n\n   \n> \n\n\n", ["answer", "", ">"]),
        (f"╭{'─' * 118}╮\n│ hi{' ' * 115}│", [f"╭{'─' * 18}╮", f"│ hi{' ' * 15}│"]),
        (f"left{' ' * 100}right", [f"left{' ' * 11}right"]),
        ("no word of a long line is cut off", ["no word of a long", "line is cut off"]),
        ("漢" * 12, ["漢" * 10, "漢" * 2]),
        (f"a{ESCAPES}b", ["aPq\\31mb"]),
    ],
)
def test_a_wide_tall_pane_is_fitted_to_the_preview(screen, lines):
    assert fitted(screen, 20) == lines


@pytest.mark.parametrize(
    ("typed", "below", "kept"),
    [
        ("", "? for shortcuts", False),
        ("\x1b[2mTry a hint\x1b[0m", "esc to interrupt", False),
        ("half a thought", "", True),
        ("", "Do you want to proceed?", True),
    ],
)
def test_an_input_box_is_left_out_only_while_it_is_empty_and_asks_nothing(typed, below, kept):
    screen = "\n".join(["❯ the prompt", "the answer", "─" * 120, f"❯ {typed}", "─" * 120, below])
    shown = above_empty_box(screen, catalog.profile(Config(), "claude").screen)
    assert shown == (screen if kept else "❯ the prompt\nthe answer")


def test_a_colour_goes_on_across_lines():
    first, second = decode("\x1b[31mone\ntwo\x1b[0m")
    assert first.spans == second.spans == RichText.from_ansi("\x1b[31mone").spans != []


def test_a_very_long_line_is_cut_and_says_so():
    assert shown("y" * (LONGEST_LINE + 9)) == f"{'y' * LONGEST_LINE} … and 9 more characters"
