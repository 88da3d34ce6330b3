"""What the screen knows of the board: one reading, taken in a thread and then left unchanged."""

import time
from dataclasses import dataclass, field

from mux.errors import MuxError
from mux.landing import queue
from mux.model import CLOSED, STARTED, UNSTARTED, Card, Landing, Operation, Status
from mux.text import one_line
from mux.workspace import Workspace

CLOSED_SHOWN = 50
_UPKEEP_EVERY = 5.0


@dataclass(frozen=True)
class Item:
    """A card, and what is being done to it.

    `busy` names a change that this screen has asked for. `failure` is that of the last landing,
    for as long as the card asks for attention because of it.
    """

    card: Card
    landing: Landing | None = None
    failure: Landing | None = None
    busy: str | None = None

    @property
    def id(self) -> int:
        return self.card.task.id

    @property
    def running(self) -> bool:
        return bool(self.card.status and self.card.run and self.card.run.live)

    @property
    def problem(self) -> MuxError | None:
        """Why the card needs the user, at full length."""
        if self.landing or self.busy or not self.card.attention:
            return None
        return (self.failure and queue.failure_of(self.failure)) or MuxError(self.card.attention)


@dataclass(frozen=True)
class Reading:
    cursor: int = -1
    items: dict[int, Item] = field(default_factory=dict)
    undoable: list[Operation] = field(default_factory=list)


def read_board(ws: Workspace) -> Reading:
    board = ws.board
    with board.transaction(write=False):
        cards = board.cards(*UNSTARTED, *STARTED) + board.cards(*CLOSED, latest=CLOSED_SHOWN)
        queued = {landing.task_id: landing for landing in board.landings.queued()}
        items = [Item(card, queued.get(card.task.id), _failure(ws, card)) for card in cards]
        return Reading(
            board.events.cursor(),
            {item.id: item for item in items},
            board.operations.undoable(limit=2 * CLOSED_SHOWN),
        )


def _failure(ws: Workspace, card: Card) -> Landing | None:
    last = ws.board.landings.last_for(card.task.id) if card.attention else None
    return last if last and last.exit_code and one_line(last.result) == card.attention else None


class Follower:
    """Reads the board only when its cursor has moved, and sees that a supervisor keeps it true."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._last = Reading()
        self._starting = False
        self._upkeep_due = 0.0

    def __call__(self) -> Reading:
        board = self._ws.board
        if time.monotonic() >= self._upkeep_due:
            self._upkeep_due = time.monotonic() + _UPKEEP_EVERY
            board.tasks.expire_leases()
            if board.runs.any_live() or board.landings.queued() or board.operations.open():
                self._ws.wake_supervisor()
        # The steps of a start are not events.
        if self._starting or board.events.cursor() != self._last.cursor:
            self._last = read_board(self._ws)
            items = self._last.items.values()
            self._starting = any(item.card.status is Status.STARTING for item in items)
        return self._last
