"""Who gets a free slot, and how a quota's readings pace new cards."""

import random
import time

import pytest

from mux.model.quotas import Quota, QuotaReading
from mux.scheduler.pacing import hold_by_quota
from mux.scheduler.sharing import slots_for
from mux.user_state import quotas
from mux.user_state.loads import Load

NOW = 1000.0


def load(busy, since=0.0, asked_at=NOW):
    return Load(1, None, busy, waiting_since=since, asked_at=since and asked_at)


@pytest.mark.parametrize(
    ("own", "other", "limit", "slots"),
    [
        (load(0, NOW), load(2), 6, 4),
        (load(0, NOW), load(0, 5), 6, 3),
        (load(0, NOW), load(0, 5), 1, 0),
        (load(0, 4), load(0, 5), 1, 1),
        (load(5, 4), load(0, 5), 6, 0),
        (load(0, NOW), load(0, 5, asked_at=NOW - 60), 1, 1),
        (load(1, NOW), load(9), 6, 0),
    ],
)
def test_free_slots_go_to_whoever_has_fewest_and_then_waited_longest(own, other, limit, slots):
    assert slots_for(own, [other], limit, NOW) == slots


def test_the_shares_of_waiting_supervisors_add_up_to_the_free_slots():
    chance = random.Random(1)
    for _ in range(200):
        loads = [load(chance.randrange(4), chance.uniform(1, 99)) for _ in range(4)]
        limit = chance.randrange(1, 20)
        shares = [slots_for(own, [o for o in loads if o is not own], limit, NOW) for own in loads]
        assert sum(shares) == max(0, limit - sum(each.busy for each in loads))


@pytest.mark.parametrize(
    ("used", "runs", "spent", "running", "room"),
    [
        (89, 3, 0, 50, None),  # Nothing is known of what a task takes.
        (90, 3, 0, 0, 0),
        (50, 4, 20, 0, 8),
        (50, 4, 20, 6, 2),
        (88, 4, 20, 1, 0),
        (88, 4, 20, 0, 1),
    ],
)
def test_running_tasks_get_their_usual_share_first(used, runs, spent, running, room):
    hold = hold_by_quota(
        "a", [Quota("a", 300, used, NOW, 0, runs, spent, spent / runs)], 10, running
    )
    assert (hold and hold.room) == room


def test_the_later_reset_of_two_full_windows_counts():
    windows = [Quota("a", 300, 95, NOW, 0), Quota("a", 10080, 91, 2 * NOW, 0)]
    assert hold_by_quota("a", windows, 10, 0).until == 2 * NOW
    assert hold_by_quota("a", windows, 0, 0) is None


@pytest.fixture
def read(tmp_path, monkeypatch, clock):
    """Report a reading, after that run's earlier one. Returns what is known then."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    reset = time.time() + 3600

    def report(used, before=None, later=0):
        earlier = [] if before is None else [QuotaReading(300, before, reset)]
        quotas.note("account", "a", [QuotaReading(300, used, reset + later)], earlier)
        return [(quota.used, quota.runs, quota.spent) for quota in quotas.of("account")]

    return report


def test_runs_that_have_only_begun_make_no_room_for_more(read):
    def room(running):
        return hold_by_quota("a", quotas.of("account"), 10, running).room

    read(50)
    read(60, before=50)
    assert room(0) == 3
    for _ in range(3):
        read(60)
    read(61, before=60)
    assert room(3) == 0


def test_one_costly_run_does_not_set_the_pace_for_good(read):
    read(0)
    read(30, before=0)
    for used in range(30, 40):
        read(used)
        read(used + 1, before=used)
    assert hold_by_quota("a", quotas.of("account"), 10, 0).room == 13


def test_what_the_user_spends_between_runs_is_not_taken_for_a_task_s(read):
    assert read(5) == [(5, 1, 0)]
    assert read(8, before=5) == [(8, 1, 3)]
    assert read(70) == [(70, 2, 3)]


def test_an_overtaken_reading_lowers_nothing_and_a_later_one_does(read, clock):
    read(91)
    assert read(89)[0][0] == 91
    assert read(10, later=-1800)[0][0] == 91
    clock.advance(700)
    assert read(20) == [(20, 1, 0)]  # As after a change of plan.


def test_a_reading_from_before_the_reset_is_void(read, clock):
    read(99)
    clock.advance(3601)
    assert quotas.of("account") == []
    assert read(99) == []
    assert read(1, later=18_000) == [(1, 1, 0)]
