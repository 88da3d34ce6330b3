"""`python -m mux.supervisor REPOSITORY`. Commands start it; it ends when there is nothing to do."""

import os
import sys
from pathlib import Path

from mux.errors import MuxError, Taken
from mux.supervisor.bell import Bell
from mux.supervisor.door import Door
from mux.workspace import Workspace, ring

_SUCCESSION_PATIENCE = 30


def main(folder: str) -> None:
    if os.fork():
        os._exit(0)
    ws = Workspace.open(Path(folder))
    for _ in range(_SUCCESSION_PATIENCE * 5):
        if ring(ws.bell):
            return  # One is at work already.
        try:
            with ws.lock("the supervisor", patience=0.2), Bell(ws) as bell, Door(ws) as door:
                from mux.supervisor.loop import Supervisor  # Slow, so only once the post is won.

                Supervisor(ws, bell, door).run()
                return
        except Taken:
            continue  # Its holder is on the way in, or on the way out.


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except MuxError as error:
        sys.exit(f"the supervisor cannot go on: {error.message}")
