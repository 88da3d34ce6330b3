"""`python -m mux.supervisor REPOSITORY`. Commands start it; it ends when there is nothing to do."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from mux.errors import Busy, MuxError
from mux.locks import Lock
from mux.supervisor.mcp_socket import McpSocket
from mux.supervisor.wakeup import WakeupFifo
from mux.util.files import wake
from mux.workspace import Workspace

_TAKEOVER_TIMEOUT = 30


def main(folder: str) -> None:
    if os.fork():
        os._exit(0)
    ws = Workspace.open(Path(folder))
    for _ in range(_TAKEOVER_TIMEOUT * 5):
        if wake(ws.wakeup_fifo):
            if not ws.has_outdated_supervisor:
                return  # A supervisor is running already.
            _end_predecessor(ws)
        try:
            with (
                ws.lock(Lock.SUPERVISOR, timeout=0.2),
                WakeupFifo(ws) as wakeup,
                McpSocket(ws) as mcp_socket,
            ):
                from mux.supervisor.loop import Supervisor  # Slow, so only once we hold the lock.

                Supervisor(ws, wakeup, mcp_socket).run()
                return
        except Busy:
            continue  # The lock's holder is starting or exiting.


def _end_predecessor(ws: Workspace) -> None:
    """Terminate an outdated supervisor. Agents keep running, and its operations are recovered."""
    from mux.admin.shutdown import supervisor_pid

    if pid := supervisor_pid(ws):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (MuxError, OSError) as error:  # The next command starts another.
        sys.exit(f"the supervisor cannot go on: {error}")
