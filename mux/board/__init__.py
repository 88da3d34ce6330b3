"""The only door to SQL: the board is the truth, and its events are the bus."""

from pathlib import Path

from mux.board.backups import Backups
from mux.board.calls import Calls
from mux.board.cards import read_cards
from mux.board.database import Database
from mux.board.gates import Clashes, Verdicts
from mux.board.journal import Events, Landings, Operations, Orders
from mux.board.notes import Handoffs, Notes
from mux.board.outbox import Outbox
from mux.board.plans import Plans
from mux.board.pulls import Pulls
from mux.board.reviews import Comments, SeenFiles
from mux.board.runs import Runs, Turns
from mux.board.spending import Spending
from mux.board.tasks import Tasks
from mux.board.texts import Texts
from mux.board.timers import Timers
from mux.board.votes import Reviews
from mux.errors import BadInput
from mux.model import Card, State


class Board:
    """One repository's board. Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._db = db = Database(path)
        self.transaction = db.transaction
        self.skip_ids = db.skip_ids
        self.close, self.release = db.close, db.release
        self.announce, self.listen, self.version = db.announce, db.listen, db.version
        self.events = Events(db)
        self.texts = Texts(db)
        self.timers = Timers(db)
        self.tasks = Tasks(db, self.events, self.texts, self.timers)
        self.runs = Runs(db)
        self.turns = Turns(db)
        self.spending = Spending(db, self.events)
        self.calls = Calls(db, self.spending)
        self.outbox = Outbox(db, self.events, self.texts)
        self.operations = Operations(db)
        self.landings = Landings(db)
        self.verdicts = Verdicts(db)
        self.clashes = Clashes(db)
        self.reviews = Reviews(db)
        self.pulls = Pulls(db)
        self.comments = Comments(db)
        self.seen_files = SeenFiles(db)
        self.notes = Notes(db, self.events, self.texts)
        self.handoffs = Handoffs(db, self.texts)
        self.plans = Plans(db)
        self.orders = Orders(db)
        self.backups = Backups(db, self.operations)

    def check(self) -> None:
        """Read the whole file, and raise if any of it is damaged."""
        self._db.check()
        self.cards()

    def needs_supervisor(self) -> bool:
        """Whether anything is under way that it has to watch or finish."""
        waiting = self.landings.queued() or self.operations.open() or self.pulls.watched()
        family = self.tasks.to_hand_in() or self.tasks.to_report() or self.tasks.any_delegated()
        reviews = self.reviews.unfinished() or self.reviews.driven()
        return bool(self.runs.need_watching() or family or reviews or waiting)

    def cards(self, *states: State, latest: int | None = None) -> list[Card]:
        """The cards in those columns (default: all) by id, or the `latest` to get there."""
        states = states or tuple(State)
        if latest is None:
            return read_cards(self._db, f"state IN ({', '.join('?' * len(states))})", states)
        # Column by column, since only then does the index spare SQLite a sort of them all.
        sql = "SELECT state_at, id FROM tasks WHERE state = ? ORDER BY state_at DESC LIMIT ?"
        with self.transaction(write=False):
            rows = [tuple(row) for state in states for row in self._db.query(sql, (state, latest))]
            ids = [task_id for _, task_id in sorted(rows, reverse=True)[:latest]]
            cards = read_cards(self._db, f"id IN ({', '.join('?' * len(ids))})", ids)
        return sorted(cards, key=lambda card: -card.task.state_at)

    def cards_of_plan(self, plan_id: int) -> list[Card]:
        return read_cards(self._db, "plan = ?", (plan_id,))

    def card(self, task_id: int) -> Card:
        for card in read_cards(self._db, "id = ?", (task_id,)):
            return card
        raise BadInput(f"there is no task {task_id}", "`mux ls --all` lists the tasks.")


__all__ = ["Board"]
