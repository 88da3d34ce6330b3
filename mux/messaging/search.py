"""Adds an agent's screens to the texts that a search finds."""

import time

from mux.model import Kind
from mux.util.text import searchable
from mux.workspace import Workspace


def index_screen(ws: Workspace, task_id: int, screen: str) -> None:
    """Index the lines not seen on the task's earlier screens. The caller must hide secrets."""
    lines = (" ".join(line.split()) for line in searchable(screen).splitlines())
    worded = dict.fromkeys(line for line in lines if any(map(str.isalnum, line)))
    known = set("\n".join(ws.board.texts.of_task(task_id, Kind.SCREEN)).splitlines())
    if fresh := [line for line in worded if line not in known]:
        # In parts, so that a long screen is kept whole and a hit ranks by its own surroundings.
        with ws.board.transaction():
            for start in range(0, len(fresh), 100):
                key, part = f"{task_id} {time.time()} {start}", fresh[start : start + 100]
                ws.board.texts.put(Kind.SCREEN, key, "\n".join(part), task_id)
