"""The boards that a front end follows, of one repository or of all, joined into one reading."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from mux.errors import MuxError
from mux.model import Need
from mux.model.operations import Operation, default_undo
from mux.model.tree import as_trees
from mux.user_state import repositories as user_list
from mux.views import quotas, recap, repositories
from mux.views.background import Poll, as_problem
from mux.views.overview import BoardOverview, Follower, Item, TaskRef
from mux.views.recap import Recap
from mux.workspace import Workspace

_LIST_EVERY = 5.0
_SLOWEST_OWN, _SLOWEST_OTHER = 5.0, 15.0
"""Seconds between readings of a quiet board. A write to it is announced, and read at once."""


@dataclass(frozen=True)
class Joined:
    """The boards that are shown. `inbox` has the tasks that need the user, most urgent first.

    `elsewhere` counts those of the boards that are not shown. `troubles` has a line for each
    repository that cannot be read and each limit that holds cards back. `problem` is the error of
    the one that is shown alone.
    """

    boards: dict[Workspace, BoardOverview] = field(default_factory=dict)
    items: dict[TaskRef, Item] = field(default_factory=dict)
    inbox: list[Item] = field(default_factory=list)
    recaps: dict[Workspace, Recap] = field(default_factory=dict)
    alone: Workspace | None = None
    is_read: bool = False
    elsewhere: int = 0
    troubles: list[str] = field(default_factory=list)
    problem: MuxError | None = None
    accounts: list[quotas.Account] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.alone.name if self.alone else "all repositories"

    @property
    def is_all(self) -> bool:
        return self.alone is None

    @property
    def slots(self) -> int:
        """How many agents autostart may have at work."""
        slots = sum(board.slots or 0 for board in self.boards.values())
        return min([slots, *(board.overall_slots or slots for board in self.boards.values())])

    def ref(self, ws: Workspace, task_id: int) -> TaskRef:
        return TaskRef(ws, task_id, f"{ws.name}:" * self.is_all)

    def operations(self) -> list[tuple[TaskRef, Operation]]:
        """The history of all boards, newest first."""
        found = [
            (self.ref(ws, o.task_id), o) for ws, b in self.boards.items() for o in b.operations
        ]
        return sorted(found, key=lambda each: -each[1].created_at) if self.is_all else found

    def default_undo(self) -> tuple[TaskRef, Operation] | None:
        """What an undo with nothing chosen takes back: the newest of what each board would."""
        last = ((ws, default_undo(board.undoable)) for ws, board in self.boards.items())
        found = [(self.ref(ws, each.task_id), each) for ws, each in last if each]
        return max(found, key=lambda each: each[1].created_at, default=None)


def in_trees(items: Iterable[Item]) -> dict[TaskRef, str]:
    """The tasks in tree order, each with the lines in front of it."""
    return as_trees({item.ref: item.ref.beside(item.card.task.parent or 0) for item in items})


def after(inbox: list[Item], task: TaskRef | None) -> Item | None:
    """The entry after the task's, wrapping around; or the first entry, if the task has none."""
    refs = [item.ref for item in inbox]
    return inbox[(refs.index(task) + 1) % len(refs) if task in refs else 0] if inbox else None


def next_review(inbox: list[Item], task: TaskRef) -> Item | None:
    """The next entry that is ready for review, other than the given task's."""
    following = after([i for i in inbox if i.entry and i.entry.need is Need.REVIEW], task)
    return following if following and following.ref != task else None


@dataclass
class _Followed:
    """One repository. It is `opening_since` until its first reading or its first trouble."""

    follower: Follower
    poll: Poll[BoardOverview] | None = None
    reading: BoardOverview | None = None
    trouble: MuxError | None = None
    recap: Recap | None = None
    opening_since: float | None = None
    named: tuple[object, str, Sequence[Item]] = (None, "", ())
    """The items of that reading, with that prefix."""


class Boards:
    """Follows `home` and, `with_others`, each listed repository, in threads of their own.

    `alone` is the one that is shown, or None for all. Only that one gets a supervisor started.
    With `is_visit`, the user is assumed to be watching those that are shown.
    """

    def __init__(
        self,
        home: Workspace | None,
        *,
        with_others: bool,
        show_all: bool,
        is_visit: bool = False,
    ) -> None:
        self.home, self.with_others, self._is_visit = home, with_others, is_visit
        self.alone = None if show_all else home
        self._followed: dict[Workspace, _Followed] = {}
        self._changed: Callable[[], object] = bool
        self._stopped = threading.Event()
        self._has_list = not with_others
        self._accounts: list[quotas.Account] = []
        self._lock = threading.RLock()
        self._stopped.set()
        if home:
            self._add(home).recap = (
                recap.since_last_visit(home) if is_visit and self.alone else None
            )

    @property
    def every(self) -> list[Workspace]:
        """The repositories that can be read, by name."""
        with self._lock:
            found = [ws for ws, each in self._followed.items() if each.reading or ws is self.alone]
        return sorted(found, key=lambda ws: ws.name.casefold())

    def show(self, alone: Workspace | None) -> None:
        with self._lock:
            self.alone = alone
            for ws, each in self._followed.items():
                self._set_role(ws, each)
                if each.poll:
                    each.poll.poke()

    def start(self, changed: Callable[[], object]) -> None:
        """Call `changed`, in any thread, whenever `joined` may give something new."""
        with self._lock:
            self._changed, self._stopped = changed, threading.Event()
            for ws, each in self._followed.items():
                self._open(ws, each)
        threading.Thread(target=self._follow_list, args=(self._stopped,), daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
            for each in self._followed.values():
                self._stop_polling(each)

    def put(self, ws: Workspace, reading: BoardOverview) -> None:
        """Take a reading, unless a newer one has come meanwhile."""
        with self._lock:
            if (each := self._followed.get(ws)) is None:
                return
            if each.reading is None:
                each.reading = reading
            elif reading.cursor >= each.reading.cursor:
                told = reading.notified_at  # Only the poll reads it.
                is_unread = told is None and (told := each.reading.notified_at) is not None
                each.reading = replace(reading, notified_at=told) if is_unread else reading
            each.trouble = each.opening_since = None

    def item(self, task: TaskRef) -> Item | None:
        """The task as last read, whether its board is shown or not."""
        each = self._followed.get(task.ws)
        return each.reading.items.get(task.id) if each and each.reading else None

    def joined(self) -> Joined:
        with self._lock:
            alone, by_name = self.alone, sorted(self._followed, key=lambda ws: ws.name.casefold())
            shown = {ws: self._followed[ws] for ws in by_name if alone in (None, ws)}
            items = [item for ws, each in shown.items() for item in self._items_of(ws, each)]
            hidden = (each.reading for ws, each in self._followed.items() if ws not in shown)
            troubles = ((ws, self._trouble_of(each)) for ws, each in shown.items() if not alone)
            lines = [repositories.trouble_line(ws, said) for ws, said in troubles if said]
            holdups = (each.reading.holdup for each in shown.values() if each.reading)
            is_read = all(each.reading or self._trouble_of(each) for each in shown.values())
            return Joined(
                {ws: each.reading for ws, each in shown.items() if each.reading},
                {item.ref: item for item in items},
                sorted(
                    (i for i in items if i.entry), key=lambda i: i.entry.urgency if i.entry else ()
                ),
                {ws: each.recap for ws, each in shown.items() if each.recap},
                alone=alone,
                is_read=is_read and bool(alone or self._has_list),
                elsewhere=sum(len(reading.inbox) for reading in hidden if reading),
                troubles=[*lines, *dict.fromkeys(filter(None, holdups))],
                problem=shown[alone].trouble if alone in shown and alone else None,
                accounts=self._accounts,
            )

    def _items_of(self, ws: Workspace, each: _Followed) -> Sequence[Item]:
        prefix = "" if self.alone else f"{ws.name}:"
        if each.named[0] is not each.reading or each.named[1] != prefix:
            found = each.reading.items.values() if each.reading else ()
            named = [replace(item, prefix=prefix) if prefix else item for item in found]
            each.named = each.reading, prefix, named
        return each.named[2]

    @staticmethod
    def _trouble_of(each: _Followed) -> MuxError | None:
        if each.trouble is None and (since := each.opening_since):
            is_late = time.monotonic() - since >= repositories.PATIENCE
            return repositories.NO_ANSWER if is_late else None
        is_unwatched = each.reading and each.reading.is_unwatched
        return each.trouble or (repositories.UNWATCHED if is_unwatched else None)

    # The threads

    def _add(self, ws: Workspace) -> _Followed:
        each = self._followed[ws] = _Followed(Follower(ws))
        self._set_role(ws, each)
        return each

    def _set_role(self, ws: Workspace, each: _Followed) -> None:
        each.follower.only_looks = ws is not self.alone
        each.follower.is_visit = self._is_visit and self.alone in (None, ws)

    def _follow_list(self, stopped: threading.Event) -> None:
        pause = repositories.PATIENCE  # Then one that has not answered is shown as such.
        while True:
            listed, accounts = user_list.every(), quotas.accounts()
            with self._lock:
                if stopped.is_set():
                    return
                before = self._standing()
                self._accounts = accounts
                self._take_list(listed)
                is_news = self._standing() != before or not self._has_list
                self._has_list = True
                is_news |= any(each.opening_since for each in self._followed.values())
            if is_news:
                self._changed()
            if stopped.wait(pause):
                return
            pause = _LIST_EVERY

    def _standing(self) -> object:
        return [(ws, ws.name) for ws in self._followed], self._accounts

    def _take_list(self, listed: list[user_list.Listed]) -> None:
        wanted = {entry.common: entry for entry in listed}
        for ws, each in list(self._followed.items()):
            entry = wanted.pop(ws.location.common, None)
            if ws.listed and not (entry and entry.added_at == ws.listed.added_at):
                self._stop_polling(self._followed.pop(ws))
                wanted |= {entry.common: entry} if entry else {}
                self.show(self.home if self.alone is ws else self.alone)
                continue
            ws.name = entry.name if entry else ws.name
            self._open(ws, each)
        for entry in wanted.values() if self.with_others else ():
            self._open(ws := Workspace.of_listed(entry), self._add(ws))

    def _open(self, ws: Workspace, each: _Followed) -> None:
        """Begin to poll it, unless that has begun. Opening another's board may take long."""
        if each.poll or (each.opening_since and each.reading is None):
            return
        if ws is self.alone and not ws.listed:
            self._poll(ws, each)
        else:
            each.opening_since = time.monotonic() if each.reading is None else None
            threading.Thread(target=self._connect, args=(ws, each), daemon=True).start()

    def _connect(self, ws: Workspace, each: _Followed) -> None:
        try:
            if not repositories.open_board(ws):
                raise MuxError("it has no board", "`mux ls` makes one.")
            if self._is_visit and not (each.recap or each.reading):
                each.recap = recap.since_last_visit(ws)
            with self._lock:
                if not (self._stopped.is_set() or each.poll) and self._followed.get(ws) is each:
                    self._poll(ws, each)
                else:
                    each.opening_since = None
        except Exception as error:
            self._receive(ws, each, as_problem(error))
        finally:
            ws.close()

    def _poll(self, ws: Workspace, each: _Followed) -> None:
        slowest = _SLOWEST_OTHER if ws.listed else _SLOWEST_OWN
        receive = partial(self._receive, ws, each)
        each.poll = Poll(ws, each.follower, receive, 1, slowest, listens=True)

    @staticmethod
    def _stop_polling(each: _Followed) -> None:
        if each.poll:
            each.poll.stop()
            each.poll = each.opening_since = None

    def _receive(self, ws: Workspace, each: _Followed, reading: BoardOverview | MuxError) -> None:
        with self._lock:
            if isinstance(reading, MuxError):
                each.trouble, each.opening_since = reading, None
                each.reading = each.reading if ws is self.alone else None
            else:
                self.put(ws, reading)
        if not self._stopped.is_set():
            self._changed()
