"""The `setup` command, and starts that fail, hang or are killed: none leaves anything behind."""

import signal
import sys

import pytest

from mux.errors import StartFailed, TmuxFailed
from mux.merge.recovery import recover
from mux.model import State
from mux.runs import readiness
from mux.tmux.panes import Panes
from tests.support.box import is_alive
from tests.support.waiting import until

HANGS = 'echo fetching; echo $$ >"$HOME/setup-$MUX_TASK"; exec sleep 600'

# `mux new`, killed as soon as one function has returned, with no supervisor to clean up.
KILLED_AFTER = """
import os, pkgutil, sys
from mux import cli, workspace
owner, name = pkgutil.resolve_name(sys.argv[1]), sys.argv[2]
step = getattr(owner, name)
def last_step(*args, **options):
    step(*args, **options)
    os.kill(os.getpid(), 9)
setattr(owner, name, last_step)
workspace.Workspace.wake_supervisor = lambda self: None
sys.argv[1:] = ["new", "Work"]
cli.main()
"""


def kill_new_after(box, step):
    box.run(sys.executable, "-c", KILLED_AFTER, *step.rsplit(".", 1), code=-signal.SIGKILL)


def test_setup_runs_once_in_the_worktree_before_the_agent(box, core):
    core.configure(setup='echo "$MUX_TASK $FLAVOUR" >>made; echo Do you want to')
    core.script('cp made "$HOME/seen"')
    task = core.new(env={"FLAVOUR": "mint"})
    assert (box.home / "seen").read_text() == "1 mint\n"
    assert "Do you want to" not in box.pane(task).wait_for("is up")
    assert "Do you want to" in core.ws.panes.history(core.pane(task), 100)
    core.stop(task)
    core.resume(task)
    assert (box.worktree(task) / "made").read_text() == "1 mint\n"


def test_a_failing_setup_shows_its_output_and_leaves_nothing(box, core):
    core.configure(setup='touch half; sleep 600 & echo $! >"$HOME/child"; echo no lock; exit 9')
    done = box.mux("new", "Work", code=1)
    assert "`setup` command failed with code 9" in done.stderr
    assert "\n  no lock" in done.stderr
    assert done.stdout == ""
    assert core.ws.board.cards() == core.traces() == []
    assert not is_alive(core.noted_pid("child"))
    assert not (box.home / "probe").exists()


def test_a_card_whose_start_failed_goes_back_and_can_be_started_again(core):
    core.configure(setup="false")
    task = core.add()
    with pytest.raises(StartFailed):
        core.start(task)
    card = core.card(task)
    assert (card.task.state, card.task.claimed_by, card.run) == (State.TODO, None, None)
    assert "`setup` command failed" in card.attention
    assert core.traces() == []
    core.configure()
    started = core.start(task)
    assert (started.branch, started.attention) == ("mux/1-work", None)


def test_a_hanging_setup_is_ended_at_the_time_limit(core):
    core.configure(setup=HANGS, check_timeout=2)
    with pytest.raises(StartFailed, match="did not end within 2 s") as failure:
        core.new()
    assert "\nfetching" in failure.value.output
    assert not is_alive(core.noted_pid("setup-1"))
    assert core.traces() == []


@pytest.mark.parametrize("command", [("stop", 1), ("down",)])
def test_a_hanging_setup_can_be_stopped_and_the_card_stays(box, core, command):
    core.configure(setup=HANGS)
    new = box.popen("new", "Work")
    setup = core.noted_pid("setup-1")
    box.mux(*command)
    assert "stopped before its agent came up" in new.communicate()[1]
    assert not is_alive(setup)
    assert core.card(1).task.state is State.BACKLOG
    assert core.traces() == []


def test_a_task_can_be_discarded_while_its_setup_hangs(box, core):
    core.configure(setup=HANGS)
    new = box.popen("new", "Work")
    setup = core.noted_pid("setup-1")
    box.mux("discard", 1)
    assert new.wait() == 1
    assert not is_alive(setup)
    assert core.card(1).task.state is State.DISCARDED


def test_ctrl_c_during_the_setup_takes_the_task_back(box, core):
    core.configure(setup=HANGS)
    terminal = box.terminal("mux", "new", "Work")
    setup = core.noted_pid("setup-1")
    terminal.press("C-c")
    assert terminal.wait_exit() == 130
    assert not is_alive(setup)
    assert core.ws.board.cards() == core.traces() == []


def test_ctrl_c_ends_several_starts_at_once(box, core):
    core.configure(setup=HANGS)
    terminal = box.terminal("mux", "start", core.add(), core.add())
    setups = [core.noted_pid("setup-1"), core.noted_pid("setup-2")]
    terminal.press("C-c")
    assert terminal.wait_exit() == 130
    until(lambda: not core.traces(), explain=core.traces)
    assert not any(map(is_alive, setups))
    assert [card.task.state for card in core.ws.board.cards()] == [State.TODO] * 2


def test_an_agent_that_fails_at_once_is_named_with_its_output(core):
    core.script("echo not logged in; exit 3")
    with pytest.raises(StartFailed, match="probe` exited at once with code 3") as failure:
        core.new()
    assert failure.value.output == "not logged in"
    assert core.ws.board.cards() == core.traces() == []


def test_a_program_that_cannot_be_run_is_named(core):
    core.configure('command = ["./missing"]')
    with pytest.raises(StartFailed) as failure:
        core.new()
    assert "cannot run ./missing" in failure.value.output
    assert core.traces() == []


def test_an_agent_that_fails_at_once_keeps_what_it_wrote(box, core):
    core.script("echo precious >work; exit 3")
    task = core.new()
    core.wait(task, status="exited", exit_code=3)
    assert (box.worktree(task) / "work").read_text() == "precious\n"


def test_a_tmux_failure_after_the_launch_takes_no_work_away(box, core, monkeypatch):
    core.script("echo precious >work")
    open_pane = Panes.open

    def open_and_time_out(*args):
        open_pane(*args)
        until(lambda: list(core.ws.area.glob("*/work")))
        raise TmuxFailed("tmux does not answer")

    monkeypatch.setattr(Panes, "open", open_and_time_out)
    task = core.new()
    core.wait(task, state="review")
    assert [core.card(task).run.pid] == core.pids(task)


def test_a_tmux_that_does_not_start_leaves_nothing(box, core):
    box.program("tmux", "echo no pseudo-terminals >&2; exit 1")
    with pytest.raises(TmuxFailed, match="did not start") as failure:
        core.new()
    assert "no pseudo-terminals" in failure.value.output
    assert core.ws.board.cards() == core.traces() == []


@pytest.mark.parametrize(("broken", "error"), [("tmux", TmuxFailed), ("probe", StartFailed)])
def test_a_failed_resume_says_so_and_keeps_the_work_and_the_column(box, core, broken, error):
    core.script("echo precious >work")
    task = core.new()
    core.wait(task, state="review")
    core.stop(task)
    box.program(broken, "exit 1")
    with pytest.raises(error):
        core.resume(task)
    card = core.card(task)
    assert (card.task.state, card.status) == ("review", "exited")
    assert (box.worktree(task) / "work").read_text() == "precious\n"


@pytest.mark.parametrize(
    "step",
    [
        "mux.tasks.cards.add",
        "mux.runs.start_journal.begin",
        "mux.worktrees.naming.free_names",
        "mux.db.journal.Operations.save",
        "mux.worktrees.folders.add",
        "mux.runs.spawn._make_worktree",
        "mux.agents.launch.prepare",
        "mux.tmux.server.Server.start",
        "mux.tmux.panes.Panes.open",
        "mux.runs.start_journal.record_pane",
    ],
)
def test_a_start_killed_before_the_launch_is_rolled_back(box, core, step):
    core.configure(setup=HANGS)
    kill_new_after(box, step)
    recover(core.ws)
    assert core.traces() == []
    assert not [p for p in box.processes() if p.info["name"] in ("sleep", "sh")]
    task = core.card(1).task
    assert (task.state, task.claimed_by, task.prompt) == (State.BACKLOG, None, "Work")


def test_a_checkout_that_outlives_its_killed_command_is_ended(box, core):
    box.commit({".gitattributes": "*.md filter=slow"})
    box.git("config", "filter.slow.smudge", 'echo $$ >"$HOME/filter"; exec sleep 600')
    new = box.popen("new", "Work")
    download = core.noted_pid("filter")
    new.kill()
    until(lambda: not core.traces(), explain=core.traces)
    assert not is_alive(download)


def test_the_next_command_rolls_back_and_starts_afresh(box, core):
    kill_new_after(box, "mux.worktrees.folders.add")
    (shown,) = box.json("start", 1)
    assert (shown["state"], shown["branch"]) == ("doing", "mux/1-work")
    assert (box.worktree(1) / "README.md").exists()


def test_down_rolls_back_a_killed_start(box, core):
    kill_new_after(box, "mux.tmux.server.Server.start")
    box.mux("down")
    assert core.traces() == box.processes() == []


@pytest.mark.parametrize("step", ["mux.tmux.panes.Panes.open", "mux.runs.readiness.await_agent"])
def test_a_start_killed_after_the_launch_leaves_the_agent_at_work(box, core, step):
    kill_new_after(box, step)
    (pid,) = core.pids(1)
    assert box.mux("resume", 1).stdout == "task 1: is running already\n"
    core.wait(1, state="doing", status="idle")
    assert core.card(1).run.pid == pid


def test_a_setup_that_ends_during_the_rollback_launches_no_agent(box, core):
    core.configure(setup='echo $$ >"$HOME/setup"; until [ -e "$HOME/go" ]; do sleep 0.05; done')
    kill_new_after(box, "mux.runs.start_journal.record_pane")
    core.noted_pid("setup")
    assert readiness.cancel_launch(core.ws, core.card(1).run)
    (box.home / "go").touch()
    until(lambda: core.pane(1).dead)
    assert not (box.home / "probe").exists()
