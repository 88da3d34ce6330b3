"""Where a benchmark runs: a test's box, with an installed mux, a repository and agents."""

import atexit
import compileall
import contextlib
import functools
import json
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

import psutil
import pytest

from tests.support.box import PROJECT, Box
from tests.support.waiting import until

SIZE = (160, 48)
PATIENCE = 300
AGENT = Path(__file__).with_name("agent.py")
_SCRIPT = "#!{}\nimport sys\nfrom mux.cli import main\nsys.exit(main())\n"


@functools.cache
def installed():
    """The `bin` of an environment with a compiled copy of mux, and the libraries of this one.

    An editable install would flatter mux: its import hook doubles the time of `python -c pass`.
    """
    root = Path(tempfile.mkdtemp(prefix="mux-bench-", dir="/tmp"))
    atexit.register(shutil.rmtree, root)
    venv.create(root, symlinks=True)
    (site,) = root.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copytree(PROJECT / "mux", site / "mux")
    shutil.copytree(PROJECT / "hooks", site / "mux/hooks")
    compileall.compile_dir(site / "mux", quiet=1)
    (root / "bin/mux").write_text(_SCRIPT.format(root / "bin/python"))
    (root / "bin/mux").chmod(0o755)
    return root / "bin"


class Stage(Box):
    def __init__(self, monkeypatch, files):
        tools = installed()
        super().__init__(monkeypatch)
        self.python = tools / "python"
        (self.bin / "mux").symlink_to(tools / "mux")
        self.agents = self.agent("claude")
        self._orders = self.root / "standin-claude"
        command = [sys.executable, "-I", "-S", "-X", "utf8", AGENT, self._orders]
        self.program("claude", f'exec {shlex.join(map(str, command))} "$@"')
        (self.home / ".claude/projects").mkdir(parents=True)
        self._fill(files)

    def _fill(self, files):
        """Files of 2 kB, fifty to a folder, packed as a clone's are."""
        for number in range(files):
            text = "".join(f"line {line} of file {number} in the project\n" for line in range(60))
            self.write(f"src/part{number // 50}/file{number}.txt", text)
        self.commit()
        self.git("gc", "--quiet")

    def mux(self, *args, **options):
        return self.run("mux", *args, **{"timeout": PATIENCE} | options)

    def cards(self, number):
        """Add cards with a title alone, whose agents wait for an order. Returns their ids."""
        first = len(self.json("ls", "--all"))  # An import passes over titles that it has seen.
        listed = json.dumps([{"title": f"Task {first + n}"} for n in range(number)])
        return [card["id"] for card in self.json("import", "-", input=listed)]

    def ready(self, number):
        """The log entries of the agents, oldest first, once that many are up."""
        until(lambda: len(self.agents.events("ready")) >= number, timeout=PATIENCE)
        return self.agents.events("ready")

    def order(self, agent, word):
        name = f"{Path(agent['worktree']).name}-{agent['pid']}.fifo"
        with (self._orders / name).open("w") as fifo:
            fifo.write(f"{word}\n")

    def timed(self, *command, **options):
        began = time.perf_counter()
        # With no timeout, since Python would poll for the end.
        self.run(*command, timeout=None, **options)
        return time.perf_counter() - began

    def own_processes(self, terminal):
        """All but the agents with their hooks, and the tmux that plays the user's terminal."""
        others = {terminal.server, terminal.shell, terminal.client}
        for agent in self.agents.events("ready"):
            others |= {agent["pid"], *(p.pid for p in psutil.Process(agent["pid"]).children(True))}
        return [process for process in self.processes() if process.pid not in others]


@contextlib.contextmanager
def stage(files=2000):
    with pytest.MonkeyPatch.context() as patch:
        box = Stage(patch, files)
        try:
            yield box
        finally:
            if log := box.close():
                print(log, file=sys.stderr)


class Screen:
    """A program in a terminal, seen through a control client: a look starts no process."""

    def __init__(self, box, *command):
        self._terminal = terminal = box.terminal(
            "sh", "-c", 'read _; exec "$@"', "sh", *command, size=SIZE
        )
        self._client = subprocess.Popen(
            [
                terminal.program,
                "-u",
                "-S",
                terminal.socket,
                "-C",
                "attach",
                "-f",
                "no-output,ignore-size",
            ],
            env=box.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self._answer()
        self.server, self.shell = map(int, terminal.format("#{pid} #{pane_pid}").split())
        self.client = self._client.pid
        self.opened_at = self.press("Enter")

    def _answer(self):
        lines = iter(self._client.stdout.readline, "")
        begin = next(line for line in lines if line.startswith("%begin"))
        ends = [begin.replace("%begin", word) for word in ("%end", "%error")]
        return "".join(iter(lambda: "" if (line := next(lines)) in ends else line, ""))

    def _ask(self, *command):
        print(shlex.join(command), file=self._client.stdin, flush=True)
        return self._answer()

    def text(self, *flags):
        return self._ask("capture-pane", "-p", *flags, "-t", self._terminal.id)

    def press(self, *keys):
        """Returns the time just before."""
        began = time.time()
        self._ask("send-keys", "-t", self._terminal.id, *keys)
        return began

    def shows(self, wanted, *flags):
        """Wait for a text, or for a test of the screen to pass. Returns the time."""
        deadline = time.monotonic() + PATIENCE / 5
        passes = wanted if callable(wanted) else lambda text: wanted in text
        while not passes(text := self.text(*flags)):
            assert time.monotonic() < deadline, f"waited for {wanted!r} on\n{text}"
            time.sleep(0.004)
        return time.time()

    def close(self):
        self._terminal.tmux("kill-server")
        self._client.communicate()


def cpu_seconds(processes):
    """With those of the children that have ended."""
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def megabytes(processes):
    """PSS, or the unshared memory where the system does not tell that."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.uss)
    return total / 10**6
