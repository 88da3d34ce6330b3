import pytest

from mux.agents.screen import Box, parse_screen
from mux.tmux.panes import Screen
from tests.integration.watchdog.test_screen import RULE, boxed
from tests.unit.watchdog.bench import CLAUDE, CUSTOM


def plain(*lines):
    """The cursor stands at the end of the last line, whose trailing spaces tmux drops."""
    cursor = len(lines[-1]), len(lines) - 1
    return parse_screen(Screen([line.rstrip() for line in lines], cursor, 80), CUSTOM.screen)


def test_history_may_quote_anything():
    quoted = ["esc to interrupt", "Do you want to proceed?", "❯ 1. Yes", "esc to cancel"]
    for look in (boxed(above=quoted), plain(*quoted, "> ")):
        assert (look.box, look.busy, look.dialog) == (Box.EMPTY, False, "")


def test_a_draft_may_quote_anything():
    look = boxed(typed="do you want to esc to interrupt")
    assert (look.box, look.busy, look.dialog) == (Box.DRAFT, False, "")


def test_a_dialog_wins_over_the_busy_hint():
    screen = Screen([RULE, " ❯ 1. Yes", " esc to interrupt · enter to select"], None, 40)
    look = parse_screen(screen, CLAUDE.screen)
    assert (look.dialog, look.busy, look.box) == ("enter to select", False, Box.UNSEEN)


@pytest.mark.parametrize(
    "prompt", ["> ", ">", "> > ", ">>> ", "$ ", "me@host:~/x$ ", "agent> ", "You: "]
)
def test_a_usual_prompt_is_an_input_box(prompt):
    assert plain("Hello", prompt).box is Box.EMPTY
    assert plain("Hello", f"{prompt}half a").box is Box.DRAFT


@pytest.mark.parametrize(
    "lines",
    [["Overwrite? [y/N] "], ["Go on (yes/no)? > "], ["Password: "], ["1. Yes", "2. No", ""]],
)
def test_a_usual_question_is_a_dialog(lines):
    look = plain(*lines)
    assert look.dialog
    assert look.box is Box.UNSEEN


def test_an_empty_line_is_bare_and_a_label_is_not():
    assert (plain("Ready", "").box, plain("Ready", "").bare) == (Box.UNSEEN, True)
    assert (plain("Branch name: ").box, plain("Branch name: ").bare) == (Box.UNSEEN, False)
