"""The demo: scripted agents in a scratch project."""

import time
from collections.abc import Callable

from mux.admin.demo import project
from mux.commands.base import command
from mux.commands.context import Context
from mux.model import Event


@command("demo", first=None)
def play(
    ctx: Context, board: Callable[[Context, str], None] | None, show: Callable[[Event], None]
) -> None:
    """Open `board` on the project, with a banner. Without one, `show` each event to the end."""
    ctx.tell(project.BANNER)
    with project.running_demo() as ws:
        if board:
            board(Context(ws), project.BANNER)
            return
        cursor, played = 0, False
        while not played:
            time.sleep(0.2)
            played = project.has_finished(ws)
            for event in ws.board.events.since(cursor):
                cursor = event.id
                show(event)
