"""Wakes the UIs after each write to the board, so that they need not poll quickly.

Each listener has a FIFO in one folder. A wake-up can be lost, so they still poll now and then.
"""

import os
import select
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mux.util import system
from mux.util.files import private_dir, wake


def announce(folder: Path) -> None:
    with suppress(OSError):  # Nobody has ever listened, or this process may not write there.
        for fifo in folder.iterdir():
            if not fifo.name.startswith(".") and not wake(fifo):
                fifo.unlink(missing_ok=True)  # Its owner was killed.


def has_listeners(folder: Path) -> bool:
    return any(wake(fifo, b"") for fifo in folder.glob("[!.]*"))


class Listener:
    """Works like a `threading.Event` that is set by each write to the board."""

    def __init__(self, folder: Path) -> None:
        self._fifo = private_dir(folder) / os.urandom(8).hex()
        draft = self._fifo.with_name(f".{self._fifo.name}")  # With no reader yet, it looks dead.
        system.make_fifo(draft)
        self._descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        draft.rename(self._fifo)
        self.on_close: Callable[[], object] = bool

    def set(self) -> None:
        wake(self._fifo)

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptor, 2**16)

    def wait(self, timeout: float) -> bool:
        return bool(select.select([self._descriptor], [], [], timeout)[0])

    def close(self) -> None:
        self.on_close()
        self._fifo.unlink(missing_ok=True)
        os.close(self._descriptor)
