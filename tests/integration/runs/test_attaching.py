"""`attach`, from every kind of terminal: it reaches the agent, and one key goes back."""

import pytest

from mux.tmux.panes import HEIGHT, WIDTH
from tests.support.waiting import until


def test_attach_reaches_the_agent_and_the_pane_gets_its_size_back(box, core):
    task = core.new(title="Fix #[bold] #{pid} #(x) 100%d")
    assert core.pane(task).size == (WIDTH, HEIGHT)
    terminal = box.terminal("mux", "attach", task, size=(80, 24))
    status = terminal.wait_for("Ctrl-q goes back").splitlines()[-1]
    assert status.startswith(" 1  Fix #[bold] #{pid} #(x) 100%d ")
    assert core.pane(task).size == (80, 23)
    terminal.type("typed")
    terminal.press("C-b", "d")  # There is no prefix: these are the agent's too.
    box.pane(task).wait_for("typed^Bd")
    terminal.press("C-q")
    assert terminal.wait_exit() == 0
    until(lambda: core.pane(task).size == (WIDTH, HEIGHT))

    box.terminal("mux", "attach", task, size=(100, 30)).wait_for("goes back")
    assert core.pane(task).size == (100, 29)


def test_attach_inside_the_users_own_tmux_moves_no_other_client(box, core):
    first, second = core.new(), core.new()
    bystander = box.terminal("mux", "attach", first)
    bystander.wait_for("agent 1 is up")
    terminal = box.terminal("mux", "attach", second, inside_tmux=True)
    terminal.wait_for("agent 2 is up")
    terminal.press("C-q")
    assert terminal.wait_exit() == 0
    assert "agent 1 is up" in bystander.screen()
    assert core.pane(first).attached


def test_attach_from_a_pane_of_muxs_server_goes_there_and_back(box, core):
    box.setenv(PS1="shell> ")
    task, other, shell = core.new(), core.new(), core.new("", title="By hand", agent="shell")
    bystander = box.terminal("mux", "attach", other)
    bystander.wait_for("agent 2 is up")
    terminal = box.terminal("mux", "attach", shell)
    terminal.wait_for("shell>")
    terminal.type(f"mux attach {shell}\n")
    terminal.wait_for("that task's pane already")
    terminal.type(f"mux attach {task}\n")
    terminal.wait_for("agent 1 is up")
    assert "agent 2 is up" in bystander.screen()
    terminal.press("C-q")
    terminal.wait_for("By hand")
    terminal.press("C-q")
    assert terminal.wait_exit() == 0


def test_the_key_back_can_be_rebound(box, core):
    task = core.new()
    first = box.terminal("mux", "attach", task)
    first.wait_for("Ctrl-q goes back")
    core.configure(detach_key="M-x")
    terminal = box.terminal("mux", "attach", task)
    terminal.wait_for("Alt-x goes back")
    assert "C-q" not in box.tmux(task, "list-keys", "-T", "root")
    terminal.press("M-x")
    assert terminal.wait_exit() == 0


def test_attach_brings_a_stopped_agent_back_and_ends_when_it_is_stopped(box, core):
    task, _ = core.new(), core.new()
    core.stop(task)
    terminal = box.terminal("mux", "attach", task)
    terminal.wait_for("agent 1 is up")
    assert len(core.pids(task)) == 2
    core.stop(task)
    assert terminal.wait_exit() == 0


def test_new_can_attach_at_once_and_the_key_leaves_a_dead_pane(box, core):
    terminal = box.terminal("mux", "new", "Work", "--attach")
    terminal.wait_for("agent 1 is up")
    terminal.press("C-d")
    core.wait(1, status="exited")
    terminal.press("C-q")
    assert terminal.wait_exit() == 0


def test_a_setup_that_asks_something_can_be_answered(box, core):
    core.configure(setup='echo $$ >"$HOME/setup"; read answer; echo "$answer" >answer')
    new = box.popen("new", "Work")
    core.noted_pid("setup")
    terminal = box.terminal("mux", "attach", 1)
    terminal.wait_for("goes back")
    terminal.type("yes\n")
    assert new.wait() == 0
    assert (box.worktree(1) / "answer").read_text() == "yes\n"


@pytest.mark.parametrize("command", [("attach", 1), ("new", "Work", "--attach")])
def test_attaching_needs_a_terminal(box, core, command):
    core.add()
    assert "needs a terminal" in box.mux(*command, code=2).stderr
    assert core.traces() == []


def test_attach_works_in_a_terminal_that_this_machine_has_no_terminfo_for(box, core):
    task = core.new()
    terminal = box.terminal("env", "TERM=xterm-unheard-of", "mux", "attach", task)
    terminal.wait_for("agent 1 is up")
    terminal.press("C-q")
    assert terminal.wait_exit() == 0


def test_an_agent_gets_a_terminal_that_this_machine_can_describe(box, core):
    box.program("infocmp", 'test "$1" != tmux-256color')
    assert core.env(core.new())["TERM"] == "screen-256color"
