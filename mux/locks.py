"""Every kind of file lock, and the order in which a thread may take them.

Since all threads wait for locks in one order, none can deadlock. `held` checks it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import Enum
from pathlib import Path
from weakref import WeakValueDictionary

from mux.errors import Busy
from mux.util.files import private_dir


class Lock(Enum):
    """The locks, outermost first. Those of one kind are taken in the order of their keys.

    A value names the lock in messages and, with dashes for spaces, its file. Never change one: an
    older mux may still be running during an upgrade.
    """

    SUPERVISOR = "the supervisor"
    REPAIR = "the repair"
    LANDING = "the landing queue"
    """Held by whoever moves a target, finishes such a move, or uses the scratch clone."""
    BATCH = "the forming of a batch"
    """Keeps batches from forming, so that rows which are queued together are checked together."""
    PLAN = "plan {}"
    TEAM = "the team of task {}"
    DIALOG = "the dialog of task {}"
    COMMENTS = "the comments of task {}"
    REVIEW = "the review of task {}"
    SEND_BACK = "the return of task {}"
    """Held for a whole send-back, which between its steps would look like an interrupted one."""
    TRY = "the checkout that tries a task"
    TAKEOVER = "adopting"
    """Held while taking over tasks from another machine, or releasing them."""
    TASK = "task {}"
    """Taken through `ops.task_locks`. A parent's id is lower than its subtasks', so it is first."""
    HEADLESS_SLOT = "call-{}"
    READONLY_CHECKOUT = "mux-reading-{}"
    RADAR = "the radar"
    SNAPSHOT = "the snapshot of task {}"
    PUSH = "pushing"
    FETCH = "fetching"
    TRASH = "the trash of {}"
    """Held while files are removed from the trash of one worktree, or leave it."""
    SPARE = "the spare checkouts"
    REPOSITORY = "the repository"
    """Held while worktrees or their branches are named, added or removed."""
    GIT_HOOKS = "the git hooks"
    PORTS = "the ports"
    TMUX = "the tmux server"
    USER_STATE = "what all repositories share"


class LockOrderError(RuntimeError):
    """A bug: a thread would wait for a lock out of order, which could deadlock."""


class _Held(threading.local):
    def __init__(self) -> None:
        self.locks: list[tuple[Path, tuple[int, int | str], str]] = []


_RANKS = {lock: rank for rank, lock in enumerate(Lock)}
_held = _Held()
_queues: "WeakValueDictionary[Path, threading.Lock]" = WeakValueDictionary()
"""filelock polls. So of the threads that would wait forever, one does and the others sleep."""


@contextmanager
def in_order(repository: Path, lock: Lock, key: int | str, *, waits: bool) -> Iterator[str]:
    """Count the lock as this thread's, and yield its name. Raises if that breaks the order.

    An attempt that never `waits` cannot deadlock, so it may be made at any time.
    """
    place, name = (_RANKS[lock], key), lock.value.format(key)
    for where, earlier, other in _held.locks if waits else ():
        if where == repository and earlier >= place:
            raise LockOrderError(f"the lock `{name}` may not be taken while holding `{other}`")
    _held.locks.append(entry := (repository, place, name))
    try:
        yield name
    finally:
        _held.locks.remove(entry)


@contextmanager
def held(folder: Path, lock: Lock, key: int | str = "", *, timeout: float = -1) -> Iterator[None]:
    """Hold a file lock. Raises if it is not free in time; a negative time waits forever."""
    from filelock import FileLock, Timeout

    with in_order(folder, lock, key, waits=timeout != 0) as name:
        path = private_dir(folder / "locks") / name.replace(" ", "-")
        file = FileLock(path, mode=0o600)
        with _queues.setdefault(path, threading.Lock()) if timeout < 0 else nullcontext():
            try:
                holding = file.acquire(timeout, poll_interval=0.01)
            except Timeout:
                busy = f"another mux command is busy with {name}"
                raise Busy(busy, "Try again shortly.") from None
            with holding:
                yield
