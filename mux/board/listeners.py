"""Wakes the screens when the board has been written to, so that none has to keep asking.

Each has a FIFO in one folder. A ring can be lost, so they still look now and then.
"""

import os
import select
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mux.files import private_dir, ring


def announce(folder: Path) -> None:
    with suppress(OSError):  # Nobody has ever listened, or this process may not write there.
        for fifo in folder.iterdir():
            if not fifo.name.startswith(".") and not ring(fifo):
                fifo.unlink(missing_ok=True)  # Its owner was killed.


def any_listens(folder: Path) -> bool:
    return any(ring(fifo, b"") for fifo in folder.glob("[!.]*"))


class Listener:
    """As a `threading.Event` that each write to the board sets."""

    def __init__(self, folder: Path) -> None:
        self._fifo = private_dir(folder) / os.urandom(8).hex()
        draft = self._fifo.with_name(f".{self._fifo.name}")  # With no reader yet, it looks dead.
        os.mkfifo(draft, 0o600)
        self._descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        draft.rename(self._fifo)
        self.on_close: Callable[[], object] = bool

    def set(self) -> None:
        ring(self._fifo)

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptor, 2**16)

    def wait(self, timeout: float) -> bool:
        return bool(select.select([self._descriptor], [], [], timeout)[0])

    def close(self) -> None:
        self.on_close()
        self._fifo.unlink(missing_ok=True)
        os.close(self._descriptor)
