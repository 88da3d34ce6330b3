"""Windows and splits in the user's own tmux, the status bar, and keeping the machine awake."""

import os
import signal

from mux.model import USER, FlagKind
from mux.supervisor import keep_awake
from mux.util import system
from tests.support.box import is_alive
from tests.support.waiting import until


def test_a_window_has_the_tasks_name_and_folder_and_closes_on_the_key(box, core):
    core.configure(attach="window")
    task = core.new(title="Fix #{pid} #(x);")
    terminal = box.terminal("sh", inside_tmux=True)
    terminal.tmux("set-option", "-g", "remain-on-exit", "on")

    def windows():
        shown = "#{window_active}|#{window_name}|#{pane_current_path}"
        return terminal.tmux("list-windows", "-F", shown).split("\n")

    for round_ in "12":  # The second goes to the window that there is.
        terminal.tmux("select-window", "-t", "{pane}")
        terminal.type(f"mux attach {task}; echo ended {round_} $?\n")
        terminal.wait_for(f"ended {round_} 0")
        assert windows()[1:] == [f"1|1 Fix #{{pid}} #(x);|{box.worktree(task)}"]
    until(lambda: "agent 1 is up" in terminal.tmux("capture-pane", "-p", "-t", ":1"))
    terminal.tmux("send-keys", "-t", ":1", "C-q")
    until(lambda: len(windows()) == 1)
    assert not core.pane(task).dead


def test_two_agents_can_stand_side_by_side(box, core):
    tasks = core.new(), core.new()
    terminal = box.terminal("sh", inside_tmux=True, size=(200, 40))
    terminal.type("mux attach --split 1; mux attach --split 2\n")
    until(lambda: all(core.pane(task).attached for task in tasks), explain=terminal.screen)
    panes = terminal.tmux("list-panes", "-F", "#{pane_top} #{pane_current_path}").split("\n")
    assert {*panes} == {f"0 {path}" for path in (box.repo, *map(box.worktree, tasks))}


def test_outside_tmux_a_window_is_the_terminal_itself(box, core):
    core.configure(attach="window")
    box.terminal("mux", "attach", core.new()).wait_for("agent 1 is up")


def test_the_line_for_a_status_bar_is_short_and_makes_nothing(box, core):
    for folder in (box.repo, box.home):
        assert box.mux("status", "--bar", cwd=folder).stdout == "\n"
    assert not box.state.exists()
    core.add()
    core.ws.board.tasks.flag(core.add(), USER, FlagKind.AGENT, "Look")
    assert box.mux("status", "--bar").stdout == "!1 ○2\n"


def test_the_machine_is_kept_awake_only_while_an_agent_works(box, core):
    box.program("caffeinate", 'echo $$ >"$HOME/awake"; shift; exec "$@"')
    task = core.new()
    core.wait(task, status="idle")
    run = core.env(task)
    own = {name: run[name] for name in ("MUX_TASK", "MUX_RUN")}

    def inhibitor():
        return (box.home / "awake").exists() and is_alive(core.noted_pid("awake"))

    for status, wanted in (("working", True), ("idle", False), ("working", True)):
        box.mux("report", status, env=own)
        until(lambda wanted=wanted: inhibitor() == wanted)
    os.kill(box.supervisor_pid(), signal.SIGKILL)
    until(lambda: not inhibitor())


def test_an_inhibitor_that_is_refused_is_not_asked_over_and_over(box, lines, monkeypatch):
    (box.bin / "caffeinate").unlink()
    box.program("systemd-inhibit", 'echo "$1" >>"$HOME/asked"; exit 1')
    box.setenv(PATH=box.bin)
    monkeypatch.setattr(system, "_SYSTEMD_RUNS", box.root)
    keeper = keep_awake.SleepInhibitor()
    keeper.keep(True)
    keeper._child.wait()
    for _ in range(3):
        keeper.keep(True)
    assert (lines("asked"), keeper._child) == (["--what=idle:sleep"], None)
