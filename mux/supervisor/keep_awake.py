"""Keeps the machine from sleeping while agents work, where the system offers that."""

import shutil
import subprocess
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

_SYSTEMD_RUNS = Path("/run/systemd/system")
_RETRY_AFTER = 300.0


def _inhibitor() -> list[str] | None:
    """A command prefix that prevents sleep for as long as the command after it runs."""
    if shutil.which("caffeinate"):
        return ["caffeinate", "-i"]
    if _SYSTEMD_RUNS.is_dir() and shutil.which("systemd-inhibit"):
        return ["systemd-inhibit", "--what=idle:sleep", "--who=mux", "--why=Agents are working"]
    return None


class SleepInhibitor:
    """Prevents sleep. The inhibitor wraps `cat` on a pipe, so it always ends with this process."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._not_before = 0.0

    def keep(self, wanted: bool) -> None:
        if self._child and self._child.stdin:
            has_ended = self._child.poll() is not None
            if has_ended and not self._child.stdin.closed:  # It was refused, as over SSH.
                self._not_before = time.monotonic() + _RETRY_AFTER
            if has_ended or not wanted:
                self._child.stdin.close()
            if has_ended:
                self._child = None
        elif wanted and time.monotonic() >= self._not_before:
            if command := _inhibitor():
                self._child = subprocess.Popen(
                    [*command, "cat"], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
                )
            else:
                self._not_before = time.monotonic() + _RETRY_AFTER
