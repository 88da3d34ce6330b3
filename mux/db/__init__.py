"""All SQL. The board holds mux's state, and its events tell other processes of changes."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mux.db.backups import Backups
from mux.db.cards import read_cards
from mux.db.comments import Comments, SeenFiles
from mux.db.database import Database, placeholders
from mux.db.imports import Imports
from mux.db.journal import Events, Landings, Operations, Orders
from mux.db.listeners import has_listeners
from mux.db.notes import Handoffs, Notes
from mux.db.outbox import Outbox
from mux.db.plans import Plans
from mux.db.pulls import Pulls
from mux.db.reviews import Reviews
from mux.db.runs import Runs, Turns
from mux.db.spending import Calls, Spending
from mux.db.sqlite import Sqlite
from mux.db.tasks import Tasks
from mux.db.texts import Texts
from mux.db.timers import Timers
from mux.db.verdicts import PredictedConflicts, Verdicts
from mux.errors import BadInput
from mux.model import Card, State, Task

if TYPE_CHECKING:
    from mux.db.machines import Machines
    from mux.db.remote_calls import RemoteCalls


class Board:
    """One repository's board. Any thread may use it.

    On a shared board, queries for work in progress (live runs, open operations, queued landings,
    orders) default to this machine. Cards and history cover all machines.
    """

    def __init__(self, where: Path | Database) -> None:
        self._db = db = Sqlite(where) if isinstance(where, Path) else where
        self.name, self.machine, self.now = db.name, db.machine, db.now
        self.transaction, self.fence, self.duty = db.transaction, db.fence, db.duty
        self.skip_ids = db.skip_ids
        self.close, self.release = db.close, db.release
        self.announce, self.listen, self.version = db.announce, db.listen, db.version
        self.repository: Callable[[], str] = str
        """Gives the name of its repository."""
        self.events = Events(db)
        self.texts = Texts(db)
        self.timers = Timers(db)
        self.tasks = Tasks(db, self.events, self.texts)
        self.runs = Runs(db)
        self.turns = Turns(db)
        self.spending = Spending(db, self.events)
        self.calls = Calls(db, self.spending)
        self.outbox = Outbox(db, self.events, self.texts)
        self.operations = Operations(db)
        self.landings = Landings(db)
        self.verdicts = Verdicts(db)
        self.clashes = PredictedConflicts(db)
        self.reviews = Reviews(db)
        self.pulls = Pulls(db)
        self.comments = Comments(db, self.events)
        self.seen_files = SeenFiles(db)
        self.notes = Notes(db, self.events, self.texts)
        self.handoffs = Handoffs(db, self.texts)
        self.plans = Plans(db)
        self.imports = Imports(db)
        self.orders = Orders(db)
        self.backups = Backups(db, self.operations) if isinstance(db, Sqlite) else None

    @cached_property
    def machines(self) -> "Machines":
        """The table of machines. Only for a shared board."""
        from mux.db.machines import Machines

        return Machines(self._db)

    @cached_property
    def remote_calls(self) -> "RemoteCalls":
        from mux.db.remote_calls import RemoteCalls

        return RemoteCalls(self._db)

    def created_at(self) -> float:
        return float(self._db.query("SELECT min(at) FROM migrations")[0][0])

    def is_being_viewed(self) -> bool:
        """Whether a process on this machine, such as the TUI, is listening for changes."""
        return has_listeners(self._db.folder / "listeners")

    def is_elsewhere(self, task: Task) -> bool:
        return task.machine not in (None, self.machine)

    def moving_to(self, other: "Board") -> AbstractContextManager[None]:
        from mux.db.transfer import transfer_board

        return transfer_board(self._db, other._db)

    def on_exit(self) -> None:
        """Back up the board if needed. Call this before the process exits."""
        if self.backups:
            self.backups.on_exit()

    def check(self) -> None:
        """Read the whole board, and raise if any of it is damaged."""
        self._db.check()
        self.cards()

    def needs_supervisor(self) -> bool:
        """Whether there is anything for the supervisor to watch or finish."""
        if self.runs.need_watching():
            return True
        waiting = self.landings.queued() or self.operations.open() or self.pulls.watched()
        family = self.tasks.to_auto_close() or self.tasks.to_report() or self.tasks.any_delegated()
        reviews = self.reviews.unfinished() or self.reviews.driven()
        shared = self.machine and (self.tasks.any_on_this_machine() or self.operations.owed())
        serving = any(task.running_dev for task in self.tasks.with_dev())
        checks = self.tasks.being_checked()
        return bool(family or reviews or waiting or shared or serving or checks)

    def cards(self, *states: State, latest: int | None = None, here: bool = False) -> list[Card]:
        """The cards in those columns (default: all) by id, or the `latest` to get there.

        With `here`, cards on other machines are left out.
        """
        states = states or tuple(State)
        if latest is None:
            whose = self._db.here if here else "TRUE"
            return self._read_cards(f"state IN ({placeholders(states)}) AND {whose}", states)
        # One query per state: only then can SQLite use the index instead of sorting every task.
        sql = "SELECT state_at, id FROM tasks WHERE state = ? ORDER BY state_at DESC LIMIT ?"
        with self.transaction(write=False):
            rows = [tuple(row) for state in states for row in self._db.query(sql, (state, latest))]
            ids = [task_id for _, task_id in sorted(rows, reverse=True)[:latest]]
            cards = self.cards_of(ids)
        return sorted(cards, key=lambda card: -card.task.state_at)

    def cards_of(self, ids: Collection[int]) -> list[Card]:
        return self._read_cards(f"id IN ({placeholders(ids)})", [*ids]) if ids else []

    def cards_of_plan(self, plan_id: int) -> list[Card]:
        return self._read_cards("plan = ?", (plan_id,))

    def card(self, task_id: int) -> Card:
        for card in self._read_cards("id = ?", (task_id,)):
            return card
        raise BadInput(f"there is no task {task_id}", "`mux ls --all` lists the tasks.")

    def _read_cards(self, where: str, values: Sequence[object]) -> list[Card]:
        cards = read_cards(self._db, where, values)
        for card in cards:
            card.repo = self.repository()
        return cards
