"""`stop`, `resume` and `down`: every process of mux's ends, no other does, and all work stays."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mux.admin import shutdown
from mux.commands import moves, resume
from mux.errors import BadInput, MuxError
from mux.model import SUPERVISOR, USER, RunOrder
from mux.ops.task_locks import task_lock
from mux.runs import start
from mux.tasks import claims
from mux.util import process
from tests.support.box import is_alive
from tests.support.commands import context
from tests.support.steps import say, write
from tests.support.waiting import until

# One ignores the polite signals, one leaves its session and its parent, one drops its variables.
CHILDREN = f"""
sh -c 'trap "" HUP TERM; echo $$ >"$HOME/deaf"; exec sleep 600' &
{sys.executable} -ISc 'import os, time
if os.fork() == 0:
    os.setsid(); print(os.getpid(), flush=True); time.sleep(600)' >"$HOME/daemon"
(env -i HOME="$HOME" nohup sleep 600 >/dev/null 2>&1 & echo $! >"$HOME/bare")
"""


@pytest.mark.parametrize("command", ["stop", "discard"])
def test_the_whole_process_tree_ends(box, core, command):
    core.script(CHILDREN)
    task = core.new()
    family = [*core.pids(task), *map(core.noted_pid, ["deaf", "daemon", "bare"])]
    assert all(map(is_alive, family))
    box.mux(command, task)
    assert not any(map(is_alive, family))
    assert core.ws.panes.all() == {}


def test_an_agent_is_asked_politely_first(box, core):
    core.script("""trap 'echo >saved; exit' TERM HUP; echo $$ >"$HOME/ready"; sleep 600 & wait""")
    task = core.new()
    core.noted_pid("ready")
    core.stop(task)
    assert (box.worktree(task) / "saved").exists()


def test_what_an_exited_agent_left_running_ends_with_stop(core):
    core.script('nohup sleep 600 >/dev/null 2>&1 & echo $! >"$HOME/child"; sleep 0.2; exit 0')
    task = core.new()
    core.wait(task, status="exited")
    assert is_alive(core.noted_pid("child"))
    assert core.stop(task) is False
    assert not is_alive(core.noted_pid("child"))


def test_the_same_program_outside_mux_survives_every_stop(box, core):
    task = core.new()
    env = box.env | {"MUX_TASK": "own", "MUX_RUN": str(box.root)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["probe"], cwd=box.worktree(task), env=env, stdin=subprocess.PIPE, **quiet
    ) as own:
        for command in ("stop", "resume", "discard"):
            box.mux(command, task)
        box.mux("merge", core.new())
        box.mux("down")
        assert own.poll() is None


def test_a_process_that_has_inherited_the_recorded_pid_survives(box, core):
    task = core.new()
    core.stop(task)
    run = core.card(task).run
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        core.ws.board.runs.update(run.id, pid=stranger.pid, pid_started=run.pid_started - 60)
        core.stop(task)
        assert stranger.poll() is None


def test_stop_keeps_the_column_the_claim_the_work_and_the_last_screen(box, core):
    core.script("echo edit >>README.md; echo new >staged; git add staged; echo new >untracked")
    task = core.new()
    core.wait(task, state="review")
    box.pane(task).wait_for("is up")
    before = box.show(task)
    (after,) = box.json("stop", task)
    assert (after["status"], after["tmux"], after["attention"]) == ("exited", None, None)
    assert (after["state"], after["claimed_by"]) == ("review", before["claimed_by"])
    status = box.git("status", "--porcelain", cwd=after["worktree"])
    assert status == " M README.md\nA  staged\n?? untracked"
    assert "agent 1 is up" in box.mux("peek", task).stdout
    assert box.mux("stop", task).stdout == "task 1: no agent was running\n"


def test_stop_works_while_tmux_fails(box, core):
    task = core.new()
    box.program("tmux", "exit 1")
    assert core.stop(task)
    assert not is_alive(*core.pids(task))


def test_resume_brings_the_conversation_back_and_sets_it_no_work(box):
    agent = box.agent("claude")
    task = box.new(agent.on("Write it", write("a.txt")))
    box.wait(task, state="review")
    box.mux("stop", task)
    assert box.mux("resume", task).stdout == "task 1: resumed\n"
    box.wait(task, state="review", status="idle")
    first, second = (launch["argv"] for launch in agent.launches(task))
    assert second[second.index("--resume") + 1] == first[first.index("--session-id") + 1]
    assert agent.messages(task) == ["Write it"]


def test_an_agent_with_no_way_to_resume_is_told_that_work_was_begun(core):
    task = core.new("Fix it")
    assert core.resume(task) is False
    core.stop(task)
    assert core.resume(task) is True
    (prompt,) = core.args(task)
    assert prompt.startswith("[mux] Work on this task was begun")
    assert prompt.endswith("\n\nFix it")


def test_the_configured_resume_command_is_used(core):
    core.configure('command = ["probe", "{prompt}"]\nresume = ["probe", "--continue"]')
    task = core.new()
    core.stop(task)
    core.resume(task)
    assert core.args(task) == ["--continue"]


def test_a_prompt_that_was_never_typed_is_given_after_a_resume(box, core):
    gate = box.gate()
    resume = 'resume = ["custom"]'
    agent = box.agent("custom", prompt="paste", start_gate=gate, config=resume)
    task = core.new("Fix it", agent="custom")
    core.stop(task)
    gate.open()
    core.resume(task)
    assert until(lambda: agent.messages(task)) == ["Fix it"]


def test_resume_alone_brings_back_all_in_doing_after_a_reboot(box, core):
    tasks = [core.new(), core.new()]
    core.add()
    for survivor in box.processes():
        survivor.kill()
    until(lambda: not box.processes())
    assert [task["id"] for task in box.json("resume")] == tasks
    assert [list(map(is_alive, core.pids(task))) for task in tasks] == [[False, True]] * 2


def test_a_card_that_an_outside_worker_holds_is_not_resumed(core):
    task = core.new()
    moves.release(context(core.ws), task, None)
    claims.claim(core.ws, USER, task, "ci", 600)
    assert resume.in_doing(context(core.ws)) == []
    with pytest.raises(MuxError, match="outside worker ci"):
        core.resume(task)


def test_resume_says_why_it_cannot(box, core):
    with pytest.raises(MuxError, match="has no agent: it is in todo"):
        core.resume(core.add())
    task = core.new()
    core.stop(task)
    shutil.rmtree(core.card(task).task.worktree)
    with pytest.raises(BadInput, match="worktree of task 2 is gone"):  # Only the user rebuilds it.
        start.resume(core.ws, core.ws.config(), SUPERVISOR, task, box.env)


def test_down_ends_every_process_and_keeps_all_work(box, core):
    core.script(f"echo precious >work\n{CHILDREN}")
    tasks = [core.new(), core.new()]
    socket = Path(core.card(1).run.socket)
    assert box.json("down") == {"stopped": 2}
    assert box.processes() == []
    assert not socket.exists()
    for card in map(core.card, tasks):
        assert (card.status, bool(card.task.claimed_by)) == ("exited", True)
        assert Path(card.task.worktree, "work").read_text() == "precious\n"
    assert box.json("down") == {"stopped": 0}


@pytest.mark.parametrize("mishap", ["no socket", "no record", "frozen server", "frozen supervisor"])
def test_down_ends_everything_whatever_has_happened(box, core, mishap):
    core.wait(core.new(), status="idle")
    server = core.ws.panes.server.record()
    if mishap == "no socket":
        Path(server.socket).unlink()
    elif mishap == "no record":
        (core.ws.state / "tmux.json").unlink()
    else:
        os.kill(server.pid if mishap == "frozen server" else box.supervisor_pid(), signal.SIGSTOP)
    box.mux("down")
    Path(server.socket).unlink(missing_ok=True)
    assert box.processes() == []


def test_down_ends_a_server_that_the_supervisor_started_and_starts_no_more(box, core):
    core.script('echo $$ >"$HOME/agent"; exec sleep 600')
    core.add(), core.add()
    box.mux("run", "-j", 1, "--detach")
    core.noted_pid("agent")
    assert box.json("down") == {"stopped": 1}
    assert box.processes() == []
    assert [card.task.state for card in core.ws.board.cards()] == ["doing", "todo"]
    assert core.ws.board.orders.get(RunOrder) is None


def test_down_ends_a_supervisor_that_is_still_starting(box, core):
    core.ws.wake_supervisor()
    shutdown.down(core.ws, USER)
    assert box.processes() == []


def test_down_outlasts_a_command_that_holds_a_task(box, core, monkeypatch):
    task = core.new()
    monkeypatch.setattr(shutdown, "_TIMEOUT", 0.5)
    with task_lock(core.ws, task, 5):
        assert shutdown.down(core.ws, USER) == 1
    assert box.processes() == []


def test_down_leaves_another_repositorys_mux_alone(box, core):
    first = box.repo
    core.wait(core.new(), status="idle")
    theirs = [*core.pids(1), core.ws.panes.server.record().pid, box.supervisor_pid()]
    box.repo = box.make_repo(f"{first.name}2")
    core.new()
    box.mux("down")
    assert all(map(is_alive, theirs))


def test_a_command_that_runs_out_of_time_is_ended_with_its_children(box):
    script = "sleep 600 & echo $!; wait"
    finished = process.run_to_end(
        ["sh", "-c", script], cwd=box.repo, env=box.env, mark=str(box.root), time_limit=1
    )
    assert finished.code is None
    assert not is_alive(int(finished.output))


@pytest.mark.parametrize("voice", ["claude", "custom"])
@pytest.mark.parametrize("commands", [["stop 1"], ["discard 1", "undo"]], ids=["stop", "discard"])
def test_an_agent_that_is_stopped_in_a_turn_and_resumed_needs_the_user(box, voice, commands):
    agent, gate = box.agent(voice, config='resume = ["custom"]'), box.gate()
    task = box.new(agent.on("Write a", write("a.txt"), gate))
    gate.wait()
    for command in (*commands, "resume 1"):
        box.mux(*command.split())
    box.wait(task, status="idle", state="doing", attention="was interrupted")

    gate.open()
    box.mux("send", task, "Go on")
    box.wait(task, status="idle", state="review", attention=None)


def test_a_closing_question_stays_in_the_inbox_until_it_is_answered(box):
    task = box.new(box.agent().on("Write a", write("a.txt"), say("Which one?")))
    box.wait(task, status="idle", attention="asks: Which one?")
    for commands in (["stop 1", "resume 1"], ["discard 1", "undo"]):
        for command in commands:
            box.mux(*command.split())
        assert [entry["need"] for entry in box.json("inbox")] == ["answer"]
    box.mux("send", task, "The first")
    box.wait(task, status="idle", attention=None, last_message="Done.")
