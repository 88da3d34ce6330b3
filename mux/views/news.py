"""What is new on the shown boards since a screen last looked: notices and warnings."""

import time

from mux.model import Event
from mux.views.boards import Joined
from mux.workspace import Workspace


class News:
    """What a board has when it is first shown is not news."""

    def __init__(self) -> None:
        self._notified_at: dict[Workspace, float] = {}
        self._cursors: dict[Workspace, int] = {}
        self._since = time.time()

    def skip_notices(self) -> None:
        """Count the notices that have been sent so far as old."""
        self._since = time.time()

    def notified(self, reading: Joined) -> list[Workspace]:
        """The repositories whose supervisor has sent a notice."""
        told = {ws: board.notified_at or 0 for ws, board in reading.boards.items()}
        before, self._notified_at = self._notified_at, told
        return [ws for ws, at in told.items() if before.get(ws, at) != at and at > self._since]

    def warnings(self, reading: Joined) -> list[tuple[Workspace, Event]]:
        boards = reading.boards.items()
        before, self._cursors = self._cursors, {ws: board.cursor for ws, board in boards}
        last = ((ws, board.warning) for ws, board in boards if ws in before)
        return [(ws, warning) for ws, warning in last if warning and warning.id > before[ws]]
