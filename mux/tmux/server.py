"""Starts and stops mux's own tmux server, and sends commands to it."""

import os
import signal
import stat
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mux.errors import TmuxFailed
from mux.util import process, system, trace
from mux.util.files import read_json, write_json

OLDEST_TMUX = (3, 2)
TIMEOUT = 5.0
_SERVER_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TERMINFO", "TERMINFO_DIRS")


@dataclass(frozen=True)
class Record:
    socket: str
    pid: int
    started: float | None


def _run(
    args: list[str], timeout: float = TIMEOUT, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["tmux", "-u", *args],
            env=env,
            cwd="/",
            # Given a terminal, tmux refuses any command if it has no terminfo for $TERM.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            timeout=timeout,
            check=False,
        )
    except FileNotFoundError:
        hint = "Install tmux 3.2 or newer; see `mux doctor`."
        raise TmuxFailed("tmux is not installed", hint) from None
    except subprocess.TimeoutExpired:
        raise TmuxFailed("tmux does not answer", "Try again; see `mux doctor`.") from None


def send(socket: str, *commands: list[str]) -> list[str]:
    """Run the commands in one call to that server and return their lines, or raise."""
    args = ["-N", "-S", socket]
    for command in commands:
        trace.ran("tmux", command)
        # tmux takes an argument's final semicolon for the end of a command.
        args += [arg[:-1] + r"\;" if arg.endswith(";") else arg for arg in command] + [";"]
    answer = _run(args[:-1])
    if answer.returncode == 0:
        printed = answer.stdout.rstrip("\n")
        return printed.split("\n") if printed else []
    cause = " ".join(answer.stderr.split()) or f"exit code {answer.returncode}"
    raise TmuxFailed(f"tmux failed: {cause}", "Try again; see `mux doctor`.")


def socket_folder() -> Path:
    """The private folder for sockets. It is in /tmp, as a repository's path can be too long."""
    folder = Path(f"/tmp/mux-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise TmuxFailed(f"{folder} is not private to you", "Remove it, then try again.")
    return folder


def start_at(socket: str, variables: dict[str, str]) -> int:
    """Start a server with mux's settings and little of the environment, and return its pid."""
    env = {name: os.environ[name] for name in _SERVER_VARIABLES if name in os.environ}
    config = str(Path(__file__).with_name("tmux.conf"))
    start = ["start-server", ";", "display-message", "-p", "#{pid}"]
    answer = _run(["-S", socket, "-f", config, *start], 4 * TIMEOUT, env | variables)
    if answer.returncode or not answer.stdout.strip().isdigit():
        raise TmuxFailed("tmux did not start", "See `mux doctor`.", output=answer.stderr)
    return int(answer.stdout)


class Server:
    def __init__(self, state: Path) -> None:
        self._record_file = state / "tmux.json"
        self._no_keychain_file = state / "tmux.no-keychain"
        self._mark = f"tmux:{state}"

    def record(self) -> Record | None:
        """The record of the last server started, or None if its process has ended."""
        if (saved := read_json(self._record_file)) is None:
            return None
        record = Record(**saved)
        return record if process.is_alive(record.pid, record.started) else None

    @property
    def lacks_keychain(self) -> bool:
        """Whether it runs without a Mac's keychain. Its panes stay in the session it began in."""
        return bool(read_json(self._no_keychain_file) and self.record())

    def running(self) -> Record:
        if record := self.record():
            return record
        raise TmuxFailed("mux's tmux server is not running", "`mux resume` brings agents back.")

    def ask(self, *commands: list[str]) -> list[str]:
        """Run the commands in one call and return their lines, or raise."""
        record = self.running()
        if not Path(record.socket).exists():
            self._recreate_socket(Path(record.socket))
        return send(record.socket, *commands)

    def signal(self, number: int) -> None:
        if record := self.record():
            with suppress(ProcessLookupError):  # It ended just now.
                os.kill(record.pid, number)

    def start(self) -> Record:
        """Start the server unless it runs. Call this under the tmux lock."""
        if record := self.record():
            return record
        # A new name each time, since another program may now be listening on the old socket.
        socket = str(socket_folder() / os.urandom(8).hex())
        pid = start_at(socket, {process.MARK: self._mark})
        record = Record(socket, pid, process.started_at(pid))
        write_json(self._no_keychain_file, system.lacks_keychain())
        write_json(self._record_file, record)
        return record

    def stop(self) -> None:
        """End the server, even one whose starter was killed before it could be recorded.

        Call this under the tmux lock.
        """
        record = self.record()
        process.end_trees([record.pid] if record else [], [self._mark])
        if record:
            Path(record.socket).unlink(missing_ok=True)

    def _recreate_socket(self, socket: Path) -> None:
        """Make tmux recreate its socket, after a clean-up of /tmp has removed it."""
        socket_folder()
        self.signal(signal.SIGUSR1)
        deadline = time.monotonic() + 1
        while not socket.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
