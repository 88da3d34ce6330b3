"""Keeps the login that a sandbox has bound equal to the user's.

A refresh token works once, so all must share one file. But Claude Code saves it by replacing the
file, which leaves a running sandbox with the old one. From then on, the newer text is copied over.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mux.model import Run
from mux.util import process
from mux.util.files import opened, read_json, write_json
from mux.workspace import Workspace

_RECORD = "sandbox.json"
_LARGEST = 2**20


def record(run_dir: Path, logins: Iterable[Path]) -> None:
    write_json(run_dir / _RECORD, {str(login): _identity(login.stat()) for login in logins})


def is_sandboxed(run_dir: Path) -> bool:
    return (run_dir / _RECORD).exists()


class Logins:
    """The supervisor's part. While no file has been replaced, it costs one `stat` for each."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._bound: dict[int, dict[str, list[int]]] = {}

    def follow(self, runs: Iterable[Run]) -> None:
        known, self._bound = self._bound, {}
        for run in runs:
            if (bound := known.get(run.id)) is None:
                bound = read_json(self._ws.run_dir(run.task_id, run.id) / _RECORD) or {}
            self._bound[run.id] = bound
            for login, identity in bound.items():
                with suppress(OSError, ValueError):  # It has ended, or a file is being written.
                    if run.pid and _identity(Path(login).stat()) != identity:
                        _equalise(login, process.past_sandbox(run.pid), identity)


def _equalise(login: str, pid: int, identity: list[int]) -> None:
    with opened(login, os.O_RDWR) as users, opened(f"/proc/{pid}/root{login}", os.O_RDWR) as bound:
        if _identity(os.fstat(bound)) != identity:
            return
        (old_time, old), (time, new) = sorted((os.fstat(f).st_mtime_ns, f) for f in (users, bound))
        if old_time != time and json.loads(text := os.read(new, _LARGEST)):
            os.ftruncate(old, os.write(old, text))
            os.utime(old, ns=(time, time))


def _identity(status: os.stat_result) -> list[int]:
    return [status.st_dev, status.st_ino]
