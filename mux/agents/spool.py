"""A run's spool: a file for each payload, and an index that lists them in order.

hooks/signal.sh and `mux report` write it. The reader's position is an index offset that
is saved with the effects of what it read, so that each entry counts exactly once.
"""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mux.util.files import opened, wake, write_json, write_private

REPORT = "Report"
_LARGEST = 2**26


@dataclass(frozen=True)
class Entry:
    event: str
    at: float
    payload: dict[str, Any]


class Spool:
    def __init__(self, run_dir: Path) -> None:
        self.folder = run_dir / "spool"
        self._index = self.folder / "index"
        self._wakeup_fifo = run_dir.parents[2] / "bell"

    def size(self) -> int:
        try:
            return self._index.stat().st_size
        except FileNotFoundError:
            return 0

    def write(self, event: str, payload: dict[str, Any]) -> bool:
        """Add an entry and wake the supervisor. False if no supervisor is listening."""
        name = os.urandom(6).hex()
        write_json(self.folder / name, payload)
        with self._index.open("a", encoding="ascii") as index:
            index.write(f"{event} {name}\n")
        return wake(self._wakeup_fifo)

    def set_quiet(self, events: Collection[str]) -> None:
        """Have the hook wake no supervisor for these events."""
        file = self.folder.with_name("quiet")
        if events:
            write_private(file, " ".join(events) + "\n")
        else:
            file.unlink(missing_ok=True)

    def read(self, offset: int, but: Collection[str] = ()) -> tuple[list[Entry], int]:
        """The entries after `offset`, except those of the events in `but`, and the next offset."""
        lines, end = self._lines(offset)
        entries = []
        for event, file in lines:
            if event in but:
                continue
            try:
                payload = json.loads(_read(file).decode(errors="replace"))
                if isinstance(payload, dict):
                    entries.append(Entry(event, file.stat().st_mtime, payload))
            except (OSError, ValueError, RecursionError):
                continue  # Agents can write here, so skip anything that is not a valid payload.
        return entries, end

    def forget(self, start: int, end: int) -> None:
        """Remove the payloads between two offsets."""
        for _, file in self._lines(start, end - start)[0]:
            with suppress(OSError):
                file.unlink()

    def _lines(self, offset: int, size: int = _LARGEST) -> tuple[list[tuple[str, Path]], int]:
        if self.size() <= offset:
            return [], offset
        try:
            data = _read(self._index, offset, size)
        except OSError:
            return [], offset
        whole = data[: data.rfind(b"\n") + 1]
        pairs = [line.partition(" ")[::2] for line in whole.decode(errors="replace").splitlines()]
        named = [(event, name) for event, name in pairs if name.rstrip("_").isalnum()]
        return [(event, self.folder / name) for event, name in named], offset + len(whole)


def _read(file: Path, offset: int = 0, size: int = _LARGEST) -> bytes:
    """A sandboxed agent may have put a link or a FIFO there."""
    with opened(file, os.O_RDONLY | os.O_NOFOLLOW) as descriptor:
        return os.pread(
            descriptor, min(size, max(0, os.fstat(descriptor).st_size - offset)), offset
        )
