"""The terminal and the diff below the columns, and text from outside wherever it is shown."""

from tests.support.tui import Pasted, Text
from tests.support.waiting import until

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
    ui.press("escape", "n", Text("x"), *["tab"] * 5, Text("[/][b"), "enter")
    ui.press("ctrl+s")
    shows("there is no branch `[/][b`")
