"""Keeps the machine from sleeping while agents work, where the system offers that."""

import subprocess
import time
from subprocess import DEVNULL, PIPE

from mux.util import system

_RETRY_AFTER = 300.0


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
            if command := system.sleep_inhibitor():
                self._child = subprocess.Popen(
                    [*command, "cat"], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
                )
            else:
                self._not_before = time.monotonic() + _RETRY_AFTER
