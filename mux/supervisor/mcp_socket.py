"""Holds the port of the MCP server, and starts that server when someone first connects.

The MCP SDK takes a second and much memory to load, so it is loaded only if an agent uses it.
"""

import os
import select
import socket
import subprocess
import sys
import threading
import time
import zlib
from contextlib import suppress
from itertools import chain
from typing import Self

from mux.agents import mcp_access
from mux.model.mcp import HOST
from mux.supervisor.jobs import log
from mux.workspace import Workspace

_PORTS = range(30_000, 32_768)  # Above the worktrees' ports, and below the ephemeral range.
_PORT_TIMEOUT = 8.0
"""How long to wait for a port that is taken: the server of a killed supervisor may be leaving."""
_RESTART_DELAY = 1.0


class McpSocket:
    """The listening socket. Its thread and the server end when the pipe `_alive` is closed."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._alive: int | None = None

    def __enter__(self) -> Self:
        self.keep(wanted=True)
        return self

    def __exit__(self, *_: object) -> None:
        self.keep(wanted=False)

    def keep(self, *, wanted: bool) -> None:
        if wanted and self._alive is None:
            watched, self._alive = os.pipe()
            threading.Thread(target=self._run, args=(watched,), daemon=True).start()
        elif not wanted and self._alive is not None:
            os.close(self._alive)
            self._alive = None

    def _run(self, watched: int) -> None:
        try:
            with self._listen() as listener:
                port = listener.getsockname()[1]
                mcp_access.record(self._ws, mcp_access.Address(port, os.getpid()))
                while watched not in select.select([watched, listener.fileno()], [], [])[0]:
                    self._serve(listener, watched)
                with suppress(OSError):  # The repository may be gone.
                    if mcp_access.recorded(self._ws):
                        mcp_access.record(self._ws, mcp_access.Address(port, None))
        except OSError as error:
            log.error("cannot offer the tools: %s", error)
        finally:
            os.close(watched)

    def _serve(self, listener: socket.socket, watched: int) -> None:
        """Connections queue up on the socket while no server runs, so a restart loses none."""
        descriptor = listener.fileno()
        command = [sys.executable, "-P", "-m", "mux.mcp", str(self._ws.home), str(descriptor)]
        if subprocess.run(command, stdin=watched, pass_fds=[descriptor], check=False).returncode:
            select.select([watched], [], [], _RESTART_DELAY)

    def _listen(self) -> socket.socket:
        if known := mcp_access.recorded(self._ws):
            deadline = time.monotonic() + _PORT_TIMEOUT
            while not (listener := _bound(known.port)) and time.monotonic() < deadline:
                time.sleep(0.05)
            if listener:
                return listener
            log.error(
                "port %d is taken, so the tools move; agents that run now need a `mux stop` and"
                " a `mux resume` to find them",
                known.port,
            )
        offset = zlib.crc32(os.fsencode(self._ws.state)) % len(_PORTS)
        for port in chain(_PORTS[offset:], _PORTS[:offset]):
            if listener := _bound(port):
                return listener
        raise OSError(f"no port is free on {HOST}")


def _bound(port: int) -> socket.socket | None:
    try:
        return socket.create_server((HOST, port), backlog=1024)
    except (OSError, OverflowError):
        return None
