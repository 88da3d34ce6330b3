"""The environment that a run gets, and what a run may ask of mux."""

import json
import os
import signal
import stat
from pathlib import Path

import psutil
import pytest

from mux.agents.environment import for_worktree
from mux.errors import NotAllowed
from mux.model import USER, Actor, Spec
from mux.tasks.permissions import require_no_wider
from tests.support.box import MUX
from tests.support.waiting import until


def test_a_run_gets_the_callers_values_and_not_the_servers(box, core):
    box.new("First", env={"CHANGED": "old", "GONE": "old"})
    path = f"{box.root}/extra:{box.env['PATH']}"
    env = core.env(box.new("Second", env={"CHANGED": "new", "ADDED": "a\nb=c", "PATH": path}))
    assert (env["CHANGED"], env["ADDED"], env["PATH"]) == ("new", "a\nb=c", path)
    assert "GONE" not in env
    assert (env["MUX_TASK"], env["TERM"]) == ("2", "tmux-256color")


@pytest.mark.parametrize("name", ["PIPE", "XFSZ", "INT"])
def test_a_run_ignores_no_signal(box, core, name):
    core.script(f"""sh -c 'kill -{name} $$'; echo $? >"$HOME/code\"""")
    core.new()
    assert core.noted_pid("code") == 128 + signal.Signals[f"SIG{name}"]


def test_a_secret_shows_nowhere_and_leaves_the_disk_with_the_run(box, core):
    secret = os.urandom(12).hex()
    task = box.new("Work", env={"API_KEY": secret})
    assert core.env(task)["API_KEY"] == secret
    core.wait(task, status="idle")

    pane = box.pane(task)
    shown = [
        pane.tmux("show-environment", "-g"),
        pane.tmux("show-environment", "-t", "{pane}"),
        pane.tmux("capture-pane", "-p", "-S", "-", "-t", "{pane}"),
        str([process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]),
        str(psutil.Process(core.ws.panes.server.record().pid).environ()),
    ]
    assert secret not in "".join(shown)
    (kept,) = box.files_with(secret)
    assert (kept.name, stat.S_IMODE(kept.stat().st_mode)) == ("env.json", 0o600)
    box.mux("down")
    assert box.files_with(secret) == []


def test_nested_agent_markers_are_dropped_from_the_caller_and_from_the_server(core):
    markers = {"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli", "MUX_WORKER": "ci"}
    env = core.env(core.new(env={**markers, "CLAUDE_CODE_USE_BEDROCK": "1"}))
    assert not markers.keys() & env.keys()
    assert env["CLAUDE_CODE_USE_BEDROCK"] == "1"
    core.ws.panes.server.ask(["set-environment", "-g", "CLAUDECODE", "1"])
    assert "CLAUDECODE" not in core.env(core.new())


@pytest.mark.parametrize("where", ["checkout", "linked worktree", "link out", "link in"])
@pytest.mark.parametrize("name", ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"])
def test_an_environment_in_another_checkout_is_dropped(box, core, where, name):
    venv = box.repo / ".venv"
    if where == "linked worktree":
        box.git("worktree", "add", "-q", box.root / "linked")
        venv = box.root / "linked/.venv"
    elif where == "link out":
        venv.symlink_to(box.home)
    elif where == "link in":
        (box.root / "link").symlink_to(box.repo)
        venv = box.root / "link/.venv"
    asker = {name: str(venv), "PATH": f"{venv}/bin:{box.env['PATH']}", "PYTHONPATH": str(venv)}
    assert for_worktree(core.ws, asker) == {"PATH": box.env["PATH"]}


def test_an_environment_outside_all_checkouts_stays(box, core):
    venv = f"{box.repo}-venv"
    asker = {"VIRTUAL_ENV": venv, "PATH": f"{venv}/bin:node_modules/.bin:{box.env['PATH']}"}
    assert for_worktree(core.ws, asker) == asker


def test_a_task_keeps_its_own_virtualenv_and_no_other_task_gets_it(box, core):
    task = core.new()
    venv = f"{core.card(task).task.worktree}/.venv"
    box.setenv(VIRTUAL_ENV=venv)
    core.stop(task)
    core.resume(task)
    assert core.env(task)["VIRTUAL_ENV"] == venv
    assert "VIRTUAL_ENV" not in core.env(core.new())


def test_mux_is_on_the_path_of_every_run(box, core):
    path = box.env["PATH"].replace(f":{MUX.parent}", "")
    env = for_worktree(core.ws, {"PATH": path})
    assert box.run("sh", "-c", "mux --version", env=env).stdout.startswith("mux ")


def from_a_pane(box, core, commands):
    """Have an agent run each command, and return their exit codes and messages."""
    log = box.home / "log"
    core.script("".join(f'{line} >>{log} 2>&1; echo "code $?" >>{log}\n' for line in commands))
    core.wait(core.new(), status="idle")
    return log.read_text()


@pytest.mark.parametrize("prefix", ["", "env -u MUX_TASK -u MUX_RUN -u MUX_MARK"])
def test_an_agent_may_not_trust_merge_or_widen_its_permissions(box, core, prefix):
    core.configure('command = ["probe", "{prompt}"]\nyolo_args = ["--all"]')
    tip = box.git("rev-parse", "main")
    team = box.repo / ".mux.toml"
    verbs = ["merge 1", "new --yolo More", "new -a shell ls", "new More -- --all", "run", "down"]
    commands = [f"touch work; {prefix} mux {verb}" for verb in verbs]
    commands.append(f"echo 'check = \"true\"' >{team}; {prefix} mux trust")
    log = from_a_pane(box, core, commands)
    assert log.count("an agent may not") == log.count("code 1") == len(commands), log
    assert box.git("rev-parse", "main") == tip
    assert len(core.ws.board.cards()) == 1
    assert "mux trust" in box.mux("new", "Work", code=2).stderr


def test_no_mux_command_is_approved_for_claude_in_advance(box):
    agent = box.agent("claude")
    argv = until(lambda: agent.launches(box.new("Work")))[0]["argv"]
    settings = json.loads(Path(argv[argv.index("--settings") + 1]).read_text())
    assert settings["permissions"].keys() == {"allow", "deny"}
    assert settings["permissions"]["allow"] == [f"Read(/{box.state}/tasks/1/texts/**)", "mcp__mux"]
    assert not [word for word in argv if "allow" in word.lower() or "permission" in word]


def test_a_task_that_an_agent_starts_gets_the_users_environment_and_arguments(core):
    parent = core.new(agent_args=["--read-only"], env={"FLAVOUR": "the user's"})
    child = core.new(actor=Actor("task 1", parent), env={"FLAVOUR": "the agent's"})
    assert core.env(child)["FLAVOUR"] == "the user's"
    brief, *arguments = core.args(child)
    assert brief.startswith(f"[mux] Work\n\nThis is a subtask of task {parent}.")
    assert arguments == ["--read-only"]


@pytest.mark.parametrize(
    ("own", "other", "allowed"),
    [
        ({}, {}, True),
        ({}, {"yolo": True}, False),
        ({}, {"agent": "shell"}, False),
        ({}, {"agent_args": ["--all"]}, False),
        ({"agent_args": ["--read-only"]}, {}, False),
        ({"agent_args": ["--read-only"]}, {"agent_args": ["--read-only"]}, True),
        ({"yolo": True}, {"agent": "shell"}, True),
        ({"agent": "shell"}, {"agent_args": ["--all"]}, True),
        ({"agent": "shell"}, {"yolo": True}, False),
    ],
    ids=str,
)
def test_an_agent_reaches_only_tasks_within_its_own_permissions(core, own, other, allowed):
    core.configure('command = ["probe"]\nyolo_args = ["--all"]')
    ws, spec = core.ws, Spec(**{"agent": "probe"} | other)
    actor = Actor("task 1", core.add(**{"agent": "probe"} | own))
    require_no_wider(ws, ws.config(), USER, spec)
    if allowed:
        require_no_wider(ws, ws.config(), actor, spec)
    else:
        with pytest.raises(NotAllowed):
            require_no_wider(ws, ws.config(), actor, spec)
