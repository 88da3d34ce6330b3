"""One task, one holder."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from mux.commands import moves
from mux.errors import BadInput, Busy
from mux.model import USER, Actor, Spec, State
from mux.tasks import cards, claims, transitions
from tests.support.commands import context
from tests.support.rows import put

pytestmark = pytest.mark.usefixtures("each_database")

WORKER = """
import json, sys
from pathlib import Path
from mux.errors import Busy
from mux.model import USER, State
from mux.tasks import claims
from mux.workspace import Workspace

ws, name, won = Workspace.open(Path.cwd()), sys.argv[1], []
won.append(claims.claim(ws, USER, None, name, 3600).id)
print("ready", flush=True)
sys.stdin.read()
try:
    while True:
        won.append(claims.claim(ws, USER, None, name, 3600).id)
except Busy:
    print(json.dumps(won))
"""


def claim(ws, worker, task=None, lease=60):
    return claims.claim(ws, USER, task, worker, lease).id


@pytest.mark.e2e  # A load test.
def test_32_processes_claim_2000_cards_and_each_goes_to_exactly_one(ws):
    cards.add(ws, ws.config(), USER, [cards.Draft(Spec(prompt=f"Task {n}")) for n in range(2000)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = {
        name: subprocess.Popen([sys.executable, "-c", WORKER, name], **pipes)
        for name in (f"worker-{n}" for n in range(32))
    }
    for worker in workers.values():
        assert worker.stdout.readline() == "ready\n"
    for worker in workers.values():
        worker.stdin.close()
    won = {}
    for name, worker in workers.items():
        with worker:
            won[name] = json.load(worker.stdout)
        assert worker.returncode == 0

    assert sorted(task for tasks in won.values() for task in tasks) == list(range(1, 2001))
    assert {card.task.id: card.task.claimed_by for card in ws.board.cards()} == {
        task: name for name, tasks in won.items() for task in tasks
    }
    logged = Counter(e.task_id for e in ws.board.events.since() if e.kind == "claimed")
    assert logged == dict.fromkeys(range(1, 2001), 1)


def test_cards_go_by_priority_and_then_by_age(ws, add):
    low, plain, high, later = add(priority=-1), add(), add(priority=5), add()
    assert [claim(ws, "a") for _ in range(4)] == [high, plain, later, low]
    with pytest.raises(Busy, match="nothing to claim"):
        claim(ws, "a")


def test_a_card_waits_for_all_that_it_comes_after(ws, add):
    first, second = add(), add()
    last = add(after=[first, second], priority=9)
    assert [claim(ws, "a"), claim(ws, "a")] == [first, second]
    moves.finish(context(ws), first, "a")
    with pytest.raises(Busy, match=f"comes after task {second}, not done yet"):
        claim(ws, "a", last)
    moves.finish(context(ws), second, "a")
    assert claim(ws, "a") == last


def test_a_card_after_a_discarded_one_is_blocked_and_says_why(ws, add):
    first = add()
    second = add(after=[first])
    moves.move(context(ws), first, State.DISCARDED)
    assert ws.board.card(second).attention == f"comes after task {first}, which was discarded"
    with pytest.raises(Busy, match="nothing to claim"):
        claim(ws, "a")


def test_a_parked_card_cannot_be_claimed(ws, add):
    task = add(backlog=True)
    with pytest.raises(Busy, match="nothing to claim"):
        claim(ws, "a")
    with pytest.raises(Busy, match="is in backlog"):
        claim(ws, "a", task)


def test_a_held_card_is_refused_to_others(ws, add):
    task = claim(ws, "a", add())
    with pytest.raises(Busy, match="taken by a"):
        claim(ws, "b", task)
    for act in (moves.finish, moves.release):
        with pytest.raises(Busy, match="b does not hold task 1: a does"):
            act(context(ws), task, "b")
    assert ws.board.tasks.get(task).claimed_by == "a"


def test_claiming_ones_own_card_again_renews_the_lease(ws, add, clock):
    task = claim(ws, "a", add())
    for _ in range(3):
        clock.advance(40)
        assert claim(ws, "a", task) == task
        with pytest.raises(Busy):
            claim(ws, "b")
    assert moves.finish(context(ws), task, "a") is State.DONE


def test_claiming_with_no_id_takes_a_new_card_and_renews_nothing(ws, add):
    first, second = add(), add()
    claim(ws, "a")
    until = ws.board.tasks.get(first).lease_until
    assert claim(ws, "a", lease=600) == second
    assert ws.board.tasks.get(first).lease_until == until


@pytest.mark.parametrize("name", ["a", None])
@pytest.mark.parametrize("act", [moves.finish, moves.release])
@pytest.mark.parametrize("then", ["nobody", "a worker", "a worker that finished"])
def test_after_a_lapse_the_old_holder_can_do_nothing(ws, add, clock, act, name, then):
    task = claim(ws, "a", add())
    clock.advance(61)
    if then != "nobody":
        assert claim(ws, "b") == task
    if then == "a worker that finished":
        moves.finish(context(ws), task, "b")
    with pytest.raises(Busy):
        act(context(ws), task, name)
    now = ws.board.tasks.get(task)
    assert (now.state, now.claimed_by) == {
        "nobody": (State.TODO, None),
        "a worker": (State.DOING, "b"),
        "a worker that finished": (State.DONE, None),
    }[then]


def test_after_a_lapse_the_old_holder_cannot_end_a_run_of_mux(box, ws, add):
    box.agent("custom")
    task = claim(ws, "a", add(), lease=0.001)
    box.mux("start", task)
    for verb in ("done", "release"):
        box.mux(verb, task, code=3)
        box.mux(verb, task, "--as", "a", code=3)
    assert ws.board.card(task).run.live
    assert moves.finish(context(ws, Actor("its agent", task)), task, None) is State.REVIEW


def test_the_user_can_take_a_card_from_its_worker(ws, add):
    task = claim(ws, "a", add())
    moves.move(context(ws), task, State.TODO)
    for name in ("a", None):
        with pytest.raises(Busy):
            moves.finish(context(ws), task, name)
    moves.move(context(ws), task, State.DONE)
    assert ws.board.tasks.get(task).state is State.DONE


def test_a_released_card_can_be_claimed_and_finished_by_another(ws, add):
    task = claim(ws, "a", add())
    moves.release(context(ws), task, None)
    assert claim(ws, "b") == task
    assert moves.finish(context(ws), task, None) is State.DONE


@pytest.mark.parametrize("state", [State.REVIEW, State.DONE, State.DISCARDED, State.BACKLOG])
def test_a_lease_never_pulls_back_a_card_that_has_moved_on(ws, add, clock, state):
    task = claim(ws, "a", add())
    put(ws.board, task, state)
    clock.advance(61)
    transitions.expire_leases(ws.board)
    assert ws.board.tasks.get(task).state is state


@pytest.mark.parametrize(("name", "lease"), [("", 1), ("a\nb", 1), ("\x1b[2J", 1), ("a", 0)])
def test_a_bad_name_or_lease_claims_nothing(ws, add, name, lease):
    task = add()
    with pytest.raises(BadInput):
        claim(ws, name, lease=lease)
    assert ws.board.tasks.get(task).state is State.TODO


@pytest.mark.parametrize("jump", [8 * 3600, -3600], ids=["a sleep", "set back"])
def test_a_lease_lasts_as_long_whatever_the_clock_does(ws, add, clock, jump):
    tasks = [claims.claim(ws, USER, add(), f"worker {n}", 60).id for n in range(3)]

    def states():
        transitions.expire_leases(ws.board)
        return {ws.board.tasks.get(task).state for task in tasks}

    clock.advance(20)
    clock.jump(jump)
    clock.advance(30)
    assert states() == {State.DOING}
    clock.advance(11)
    assert states() == {State.TODO}


@pytest.mark.parametrize("uptime", [-(10**6), 30], ids=["shorter uptime", "longer uptime"])
def test_a_reboot_gives_a_lease_no_more_than_its_length(ws, add, clock, uptime):
    task = claims.claim(ws, USER, add(), "worker", 60).id
    clock.jump(86400)
    clock.reboot(uptime)
    transitions.expire_leases(ws.board)
    assert 0 < ws.board.tasks.get(task).lease_until - ws.board.now() <= 60
