"""A sealed place to run mux: the `box` fixture.

A box has a throwaway home, an environment built from nothing, and a repository with one commit
on `main`. For the length of the test, `os.environ` and the working directory are the box's too.

    places    root, home, bin (first on PATH), repo, state (mux's folder), env
    mux       mux, popen, json, show, new, add, worktree, wait, config, user_config
    git       git, write, commit, make_repo, machine
    panes     pane, tmux, screen, type, press; terminal for attaching and for the TUI
    agents    agent (see `standin`), gate (see `steps`), program
    other     run, setenv, supervisor_pid, supervisor_log, files_with, processes, power_cut

Wherever `env` is taken, it adds to the box's environment, and a value of None unsets a name.
"""

import contextlib
import copy
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.standin import StandIn
from tests.support.steps import Gate
from tests.support.terminal import Pane, Terminal
from tests.support.waiting import DEADLINE, until

PROJECT = Path(__file__).resolve().parents[2]
VENV_BIN = Path(sys.executable).parent
MUX = VENV_BIN / "mux"
# Found once, so that the harness keeps working when a test puts a broken one first on PATH.
TOOLS = {name: shutil.which(name) for name in ("git", "tmux", "sh")}
REAL_AGENTS = {"claude", "codex", "gemini", "copilot", "opencode", "qwen", "aider", "cursor-agent"}
PYTEST_VARIABLES = ("PYTEST_", "TEXTUAL_SNAPSHOT_")
COMMAND_TIMEOUT = 120

GIT_CONFIG = """\
[user]
    name = Test User
    email = test@example.invalid
[init]
    defaultBranch = main
[maintenance]
    auto = false
"""


class Box:
    executable = MUX

    def __init__(self, monkeypatch, template=None, parent="/tmp"):
        """Make a box in the folder `parent`. With `template`, its repository is a copy of that."""
        # Not pytest's tmp_path: sockets live below here, and their paths may be about 100 bytes.
        self.root = Path(tempfile.mkdtemp(prefix="mux-", dir=parent)).resolve()
        self.home, self.bin, self.gates = map(self._folder, ("home", "bin", "gates"))
        self._monkeypatch = monkeypatch
        self._numbers = itertools.count(1)
        self._started, self._machines = [], []
        self.env, self.prefix = {}, lambda cwd: []
        self._seal()
        self.program("caffeinate", "exit 1")  # Else mux would keep the real machine awake.
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        if template:
            self.repo = shutil.copytree(template, self.root / "repo")
        else:
            self.repo = self.make_repo("repo")
        monkeypatch.chdir(self.repo)

    def _folder(self, name):
        folder = self.root / name
        folder.mkdir(mode=0o700)
        return folder

    def _seal(self):
        for name in list(os.environ):
            if not name.startswith(PYTEST_VARIABLES):
                self._monkeypatch.delenv(name)
        temporary = self._folder("tmp")
        self._monkeypatch.setattr(tempfile, "tempdir", str(temporary))
        tool_folders = dict.fromkeys(Path(path).parent for path in TOOLS.values())
        path = [self.bin, VENV_BIN, *map(self._without_agents, tool_folders)]
        self.setenv(
            HOME=self.home,
            PATH=os.pathsep.join(map(str, path)),
            SHELL=TOOLS["sh"],
            USER="tester",
            TERM="xterm-256color",
            LANG="en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
            TMPDIR=temporary,
            TMUX_TMPDIR=temporary,
            XDG_RUNTIME_DIR=self._folder("run"),
            MUX_DEBUG="1",  # A bug shows as a traceback, which `mux` below looks for.
            GIT_CONFIG_NOSYSTEM="1",
            GIT_CEILING_DIRECTORIES=self.root.parent,
        )

    def _without_agents(self, folder):
        """A real agent installed beside git or tmux must stay out of the tests' reach."""
        if not any((folder / name).exists() for name in REAL_AGENTS):
            return folder
        mirror = self._folder(f"tools-{next(self._numbers)}")
        for program in folder.iterdir():
            if program.name not in REAL_AGENTS:
                (mirror / program.name).symlink_to(program)
        return mirror

    def setenv(self, **values):
        """Change the environment for the rest of the test; None unsets a name."""
        for name, value in values.items():
            if value is None:
                self.env.pop(name, None)
                self._monkeypatch.delenv(name, raising=False)
            else:
                self.env[name] = str(value)
                self._monkeypatch.setenv(name, str(value))

    def _environment(self, changes):
        merged = self.env | (changes or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    # Commands

    def run(self, *command, code=0, cwd=None, env=None, input="", timeout=COMMAND_TIMEOUT):
        """Run a program and return its CompletedProcess. With `code=None` any exit code will do."""
        __tracebackhide__ = True
        done = subprocess.run(
            [str(part) for part in (*self.prefix(cwd or self.repo), *command)],
            cwd=cwd or self.repo,
            env=self._environment(env),
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )
        assert code in (None, done.returncode), f"expected exit code {code}: {_describe(done)}"
        return done

    def mux(self, *args, **options):
        """Run mux as `run` does, and fail on a traceback too."""
        __tracebackhide__ = True
        done = self.run(self.executable, *args, **options)
        assert "Traceback (most recent call last)" not in done.stderr, _describe(done)
        return done

    def popen(self, *args, cwd=None, env=None, **options):
        """Start mux without waiting. Its output is piped, as text: read it with `communicate`."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*map(str, (*self.prefix(cwd or self.repo), self.executable, *args))],
            cwd=cwd or self.repo,
            env=self._environment(env),
            encoding="utf-8",
            **pipes | options,
        )
        self._started.append(process)
        return process

    def json(self, command, *args, **options):
        return json.loads(self.mux(command, "--json", *args, **options).stdout)

    def show(self, task, **options):
        return self.json("show", task, **options)

    def new(self, *args, **options):
        """Run `mux new` and return the task's id."""
        return int(self.mux("new", *args, **options).stdout)

    def add(self, *args, **options):
        """Run `mux add` and return the task's id."""
        return int(self.mux("add", *args, **options).stdout)

    def worktree(self, task):
        return Path(self.show(task)["worktree"])

    def wait(self, task, *, timeout=DEADLINE, **fields):
        """Wait until `mux show` has these values, as in `state="review"`, and return the task."""
        __tracebackhide__ = True

        journal, seen = self.state / "board.db-wal", None

        def matching():
            # Asking costs a process, so ask when the board was written to, or else every 2 s.
            nonlocal seen
            before, seen = seen, (_written_at(journal), time.monotonic() // 2)
            if seen == before and "MUX_BOARD" not in self.env:
                return False
            shown = self.show(task)
            return all(shown[name] == value for name, value in fields.items()) and shown

        what = f"task {task} to have {fields}"
        return until(matching, what, timeout=timeout, explain=lambda: self.account(task))

    def account(self, task):
        """The task's card, log and screen, for a failure's message."""
        commands = ("show", "--json"), ("log",), ("peek",)
        return "".join(self.mux(*command, task, code=None).stdout for command in commands)

    def config(self, toml):
        """Replace the repository's private configuration."""
        return self.write(self.state / "config.toml", toml)

    @property
    def user_config(self):
        """The path of the user's configuration, where `agent` declares its stand-ins."""
        return self.home / ".config/mux/config.toml"

    # Files and git

    def git(self, *args, **options):
        return self.run(TOOLS["git"], *args, **options).stdout.rstrip("\n")

    def write(self, path, text="", *, cwd=None):
        """Write a file, relative to `cwd` or the repository, and return its path."""
        path = Path(cwd or self.repo) / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def commit(self, files=None, message="Change files", *, cwd=None):
        """Write and commit `{path: text}`, or else commit every change. Return the commit's id."""
        for path, text in (files or {}).items():
            self.write(path, text, cwd=cwd)
        self.git("add", "--all", "--", *(files or ["."]), cwd=cwd)
        self.git("commit", "--quiet", "--allow-empty", "-m", message, cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def make_repo(self, name, *, branch="main", commit=True):
        """Make another repository. Assign it to `box.repo` to make it the default for all calls."""
        repo = self.root / name
        self.git("init", "--quiet", "--initial-branch", branch, repo, cwd=self.root)
        if commit:
            self.commit({"README.md": "# A project\n"}, "Start the project", cwd=repo)
        return repo

    def machine(self, name):
        """A box within this one, with a home of its own and no repository yet.

        It has the user's configuration as it is now, and ends with this box.
        """
        other = copy.copy(self)
        other.home = shutil.copytree(self.home, self.root / name)
        folders = {"XDG_RUNTIME_DIR": self._folder(f"{name}-run"), "HOME": other.home}
        other.env = self._environment(folders | {"TMUX_TMPDIR": folders["XDG_RUNTIME_DIR"]})
        other.repo = other.home
        self._machines.append(other)
        return other

    def program(self, name, script):
        """Put a sh script first on PATH, and return its path."""
        path = self.bin / name
        path.unlink(missing_ok=True)  # Writing through a link would overwrite a real program.
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    # Agents and panes

    def agent(self, voice="claude", **options):
        """Install a stand-in agent; `standin` lists the voices and options."""
        return StandIn(self, voice, **options)

    def gate(self):
        return Gate(self.gates / f"gate-{next(self._numbers)}")

    def pane(self, task):
        """The task's pane. Keep it when polling, since each call here runs `mux show`."""
        where = self.show(task)["tmux"]
        assert where, f"task {task} has no pane"
        return Pane(TOOLS["tmux"], where["socket"], where["pane"], self.env)

    def tmux(self, task, *args):
        return self.pane(task).tmux(*args)

    def screen(self, task, **options):
        return self.pane(task).screen(**options)

    def type(self, task, text):
        self.pane(task).type(text)

    def press(self, task, *keys):
        self.pane(task).press(*keys)

    def terminal(self, *command, size=(120, 40), cwd=None, env=None, inside_tmux=False):
        """Run a command, such as `"mux", "attach", 1`, in a terminal of its own.

        The terminal is a private tmux server, which the command learns only with `inside_tmux`.
        """
        name = self.root / f"terminal-{next(self._numbers)}"
        terminal = Terminal(TOOLS["tmux"], name, self._environment(env), name.with_suffix(".exit"))
        hide = [] if inside_tmux else ["env", "-u", "TMUX", "-u", "TMUX_PANE"]
        terminal.start([*hide, *self.prefix(cwd or self.repo), *command], cwd or self.repo, size)
        return terminal

    # The supervisor, and the end of the test

    @property
    def state(self):
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir")) / "mux"

    def files_with(self, *words):
        """The files in mux's folder that hold one of these words.

        Another process reads them: closing the board here would drop SQLite's locks on it.
        """
        grep = ("grep", "-rlF", "-D", "skip", "-f", "-", self.state)
        found = self.run(*grep, input="\n".join(words), code=None)
        assert all("No such file" in line for line in found.stderr.splitlines()), found.stderr
        return [*map(Path, found.stdout.splitlines())]

    def supervisor_pid(self):
        """The pid of the live supervisor, or None."""
        with contextlib.suppress(FileNotFoundError, ValueError):  # Not written, or not yet whole.
            pid = int((self.state / "supervisor.pid").read_text())
            return pid if is_alive(pid) else None
        return None

    def supervisor_log(self):
        """What the supervisors of all the box's repositories have logged."""
        logs = sorted(self.root.rglob("supervisor.log"))
        return "".join(log.read_text(errors="replace") for log in logs)

    def processes(self):
        """The live processes that provably belong to this box: those with its home.

        Any may end at once, so read its name, cmdline and environ from its `info`.
        """
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):  # Gone, or someone else's.
                if process.pid != os.getpid() and process.environ().get("HOME") == str(self.home):
                    process.info = process.as_dict(["name", "cmdline", "environ"], ad_value="")
                    found.append(process)
        return found

    def close(self):
        """End all that the test started, remove the box, and return the background logs."""
        try:
            for process in self._started:
                with process:
                    process.kill()
        finally:
            for machine in (*self._machines, self):
                machine.power_cut()
            for record in self.root.rglob("mux/tmux.json"):
                Path(json.loads(record.read_text())["socket"]).unlink(missing_ok=True)
            crashes = (path.read_text() for path in self.root.glob("standin-*/crash.log"))
            log = self.supervisor_log() + "".join(crashes)
            os.chdir(PROJECT)
            shutil.rmtree(self.root, ignore_errors=True)
        return log

    def power_cut(self):
        """Kill every process of the box at once: commands, the supervisor, tmux and the agents."""
        until(self._kill_leftovers, "the box's processes to end", explain=self.processes)

    def _kill_leftovers(self):
        """All are stopped first, so that none sees another go, and mends or logs that."""
        leftovers = set(self.processes())
        for process in list(leftovers):
            with contextlib.suppress(psutil.NoSuchProcess):
                leftovers.update(process.children(recursive=True))
        for process in leftovers:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
        for process in leftovers:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return not leftovers


def _written_at(path):
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return None


def is_alive(pid):
    """Whether a process runs. A zombie does not: in a container, nobody may ever collect it."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _describe(done):
    command = " ".join(part[:200] for part in done.args)
    return f"`{command}` exited with {done.returncode}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
