"""An agent's terminal beside the list of tasks, in a real terminal."""

import os
import signal
import sys

import psutil
import pytest

from tests.support.live import script_agent
from tests.support.steps import dialog, say, write
from tests.support.waiting import until

RECORDER = r"""
import base64, os, sys, tty
tty.setraw(0)
os.write(1, b"\x1b[?2004h\x1b[?1000h\x1b[?1006h\x1b[>4;2mrecording\r\n")
with open(sys.argv[1], "ab", buffering=0) as log:
    while data := os.read(0, 4096):
        log.write(data)
        if b"copy" in data:
            os.write(1, b"\x1b]52;c;" + base64.b64encode(b"copied by the agent") + b"\x07")
"""


def opened(box, size=(140, 30), **options):
    terminal = box.terminal("mux", size=size, **options)
    terminal.wait_for("Enter attach")
    terminal.press("Enter")
    terminal.wait_for("Ctrl-] or Ctrl-q goes back")
    return terminal


def click(terminal, text):
    lines = terminal.wait_for(text).split("\n")
    y = next(number for number, line in enumerate(lines) if text in line)
    x = lines[y].index(text)
    terminal.type(f"\x1b[<0;{x + 1};{y + 1}M\x1b[<0;{x + 1};{y + 1}m")


def shows(terminal, label):
    """Wait until the status line, which is the agent's own, names that task."""
    until(lambda: label in terminal.screen().split("\n")[-1], label, explain=terminal.screen)


def hides_list(terminal):
    terminal.wait_for("Alt-l list")
    until(lambda: "next agent" not in terminal.screen(), explain=terminal.screen)


@pytest.fixture
def three(box):
    agent = box.agent()
    for title in ("Apples", "Beans", "Corn"):
        box.wait(box.new("--title", title), status="idle")
    return agent


def test_keys_go_from_agent_to_agent_and_no_typed_letter_reaches_the_wrong_one(box, three):
    terminal = opened(box)
    terminal.wait_for("next agent", "1 Apples", "2 Beans", "3 Corn")
    terminal.type("for one\r\x1bjfor two\r\x1bjfor three\r\x1bk\x1bkone again\r")
    wanted = {1: ["for one", "one again"], 2: ["for two"], 3: ["for three"]}
    until(lambda: {n: three.messages(n) for n in wanted} == wanted, explain=three.messages)

    click(terminal, "3 Corn")
    shows(terminal, "3  Corn")
    terminal.press("C-]")
    terminal.wait_for("Messages   3 Corn")


def test_the_list_is_live_and_one_key_goes_to_what_needs_you_and_to_its_diff(box, three):
    terminal = opened(box)
    box.mux(
        "send", 3, three.on("Plant", dialog(text="dig a hole"), write("corn.txt"), say("Sown."))
    )
    terminal.wait_for("approval Bash: dig a hole")
    terminal.press("M-n")
    terminal.wait_for("Do you want to proceed?")
    terminal.press("Enter")
    terminal.wait_for("★ ready")
    terminal.press("M-r")
    terminal.wait_for("+written by the agent")


def test_a_stopped_agent_is_passed_over_by_the_keys_and_resumed_by_a_click(box, three):
    box.mux("stop", 2)
    terminal = opened(box)
    terminal.wait_for("stopped")
    terminal.press("M-j")
    shows(terminal, "3  Corn")
    assert len(three.launches(2)) == 1
    click(terminal, "2 Beans")
    shows(terminal, "2  Beans")
    assert len(three.launches(2)) == 2


def test_the_list_hides_and_is_hidden_at_first_in_a_narrow_terminal(box, three):
    terminal = opened(box)
    terminal.wait_for("hide this list")
    terminal.press("M-l")
    hides_list(terminal)
    terminal.press("M-j")
    shows(terminal, "2  Beans")
    terminal.press("M-l")
    terminal.wait_for("3 Corn")
    terminal.resize(170, 20)
    until(lambda: box.pane(2).format("#{pane_width}x#{pane_height}") == "129x19")
    terminal.resize(100, 20)
    hides_list(terminal)
    terminal.resize(170, 20)
    terminal.wait_for("3 Corn")
    click(terminal, "goes back")
    terminal.wait_for("q quit")

    narrow = opened(box, size=(80, 24))
    hides_list(narrow)
    until(lambda: box.pane(1).format("#{pane_width}") == "80")


@pytest.mark.parametrize("inside_tmux", [False, True])
def test_paste_mouse_shift_enter_and_the_clipboard_get_through(box, inside_tmux):
    script, log = box.write(box.root / "recorder.py", RECORDER), box.root / "typed"
    box.config(f'[agents.rec]\ncommand = ["{sys.executable}", "{script}", "{log}"]')
    box.new("-a", "rec", "--title", "Recorder")
    terminal = box.terminal("mux", size=(140, 30), inside_tmux=inside_tmux)
    # A terminal lets programs set the clipboard. By default, the user's tmux does not.
    terminal.tmux("set-option", "-s", "set-clipboard", "external" if inside_tmux else "on")
    terminal.wait_for("Enter attach")
    terminal.press("Enter")
    terminal.wait_for("hide this list")

    def typed(*forms):
        until(lambda: any(form in log.read_bytes() for form in forms), explain=log.read_bytes)

    click(terminal, "recording")
    typed(b"\x1b[<0;1;1M")
    terminal.tmux("set-buffer", "-b", "mine", "first\nsecond 修复")
    terminal.tmux("paste-buffer", "-d", "-p", "-r", "-b", "mine", "-t", "{pane}")
    typed("\x1b[200~first\nsecond 修复\x1b[201~".encode())
    terminal.type("\x1b[13;2u")
    typed(b"\x1b[13;2u", b"\x1b[27;2;13~")
    terminal.type("a\x1b[1~\x1bOH\x1b[4~\x1b[Fz")
    typed(b"a\x1b[1~\x1b[1~\x1b[4~\x1b[4~z")
    # With today's ncurses, conda-forge's tmux 3.2a sends no OSC 52 at all, even without mux.
    if not terminal.tmux("-V").startswith("tmux 3.2"):
        terminal.type("copy")
        until(lambda: "copied by the agent" in terminal.tmux("list-buffers"))


def test_typing_after_scrolling_back_loses_no_letter(box):
    task = box.new("-a", "shell", "--title", "Shell")
    terminal = opened(box)
    terminal.type("seq 200\r")
    terminal.wait_for("199")
    for first in ("f", "q", " ", "e"):
        terminal.type("\x1b[<64;60;10M" * 2)
        until(lambda: box.pane(task).format("#{pane_in_mode}") == "1")
        terminal.type(f"{first}x=1; echo typed $((6 * 7)){ord(first)}\r")
        terminal.wait_for(f"{first}x=1; echo", f"typed 42{ord(first)}")


def test_text_that_is_typed_while_a_message_is_pasted_is_not_sent_with_it(box):
    reads = "stty -icanon; printf '> '; dd bs=1 count=6 >$HEARD 2>/dev/null"
    heard = script_agent(box, f"mux report idle; {reads}; printf 'my o'; cat >>$HEARD")
    task = box.new("--title", "Mine")
    opened(box).wait_for("idle")
    assert "you typed into the box" in box.mux("send", task, "Queued", code=1).stderr
    assert heard.read_text() == "Queued"


@pytest.mark.parametrize("ending", ["the terminal closes", "the board is killed"])
def test_the_view_leaves_no_process_and_no_client_behind(box, three, ending):
    terminal = opened(box)
    terminal.wait_for("next agent")

    def of_view():
        return [p for p in box.processes() if "USERS_TMUX" in p.info["environ"]]

    assert of_view()
    if ending == "the terminal closes":
        terminal.tmux("kill-server")
    else:
        (board,) = psutil.Process(int(terminal.format("#{pane_pid}"))).children()
        os.kill(board.pid, signal.SIGKILL)
    until(lambda: not of_view(), explain=of_view)
    until(lambda: box.pane(1).format("#{session_attached}") == "0")
    assert box.show(1)["status"] == "idle"


def is_dropped(terminal, made):
    """Whether mux refused the key, as it does if the CLI redraws its dialog at that moment."""
    until(
        lambda: made.exists() or "key was dropped" in terminal.screen(),
        timeout=120,
        explain=terminal.screen,
    )
    return not made.exists()


@pytest.mark.timeout(400)
def test_two_real_clis_are_typed_to_in_turn_and_three_dialogs_are_answered(box, model, real):
    claude, codex = real("claude"), real("codex")
    steps = [claude.asking("touch one"), claude.asking("touch two"), say("Claude has built.")]
    first = model.on("Build the first", *steps)
    second = model.on("Build the second", codex.asking("touch three"), say("Codex has built."))
    for cli in (claude, codex):
        box.wait(box.new("-a", cli.name, "--title", f"By {cli.name}"), status="idle", timeout=120)
    terminal = opened(box, size=(160, 45))
    for cue, task in ((first, 1), (second, 2)):
        terminal.type(cue)
        terminal.wait_for(cue, "1 By claude", "2 By codex")
        terminal.press("End", "Enter")  # Codex takes an Enter right after fast typing for a paste.
        box.wait(task, status="waiting", timeout=120)
        terminal.press("M-j")
        shows(terminal, "2  By codex" if task == 1 else "1  By claude")
    terminal.wait_for("approval Bash: touch three")
    terminal.press("C-q")
    terminal.wait_for("a answer")

    terminal.press("a")
    left = {"one": 1, "two": 1, "three": 2}
    while left:

        def asked():
            screen = terminal.screen()
            heading = "Your keys go to this dialog" in screen and screen.split("\n")[-2]
            return heading and next((name for name in left if f"touch {name}" in heading), None)

        name = until(asked, timeout=120, explain=terminal.screen)
        made = box.worktree(left[name]) / name
        assert not made.exists()
        terminal.press("Enter")
        if is_dropped(terminal, made):
            assert until(asked, explain=terminal.screen) == name
            terminal.press("Enter")
        until(made.exists, timeout=120, explain=terminal.screen)
        del left[name]
    for task in (1, 2):
        box.wait(task, state="review", timeout=120)


def test_the_list_leads_from_repository_to_repository_and_no_letter_goes_astray(two):
    shop, _ = two
    agent = shop.agent()
    for each in two:
        each.wait(each.new("--title", f"In {each.repo.name}"), status="idle")
    terminal = shop.terminal("mux", size=(140, 30), cwd=shop.root)
    terminal.wait_for("blog:1 In blog")
    terminal.wait_for("shop:1 In shop")
    terminal.type(":blog:1\r")
    terminal.wait_for("Messages   blog:1")
    terminal.press("Enter")
    terminal.wait_for("shop:1 In shop", "next agent")
    shows(terminal, "blog:1  In blog")
    terminal.type("for blog\r\x1bjfor shop\r\x1bjblog again\r\x1bk")

    def heard():
        places = {launch["pid"]: launch["cwd"].split("/")[-2] for launch in agent.launches()}
        return sorted((places[each["pid"]], each["text"]) for each in agent.events("message"))

    wanted = [("blog.mux", "blog again"), ("blog.mux", "for blog"), ("shop.mux", "for shop")]
    until(lambda: heard() == wanted, explain=heard)
    shows(terminal, "In shop")
    terminal.press("C-]")
    terminal.wait_for("Messages   shop:1")
