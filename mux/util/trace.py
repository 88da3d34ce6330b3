"""A log of the commands that mux ran to change something. What only reads is left out."""

import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from mux.util.text import one_line

_FILE = "commands.log"
_LARGEST = 2**19
_READING = (
    "cat-file", "check-", "config", "diff", "for-each-ref", "log", "ls-", "merge-base", "rev-",
    "show", "symbolic-ref", "var", "capture-pane", "display-message", "list-",
)  # fmt: skip
_recording: ContextVar[tuple[Path, str] | None] = ContextVar("recording", default=None)


class Ran(NamedTuple):
    at: float
    purpose: str
    command: str


def record(state: Path, purpose: str) -> None:
    """Log what this thread runs from now on."""
    _recording.set((state / _FILE, purpose))


def ran(program: str, args: Sequence[str]) -> None:
    if (recorded := _recording.get()) is None:
        return
    verb = next((arg for arg in args if not arg.startswith("-") and "=" not in arg), "")
    if program in ("git", "tmux") and (verb.startswith(_READING) or "list" in args[:2]):
        return
    path, purpose = recorded
    line = f"{time.time():.0f}\t{purpose}\t{one_line(shlex.join([program, *args]), 500)}\n"
    with suppress(OSError):  # A full disk must not fail the command for its log's sake.
        with path.open("a", encoding="utf-8") as log:
            log.write(line)
            is_full = log.tell() > _LARGEST
        if is_full:
            path.replace(path.with_suffix(".old"))


def recent(state: Path, limit: int = 1000) -> list[Ran]:
    """The newest first."""
    lines = []
    for path in ((state / _FILE).with_suffix(".old"), state / _FILE):
        with suppress(FileNotFoundError):
            lines += path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
    rows = (line.split("\t") for line in reversed(lines[-limit:]))
    return [Ran(int(row[0]), *row[1:]) for row in rows if len(row) == 3 and row[0].isdecimal()]
