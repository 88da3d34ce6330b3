"""The terminal and the diff below the columns, and text from outside wherever it is shown."""

import pytest
from rich.text import Text as RichText

from mux.agents import catalog
from mux.attention.screens import above_empty_box, decode
from mux.config.schema import Config
from mux.reviewing.highlights import LONGEST_LINE, shown
from mux.tui import terminal
from tests.support.waiting import until
from tests.tui.driver import Pasted, Text

MARKUP = "[/] [red]x [b [@click=app.quit]y [/"
ESCAPES = "\x1b[2J\x1b]0;title\x07\x1b]52;c;aGk=\x07\x1bPq\x1b\\\x9b31m"


def shell_task(box, title="Shell"):
    return box.new("-a", "shell", "--title", title)


def run_in(box, task, script):
    box.type(task, f". {box.write(box.root / 'script.sh', script)}")
    box.press(task, "Enter")


def test_the_terminal_is_live_in_colour_and_shows_its_end(box, tui):
    task = shell_task(box)
    ui = tui(size=(80, 24))
    run_in(box, task, r"seq -f row-%g 70; printf '\033[38;2;1;2;3mcoloured\033[0m\n'")
    assert "row-30" not in ui.wait_for("row-70", "coloured")
    assert ui.style_of("coloured").color.triplet == (1, 2, 3)

    ui.press("g")
    ui.wait_for("row-2")
    run_in(box, task, "echo later")
    until(lambda: "later" in str(ui.app.board.preview._reading))
    assert "row-70" not in ui.screen()
    ui.press("G")
    ui.wait_for("later")


def test_the_diff_follows_the_worktree_and_draws_only_what_is_in_sight(box, tui, mocker):
    task = shell_task(box)
    worktree = box.worktree(task)
    ui = tui(size=(80, 24))
    ui.press("tab")
    ui.wait_for("No changes yet.")
    drawn = mocker.spy(ui.app.board.preview, "render_line")

    box.write("big.txt", "".join(f"line {n}.\n" for n in range(1, 50_001)), cwd=worktree)
    ui.wait_for("+line 1.")
    ui.press("G")
    ui.wait_for("50000 +line 50000.")
    assert drawn.call_count < 5_000

    ui.wait_for("Doing", "+50k -0")


def test_text_from_outside_is_shown_as_it_is(box, tui):
    box.config(f"check = 'cat {box.write(box.root / 'output', ESCAPES + MARKUP)}; false'")
    task = shell_task(box, MARKUP + ESCAPES)
    box.write("[b]dir[/]file", f"{ESCAPES}{MARKUP}\n", cwd=box.worktree(task))
    run_in(box, task, f"clear; printf 'pane: '; cat <<'E'\n{MARKUP}\x1b]8;;x:y\x07link\nE\n")
    ui = tui(size=(200, 50), banner=f"banner {MARKUP}{ESCAPES}")

    def shows(*texts):
        screen = ui.wait_for(*texts)
        assert not set(screen) & set("\x1b\x07\x9b")
        assert not any(part.style.link for strip in ui.strips() for part in strip if part.style)

    ui.wait_in("Review", task)  # The end of its turn would clear the failure below.
    shows(f"1 {MARKUP}", f"pane: {MARKUP}link", f"banner {MARKUP}")
    ui.press("tab")
    shows("[b]dir[/]file  (new)", f"31m{MARKUP}", "+\ufffd[2J")
    ui.press("tab")
    shows(f"added      {MARKUP}")
    ui.press("tab", "s")
    shows(f"Message to 1 {MARKUP}")
    for key in "34":
        ui.press("escape", key)
        shows(MARKUP)
    ui.press("escape", "d")
    shows("[b]dir[/]file  (new)", f"31m{MARKUP}", "+\ufffd[2J")
    ui.press("j", "j", "c", Pasted(MARKUP + ESCAPES), "enter")
    shows(f"┃ {MARKUP}")
    ui.press("escape", ":", Text("#1"))
    shows(f"1 {MARKUP}")
    ui.press("escape", "m")
    shows("[b]dir[/]file", "1 comment that you have not sent", MARKUP)
    ui.press("ctrl+o")
    shows("the check failed", "e explain")
    ui.press("e")
    shows("What went wrong", MARKUP)
    ui.press("escape", "n", Text("x"), "tab", "tab", Text("[/][b"), "enter")
    ui.press("shift+tab", "shift+tab", "ctrl+s")
    shows("there is no branch `[/][b`")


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
