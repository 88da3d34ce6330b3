import time

import pytest

from mux.model import Cause
from mux.scheduler import dispatch
from tests.integration.scheduler.test_dispatch import card


@pytest.mark.parametrize(
    ("statuses", "free"),
    [
        ("", 2),
        ("starting", 1),
        ("working compacting", 0),
        ("working working working", 0),
        ("unknown limited", 0),
        ("idle idle idle exited", 2),
        ("waiting", 2),
        ("waiting working", 1),
        ("waiting waiting", 0),
    ],
)
def test_who_holds_one_of_two_slots(statuses, free):
    cards = [card(number, status) for number, status in enumerate(statuses.split())]
    assert dispatch.free_slots(cards, 2, ()) == free


def test_a_start_under_way_and_an_agent_about_to_work_hold_one_slot_each():
    assert dispatch.free_slots([card(1, "starting"), card(2, "idle", queued=1)], 5, {1, 3}) == 2


@pytest.mark.parametrize(
    ("one", "moving"),
    [
        (lambda: card(1, "working"), True),
        (lambda: card(1, "working", attention="the context stays full"), True),
        (lambda: card(1, "compacting", attention="the compaction has not ended"), False),
        (lambda: card(1, "idle"), False),
        (lambda: card(1, "idle", queued=1), True),
        (lambda: card(1, "idle", cause=Cause.BACKGROUND), True),
        (lambda: card(1, "idle", cause=Cause.BACKGROUND, since=3600), False),
        (lambda: card(1, "unknown"), True),
        (lambda: card(1, "unknown", since=3600), False),
        (lambda: card(1, "waiting"), False),
        (lambda: card(1, "limited"), False),
    ],
)
def test_what_can_move_without_the_user(one, moving):
    assert dispatch.can_progress(one(), time.time()) is moving
