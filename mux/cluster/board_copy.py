"""`mux board copy`: moves a clone's own board to a server."""

import json
import re
import time
from contextlib import closing

from mux.admin import shutdown
from mux.config.sources import text_of
from mux.db import Board, connect
from mux.errors import BadInput
from mux.tasks import actors
from mux.util.files import private_dir, write_private
from mux.workspace import Workspace


def to_server(ws: Workspace, url: str) -> tuple[str, int]:
    """Move the board. `ws` must not have opened its board yet. Agents keep running meanwhile.

    Returns the address without its password, and the number of tasks.
    """
    actors.require_user(actors.by_environment(ws), "move the board")
    address, file = (
        connect.with_password(ws.state, connect.parse(url, "that")),
        ws.state / connect.FILE,
    )
    if not file.exists():
        raise BadInput("this clone has no board of its own", "To use a server's, set `board`.")
    with closing(Board(file)) as own, closing(connect.connect(ws.state, address)) as shared:
        shutdown.end_supervisor(ws)
        try:
            with own.moving_to(shared):
                (ws.state / connect.RECORD).unlink(missing_ok=True)
                connect.bind(ws.state, address, shared)
                others = re.sub(r"(?m)^board\s*=.*\n", "", text_of(ws.sources.private))
                write_private(ws.sources.private, f"board = {json.dumps(address.url)}\n{others}")
            number = len(shared.cards())
        except BaseException:
            if own.needs_supervisor():
                ws.wake_supervisor()
            raise
    aside = private_dir(ws.state / time.strftime("moved-%Y%m%d-%H%M%S"))
    for path in (*ws.state.glob(f"{connect.FILE}*"), *ws.state.glob("backups")):
        path.rename(aside / path.name)
    return address.url, number
