"""The board as a front end shows it: an immutable copy, read in a background thread."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

from mux.errors import MuxError
from mux.model import CLOSED, OPEN, WARNING, Card, Event, Landing, RunOrder, Status
from mux.model.machines import Machine
from mux.model.operations import Operation
from mux.tasks import transitions
from mux.views import inbox, lookup, notifications, recap, repositories, screen_settings
from mux.views.inbox import Entry
from mux.views.screen_settings import ScreenSettings
from mux.workspace import Workspace

CLOSED_SHOWN = 50
_OPERATIONS_SHOWN = 200
_RECENT_EVENTS = 500
_UPKEEP_EVERY, _QUIET_READ_EVERY, _NOTE_VISIT_EVERY = 5.0, 1.0, 60.0
_QUIET_READ_FOR_EACH = 0.2
"""Seconds for each agent at work. The supervisor reads their usage no more often than that."""


@dataclass(frozen=True)
class TaskRef:
    """A task of one repository. As text it is its id, after a `prefix` like "shop:" if any."""

    ws: Workspace
    id: int
    prefix: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.prefix}{self.id}"

    def __lt__(self, other: "TaskRef") -> bool:
        return (self.ws.name, self.id) < (other.ws.name, other.id)

    def beside(self, task_id: int) -> "TaskRef":
        """Another task of the same repository."""
        return TaskRef(self.ws, task_id, self.prefix)


@dataclass(frozen=True)
class Item:
    """A card, and what is being done to it.

    `busy` names a change that this front end has requested. `failure` is the last landing, while
    the card is flagged because it failed. `entry` is the card's inbox entry. With
    `needs_approval`, it lands only once the reviewers approve.
    """

    card: Card
    landing: Landing | None = None
    failure: Landing | None = None
    entry: Entry | None = None
    needs_approval: bool = False
    busy: str | None = None
    marked: bool = False
    ws: Workspace | None = None
    prefix: str = ""

    @cached_property
    def ref(self) -> TaskRef:
        assert self.ws, "it was read from a board"
        return TaskRef(self.ws, self.id, self.prefix)

    @property
    def name(self) -> str:
        """Its id, as it is shown."""
        return f"{self.prefix}{self.id}"

    @property
    def id(self) -> int:
        return self.card.task.id

    @property
    def running(self) -> bool:
        return bool(self.card.status and self.card.run and self.card.run.live)

    @property
    def problem(self) -> MuxError | None:
        """Why the card needs the user, at full length."""
        if self.landing or self.busy or not self.card.attention or inbox.is_healing(self.card):
            return None
        return (self.failure and self.failure.failure) or MuxError(self.card.attention)


@dataclass(frozen=True)
class BoardOverview:
    """One read of the board. `slots` is None without autostart. `notified_at`: the last notice."""

    cursor: int = -1
    items: dict[int, Item] = field(default_factory=dict)
    inbox: list[Entry] = field(default_factory=list)
    undoable: list[Operation] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    slots: int | None = None
    holdup: str | None = None
    warning: Event | None = None
    notified_at: float | None = None
    machines: list[Machine] = field(default_factory=list)
    machine: str | None = None
    is_unwatched: bool = False
    overall_slots: int | None = None


def read_board(
    ws: Workspace, *, is_unwatched: bool = False, settings: ScreenSettings | None = None
) -> BoardOverview:
    """With `is_unwatched`, it needs a supervisor and has none, so no status is trusted."""
    board, settings = ws.board, settings or screen_settings.of(ws.settings())
    with board.transaction(write=False):
        cards = board.cards(*OPEN) + board.cards(*CLOSED, latest=CLOSED_SHOWN)
        cards = repositories.doubted(ws, cards) if is_unwatched else cards
        queued = {landing.task_id: landing for landing in board.landings.queued(anywhere=True)}
        entries = {entry.task_id: entry for entry in inbox.entries(ws, cards)}
        cards += map(board.card, entries.keys() - {card.task.id for card in cards})
        items = {}
        for card in cards:
            task_id, failure = card.task.id, board.landings.flagged_for(card.task)
            is_gated = settings.has_gate and not (card.task.parent or card.task.read_only)
            items[task_id] = Item(
                card, queued.get(task_id), failure, entries.get(task_id), is_gated, ws=ws
            )
        return BoardOverview(
            board.events.cursor(),
            items,
            list(entries.values()),
            board.operations.all_undoable(_OPERATIONS_SHOWN),
            board.operations.latest(_OPERATIONS_SHOWN),
            order.slots if (order := board.orders.get(RunOrder)) else None,
            lookup.holdup(ws, cards),
            board.events.last_of(WARNING, among=_RECENT_EVENTS),
            machines=board.machines.all() if ws.address else [],
            machine=board.machine,
            is_unwatched=is_unwatched,
            overall_slots=settings.overall_slots if order else None,
        )


def outcomes_of(ws: Workspace, queued: list[Landing]) -> tuple[list[Landing], list[MuxError]]:
    """These landings as they are now, and the errors of those that failed."""
    ended = [ws.board.landings.get(landing.id) for landing in queued]
    return ended, [failure for row in ended if (failure := row.failure)]


class Follower:
    """Rereads the board when it has new events. Unless it `only_looks`, it starts a supervisor.

    With `is_visit`, the user is assumed to be watching, so the next recap starts from now.
    """

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self.is_visit = self.only_looks = False
        self._last = BoardOverview()
        self._starting = False
        self._noted: object = None
        self._upkeep_due = self._quiet_read_due = 0.0

    def __call__(self) -> BoardOverview:
        ws, machines = self._ws, self._last.machines
        if self.only_looks:
            repositories.require_there(ws)
        elif self._last.is_unwatched:
            self._upkeep_due = 0
        if time.monotonic() >= self._upkeep_due:
            self._upkeep_due = time.monotonic() + _UPKEEP_EVERY
            self._keep_up()
            if ws.address:
                machines = ws.board.machines.all()
        is_unwatched = self.only_looks and repositories.is_unwatched(ws)
        was = _lost(self._last.machines), self._last.is_unwatched
        if (_lost(machines), is_unwatched) != was or self._is_behind():
            self._last = read_board(ws, is_unwatched=is_unwatched)
            items = self._last.items.values()
            working = sum(item.card.status is Status.WORKING for item in items)
            pause = max(_QUIET_READ_EVERY, _QUIET_READ_FOR_EACH * working)
            self._quiet_read_due = time.monotonic() + pause
            self._starting = any(item.card.status is Status.STARTING for item in items)
        elif machines != self._last.machines:
            self._last = replace(self._last, machines=machines)
        if (notified_at := notifications.last_notification(ws).at) != self._last.notified_at:
            self._last = replace(self._last, notified_at=notified_at)
        return self._last

    def _keep_up(self) -> None:
        ws = self._ws
        if not self.only_looks:
            transitions.expire_leases(ws.board)
            is_wanted = self._last.slots or ws.address  # To notify of other machines' tasks.
            if not ws.has_supervisor and (is_wanted or ws.board.needs_supervisor()):
                ws.wake_supervisor()
        if self.is_visit and self._noted != (visit := self._visit()):
            self._noted = visit
            recap.note_visit(ws)

    def _visit(self) -> tuple[int, float]:
        return self._ws.board.events.cursor(), time.time() // _NOTE_VISIT_EVERY

    def _is_behind(self) -> bool:
        """Whether to reread. Always during a start, which has no events; usage events can wait."""
        events, cursor = self._ws.board.events, self._last.cursor
        if self._starting or time.monotonic() >= self._quiet_read_due:
            return self._starting or events.cursor() != cursor
        return events.any_notable_after(cursor)


def _lost(machines: list[Machine]) -> set[str]:
    """The names of the lost machines. Losing one changes its cards without any event."""
    return {machine.name for machine in machines if machine.is_lost}
