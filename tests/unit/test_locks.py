"""Locks are taken in one order, and keep the file names that a released mux uses."""

import threading
from contextlib import ExitStack

import pytest

from mux.errors import Busy
from mux.git.locate import Location
from mux.locks import Lock, LockOrderError
from mux.util.files import write_json
from mux.workspace import Workspace


def workspace(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return Workspace(Location(here=folder, common=folder))


@pytest.fixture
def ws(tmp_path):
    return workspace(tmp_path)


def test_all_locks_can_be_held_in_order_under_their_released_names(ws):
    with ExitStack() as held:
        for lock in Lock:
            held.enter_context(ws.lock(lock, 7))
        names = {path.name for path in (ws.state / "locks").iterdir()}
    assert names == {
        *("the-supervisor", "the-repair", "the-landing-queue", "the-forming-of-a-batch", "plan-7"),
        *("the-team-of-task-7", "the-dialog-of-task-7", "the-comments-of-task-7", "adopting"),
        *("the-review-of-task-7", "the-return-of-task-7", "the-checkout-that-tries-a-task"),
        *("task-7", "call-7", "mux-reading-7", "the-radar", "the-snapshot-of-task-7", "pushing"),
        *("fetching", "the-trash-of-7", "the-repository", "the-git-hooks", "the-ports"),
        *("the-tmux-server", "what-all-repositories-share", "the-spare-checkouts"),
    }


@pytest.mark.parametrize("second", [(Lock.LANDING,), (Lock.TASK, 9), (Lock.TASK, 10)])
def test_waiting_out_of_order_raises_at_once(ws, second):
    refused = pytest.raises(LockOrderError, match="while holding `task 10`")
    with ws.lock(Lock.TASK, 10), refused, ws.lock(*second):
        pass
    with ws.lock(*second):  # Nothing is left over from the attempt.
        pass


def test_an_attempt_that_never_waits_is_exempt_but_counts_once_held(ws):
    with ws.lock(Lock.TMUX), ws.lock(Lock.LANDING, timeout=0):
        pass
    with ws.lock(Lock.TMUX), pytest.raises(Busy), ws.lock(Lock.TMUX, timeout=0):
        pass
    with ws.lock(Lock.TMUX, timeout=0), pytest.raises(LockOrderError), ws.lock(Lock.LANDING):
        pass


def test_the_order_is_kept_by_thread_and_by_repository(ws, tmp_path):
    taken = []

    def take(where):
        with where.lock(Lock.LANDING):
            taken.append(where)

    with ws.lock(Lock.TMUX):
        take(other := workspace(tmp_path / "other"))
        (thread := threading.Thread(target=take, args=(ws,))).start()
        thread.join()
    assert taken == [other, ws]


def test_a_lock_or_a_write_does_not_bring_back_a_repository_that_has_moved(tmp_path):
    common = tmp_path / "repo/.git"
    ws = workspace(common)
    write_json(ws.run_dir(1, 1) / "file", 1)
    common.parent.rename(tmp_path / "moved")
    with pytest.raises(FileNotFoundError), ws.lock(Lock.TMUX):
        pass
    with pytest.raises(FileNotFoundError):
        write_json(ws.run_dir(1, 1) / "file", 2)
    assert not common.parent.exists()
