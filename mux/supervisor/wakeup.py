"""The FIFO by which commands and hooks wake the supervisor, and know that there is one."""

import os
import select
from contextlib import suppress
from typing import Self

from mux.util import process, system
from mux.util.files import write_json, write_private
from mux.workspace import Workspace


class WakeupFifo:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._descriptor: int | None = None

    def __enter__(self) -> Self:
        started = process.started_at(os.getpid())
        write_json(self._ws.state / "supervisor.started", started)
        write_private(self._ws.state / "supervisor.pid", str(os.getpid()))
        self._ws.record_supervisor()
        self.listen()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_listening()
        (self._ws.state / "supervisor.pid").unlink(missing_ok=True)

    def listen(self) -> None:
        with suppress(FileExistsError):
            system.make_fifo(self._ws.wakeup_fifo)
        # Open for writing too, or reads would return EOF whenever the last writer closes it.
        self._descriptor = os.open(self._ws.wakeup_fifo, os.O_RDWR | os.O_NONBLOCK)

    def stop_listening(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def wait(self, seconds: float) -> bytes:
        """Wait for a wake-up; return the bytes written. Hooks write only a newline, others more."""
        assert self._descriptor is not None
        is_readable = select.select([self._descriptor], [], [], seconds)[0]
        return os.read(self._descriptor, 2**16) if is_readable else b""
