"""Records what the holder of the landing lock is doing, and tells those who wait for it."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mux.errors import Busy
from mux.locks import Lock
from mux.util.files import write_json
from mux.util.text import duration, listing
from mux.workspace import Workspace

_WANTED = "landing-wanted"
_REPORT_AFTER = 2.0
"""A step is reported to a waiting command only after this many seconds."""


@dataclass(frozen=True)
class Step:
    name: str
    task_ids: list[int]
    began: float

    def __str__(self) -> str:
        whose = f" of {name_tasks(self.task_ids)}" if self.task_ids else ""
        hint = f"; `mux discard {self.task_ids[0]}` ends it" if len(self.task_ids) == 1 else ""
        return f"{self.name}{whose}, which began {duration(time.time() - self.began)} ago{hint}"


def name_tasks(task_ids: Sequence[int]) -> str:
    return f"task{'s' * (len(task_ids) > 1)} {listing(task_ids)}"


def begin(ws: Workspace, name: str, task_ids: Sequence[int] = ()) -> None:
    """Record the next step. Needs the landing lock."""
    write_json(_file(ws), Step(name, list(task_ids), time.time()))


def end(ws: Workspace) -> None:
    _file(ws).unlink(missing_ok=True)


def is_recorded(ws: Workspace) -> bool:
    """Whether a step is on record. To a new lock holder, it means the last was interrupted."""
    return _file(ws).exists()


def ask_for_lock(ws: Workspace) -> None:
    """Have a background check give up the landing lock. Call this while waiting for it."""
    (ws.state / _WANTED).touch(0o600)


def is_wanted(ws: Workspace, since: float) -> bool:
    """Whether anyone has asked for the landing lock since that moment."""
    with suppress(FileNotFoundError):
        return since < (ws.state / _WANTED).stat().st_mtime < time.time() + 1
    return False


class WaitReporter:
    """Says what a command is waiting for, once for each slow step."""

    def __init__(self, ws: Workspace, tell: Callable[[str], None]) -> None:
        self._ws, self._tell = ws, tell
        self._unknown = Step("another mux command that uses the merge queue", [], time.time())
        self._told: Step | None = None

    def report(self) -> None:
        ask_for_lock(self._ws)
        try:
            step = Step(**json.loads(_file(self._ws).read_bytes()))
        except (FileNotFoundError, ValueError):  # The holder is not a batch, or is an older mux.
            step = self._told or self._unknown
        if step != self._told and time.time() - step.began >= _REPORT_AFTER:
            self._told = step
            self._tell(f"waiting for {step}")


@contextmanager
def landing_lock(ws: Workspace, tell: Callable[[str], None]) -> Iterator[None]:
    """Hold the landing lock. While waiting for it, report what its holder is doing."""
    waiter = WaitReporter(ws, tell)
    with ExitStack() as held:
        while True:
            with suppress(Busy):
                held.enter_context(ws.lock(Lock.LANDING, timeout=0.2))
                break
            waiter.report()
        yield


def _file(ws: Workspace) -> Path:
    return ws.state / "landing"
