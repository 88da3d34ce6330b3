"""The installed program in a real terminal."""

import re

import pytest

from tests.support.box import TOOLS
from tests.support.rows import worked_on
from tests.support.steps import say, waiting_at, write
from tests.support.waiting import until


def attach(terminal):
    terminal.wait_for("Enter attach")
    terminal.press("Enter")
    terminal.wait_for("Ctrl-q goes back")


@pytest.mark.parametrize("inside_tmux", [False, True])
def test_a_task_is_started_attached_to_and_merged(box, inside_tmux):
    agent = box.agent()
    agent.on("mix up quux", say("What now"))
    agent.on("Write it down", write("notes.txt"), say("Written."))
    terminal = box.terminal("mux", size=(80, 24), inside_tmux=inside_tmux)
    terminal.wait_for("No tasks yet")
    terminal.type("nmix up quux\r")
    terminal.wait_for("What now")

    attach(terminal)
    terminal.type("Write it down")
    terminal.press("Enter")
    terminal.wait_for("Written.")
    terminal.press("C-q")

    terminal.wait_for("★ ready")
    terminal.press("C-q", "m")  # Once too often, which must not quit.
    terminal.wait_for("Enter merge")
    terminal.press("Enter")
    terminal.wait_for("✓ 1 mix up quux")
    assert (box.repo / "notes.txt").exists()
    terminal.press("q")
    assert terminal.wait_exit() == 0


def test_the_board_comes_back_from_an_attach_that_fails(box):
    box.new("-a", "shell", "--title", "Shell")
    refuse = 'case "$*" in *split-window*) ;; *attach-session*) echo "no [/]way" >&2; exit 1;; esac'
    wrapper = box.program("tmux", f'{refuse}\nexec {TOOLS["tmux"]} "$@"')
    terminal = box.terminal("mux")
    terminal.wait_for("Enter attach")
    terminal.press("Enter")
    terminal.wait_for("tmux could not attach: no [/]way", "Doing 1")

    wrapper.write_text(f'#!/bin/sh\nexec {TOOLS["tmux"]} "$@"\n')
    attach(terminal)


def test_keys_typed_before_the_pane_is_up_are_no_commands(box):
    agent, gate = box.agent(), box.gate()
    task = box.new(agent.on("Write", write("a.txt")))
    box.wait(task, state="review")
    box.mux("stop", task)
    agent.configure(start_gate=gate)
    terminal = box.terminal("mux")
    terminal.wait_for("Enter attach")
    terminal.type("\rmx")
    gate.wait()
    gate.open()
    terminal.wait_for("Ctrl-q goes back")
    terminal.press("C-q")
    terminal.wait_for("Enter attach")
    terminal.press("q")
    assert terminal.wait_exit() == 0
    assert box.show(task)["state"] == "review"


def test_a_pasted_text_is_one_prompt_and_sets_neither_title_nor_clipboard(box):
    terminal = box.terminal("mux")
    terminal.tmux("set-option", "-s", "set-clipboard", "on")
    terminal.wait_for("No tasks yet")
    title = terminal.format("#{pane_title}")
    terminal.press("n")
    terminal.tmux("set-buffer", "first line\nq\nlast line\n")
    terminal.tmux("paste-buffer", "-d", "-p", "-t", "{pane}")
    terminal.wait_for("last line")
    assert box.json("ls") == []
    terminal.press("C-s")
    terminal.wait_for("To do 1")
    assert box.show(1)["prompt"] == "first line\nq\nlast line\n"

    escapes = "\x1b]0;title\x07\x1b]52;c;aGk=\x07"
    task = box.new("-a", "shell", "--title", f"Evil{escapes}")
    box.write(f"name{escapes}", f"text{escapes}\n", cwd=box.worktree(task))
    terminal.wait_for("Evil")
    terminal.press("l", "d")
    terminal.wait_for("+text")
    assert (terminal.format("#{pane_title}"), terminal.tmux("list-buffers")) == (title, "")


def test_quitting_during_a_slow_setup_still_starts_the_agent(box):
    agent, gate = box.agent(), box.gate()
    box.config(f"setup = '{waiting_at(gate)}'")
    terminal = box.terminal("mux")
    terminal.wait_for("No tasks yet")
    terminal.type("nCarry on\r")
    gate.wait()
    terminal.press("q")
    terminal.wait_for("still starting task 1")
    gate.open()
    assert terminal.wait_exit() == 0
    assert "Carry on" in until(agent.messages)[0]


def test_a_slow_setup_can_be_attached_to_and_leaving_it_keeps_the_prompt(box):
    box.agent()
    box.config(f"setup = 'echo installing; {waiting_at(box.gate())}'")
    terminal = box.terminal("mux")
    terminal.wait_for("No tasks yet")
    terminal.type("nHard to write\r")
    terminal.wait_for("installing")
    attach(terminal)
    terminal.press("C-q")
    terminal.wait_for("q quit")
    terminal.press("q")
    terminal.wait_for("Ctrl-C leaves now")
    terminal.press("C-c")
    assert terminal.wait_exit() == 130
    box.wait(1, state="backlog", prompt="Hard to write", worktree=None)


def test_the_shell_the_editor_and_the_pager_get_the_terminal_and_give_it_back(box, ws):
    task = worked_on(ws, box, "Edit", {"a $(b).txt": "one\ntwo\n"})
    box.program("nano", f'echo "$@" >{box.root}/edited; case "$1" in *.md) echo Long >>"$1";; esac')
    box.git("config", "core.pager", "sed s/^/paged:/")
    env = {"EDITOR": "nano", "VISUAL": None, "SHELL": "/bin/sh", "GIT_PAGER": None}
    terminal = box.terminal("mux", env=env)
    terminal.wait_for("★ ready")
    terminal.press("!")
    terminal.wait_for("`exit` goes back")
    terminal.type("touch by-hand; exit\r")
    terminal.wait_for("q quit")
    assert (box.worktree(task) / "by-hand").exists()

    terminal.press("D")
    terminal.wait_for("paged:", "two")
    if until(lambda: re.search("Enter goes back|q quit", terminal.screen()))[0] != "q quit":
        terminal.press("Enter")
    terminal.wait_for("q quit")

    terminal.press("n", "C-g")
    terminal.wait_for("New task", "Long")
    terminal.press("C-c")
    terminal.wait_gone("New task")
    terminal.press("d")
    terminal.wait_for("+two")
    terminal.type("jjjo")
    wanted = f"+2 {box.worktree(task)}/a $(b).txt\n"
    until(lambda: (box.root / "edited").read_text() == wanted, explain=terminal.screen)


def test_no_color_leaves_no_colour_and_a_notice_rings_the_bell(box):
    agent, gate = box.agent(), box.gate()
    box.new(agent.on("Write", gate, write("a.py", "import os\n")))
    terminal = box.terminal("mux", env={"NO_COLOR": "1"})
    terminal.wait_for("working")
    terminal.tmux("set-hook", "-g", "alert-bell", "set-option -g @rang yes")
    gate.open()
    until(lambda: terminal.format("#{@rang}") == "yes")
    terminal.press("i")
    terminal.wait_for("+import os")

    def codes():
        return ";".join(re.findall(r"\x1b\[([\d;]*)m", terminal.screen(colour=True))).split(";")

    until(lambda: "7" in codes(), "reverse video")
    assert not [code for code in codes() if re.fullmatch("[349][0-8]", code)]


def test_text_for_an_agent_that_has_ended_under_the_user_s_hands_runs_no_command(box):
    task = box.new("-a", "shell", "--title", "Shell")
    terminal = box.terminal("mux")
    attach(terminal)
    stop = box.popen("stop", task)

    def type_on():  # With no pause, since a pause gives the keys back to the board.
        terminal.type("f")
        return "There is no box for that text" in terminal.screen()

    until(type_on, explain=terminal.screen)
    assert "Search" not in terminal.screen()
    stop.communicate()
    assert box.json("show", task)["state"] == "doing"
