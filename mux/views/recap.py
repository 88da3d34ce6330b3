"""What happened while the user was away from the board."""

import time
from dataclasses import dataclass

from mux.model import USER, Event
from mux.model.journal import QUIET_KINDS
from mux.util.files import read_json, write_json
from mux.workspace import Workspace

AWAY_AFTER = 600.0
_VISIT = "visit.json"
_MOST_EVENTS = 5000
_NEWS = ("added", "started", "done", "merged", "discarded", "sent back", "compaction")


@dataclass(frozen=True)
class Recap:
    """For each task, the latest notable event that the user did not cause; newest first."""

    left_at: float
    events: list[Event]


def note_visit(ws: Workspace) -> None:
    """Record that the user has seen the board as it is now."""
    write_json(ws.state / _VISIT, [time.time(), ws.board.events.cursor()])


def since_last_visit(ws: Workspace) -> Recap | None:
    """The recap, or None on the first visit, after a short absence or if nothing has happened."""
    if not (visit := read_json(ws.state / _VISIT)):
        return None
    left_at, cursor = visit
    if time.time() - left_at < AWAY_AFTER:
        return None
    events = ws.board.events.since(cursor, limit=_MOST_EVENTS, without=QUIET_KINDS)
    # A merge is news whoever asked for it: it can land long after the user has left.
    news = [e for e in events if e.kind in _NEWS and (e.actor != USER.name or e.kind == "done")]
    latest = {event.task_id: event for event in news}.values()
    if not any(event.actor != USER.name for event in events) and not latest:
        return None
    return Recap(left_at, sorted(latest, key=lambda event: -event.id))
