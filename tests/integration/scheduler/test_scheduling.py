"""Which agent a card gets, and which cards the queue starts now."""

import os
import time
from types import SimpleNamespace

import psutil
import pytest

from mux.agents import catalog
from mux.errors import BadInput, NotAllowed, OverBudget, ShortOfMemory
from mux.model import USER, Actor, RunOrder, Spec, State, Status, UsageReport
from mux.runs import free_memory, start
from mux.scheduler import dispatch
from mux.tasks import cards
from mux.workspace import Workspace
from tests.support.steps import write
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("each_database")

AGENTS = """
agent = "a"
routing = { review = "b", Docs = "b", ui = "c" }
agents.a = { command = ["true"], read_only_args = ["-r"], max_parallel = 2 }
agents.b = { command = ["true"], read_only_args = ["-r"], max_parallel = 1 }
agents.c = { command = ["true"] }
"""


@pytest.fixture
def memory(mocker):
    """Say how many megabytes are available, as this process sees it."""

    def have(megabytes):
        figures = SimpleNamespace(available=megabytes * 2**20)
        return mocker.patch.object(psutil, "virtual_memory", return_value=figures)

    free_memory._megabytes_in.cache_clear()
    yield have
    free_memory._megabytes_in.cache_clear()


@pytest.fixture
def queue(box, ws, mocker, memory):
    """Give the order with no supervisor, and return what it would start."""
    mocker.patch.object(Workspace, "wake_supervisor")
    box.config(AGENTS)
    memory(100_000)

    def starts(slots=6, under_way=()):
        if not ws.board.orders.get(RunOrder):
            dispatch.give_order(ws, ws.config(), USER, slots, os.environ)
        return dispatch.next_to_start(ws, ws.config(), under_way)

    return starts


def said(ws):
    return [event.text for event in ws.board.events.since() if event.kind == "run"][1:]


@pytest.mark.parametrize(
    ("spec", "agent"),
    [
        (Spec(), None),
        (Spec(role="coder", labels=["other"]), None),
        (Spec(role="Review"), "b"),
        (Spec(labels=["other", "UI", "docs"]), "c"),
        (Spec(labels=["docs", "ui"]), "b"),
        (Spec(role="review", labels=["ui"]), "b"),
        (Spec(agent="a", role="review"), "a"),
    ],
)
def test_a_named_agent_wins_then_the_role_then_the_first_label(box, ws, spec, agent):
    box.config(AGENTS)
    assert catalog.routed(ws.config(), spec) == agent


def test_a_route_to_an_unknown_agent_is_refused_at_once(box, ws, add):
    box.config('routing.ui = "claud"')
    with pytest.raises(BadInput, match="no agent named `claud`"):
        add(labels=["ui"])
    assert "no agent named `claud`" in box.mux("doctor", code=1).stdout


def test_an_agent_cannot_reach_another_agent_by_a_route(box, ws, add):
    box.config(AGENTS)
    actor, users = Actor("task 1", add(agent="a")), add()
    (made,) = cards.add(ws, ws.config(), actor, [cards.Draft(Spec(prompt="A", role="docs"))])
    assert catalog.routed(ws.config(), made) == "a"
    with pytest.raises(NotAllowed):
        cards.edit(ws, ws.config(), actor, users, {"role": "docs"})


def test_a_card_whose_agent_is_full_is_passed_over(queue, add):
    tasks = [add(), add(), add(), add(role="review"), add(agent="b"), add(labels=["ui"])]
    assert queue() == [tasks[0], tasks[1], tasks[3], tasks[5]]


def test_the_overall_limit_holds_too(queue, add):
    tasks = [add(agent="c") for _ in range(5)]
    assert queue(slots=3) == tasks[:3]


def test_the_first_agent_installed_has_its_limit_too(box, queue, add):
    box.config('agents.a = { command = ["true"], max_parallel = 1 }')
    first, _ = add(), add()
    assert queue() == [first]


@pytest.mark.parametrize(
    ("status", "room"), [(Status.WORKING, 1), (Status.STARTING, 1), (Status.IDLE, 2)]
)
def test_only_an_agent_at_work_counts_against_its_limit(queue, add, running, status, room):
    running(status=status)
    tasks = [add(), add(), add()]
    assert queue() == tasks[:room]


def test_a_start_under_way_counts_once_before_and_after_its_claim(queue, add, running):
    claimed = running(status=Status.STARTING).task_id
    unclaimed, _ = add(), add()
    assert queue(under_way=[claimed]) == [unclaimed]
    assert queue(under_way=[claimed, unclaimed]) == []


@pytest.mark.parametrize(("megabytes", "room"), [(511, 0), (512, 1), (1400, 3), (9000, 5)])
def test_no_more_start_than_memory_has_room_for(queue, add, memory, megabytes, room):
    tasks = [add(agent="c") for _ in range(5)]
    memory(megabytes)
    assert queue() == tasks[:room]


def test_an_agent_that_is_still_coming_up_has_its_memory_set_aside(queue, add, memory, running):
    running("c", Status.STARTING)
    first, _ = add(), add()
    memory(1000)
    assert queue() == [first]


def test_the_queue_waits_for_memory_and_says_so_once(ws, queue, add, memory):
    task = add()
    memory(100)
    assert queue() == queue() == []
    assert said(ws) == ["waiting: memory is nearly out: less than 512 MB is available"]
    memory(600)
    assert queue() == [task]


def test_the_queue_does_not_wait_for_memory_for_ever(ws, queue, add, memory, running, clock):
    run = running()
    add()
    memory(100)
    queue()
    clock.advance(3600)
    ws.board.runs.update(run.id, status=Status.IDLE, status_at=time.time())
    queue()
    assert ws.board.orders.get(RunOrder)
    clock.advance(601)
    queue()
    assert not ws.board.orders.get(RunOrder)
    assert said(ws)[-1].startswith("nothing more can move: memory is nearly out")


@pytest.mark.parametrize(
    ("megabytes", "seconds", "stopped"),
    [(9000, 3599, False), (9000, 3601, True), (100, 59, False), (100, 61, True)],
)
def test_an_idle_agent_gives_way_sooner_when_memory_is_short(
    ws, memory, megabytes, seconds, stopped
):
    memory(megabytes)
    assert free_memory.should_stop_idle(ws.config(), seconds) is stopped


def test_idle_agents_share_a_reading_of_memory_for_a_second(ws, memory, mocker):
    now = mocker.patch.object(free_memory, "time").monotonic
    now.return_value, config, plenty = 7.0, ws.config(), memory(9000)
    assert not any(free_memory.should_stop_idle(config, 61) for _ in range(10))
    assert plenty.call_count == 1
    now.return_value = 8.0
    memory(100)
    assert free_memory.should_stop_idle(config, 61)


def test_the_memory_guard_can_be_switched_off(box, queue, add, memory):
    box.config(f"min_free_memory = 0\n{AGENTS}")
    task = add()
    memory(1)
    assert queue() == [task]


def test_a_start_by_hand_is_refused_too_when_memory_is_nearly_out(box, ws, memory):
    memory(100)
    with pytest.raises(ShortOfMemory):
        start.new(ws, ws.config(), USER, Spec(title="A", agent="shell"), os.environ)
    assert ws.board.cards() == []
    assert not ws.area.exists()


def test_the_queue_ends_when_the_days_budget_is_spent(box, ws, queue, add, running):
    box.config(f"budget.day_cost = 5\n{AGENTS}")
    run, task = running(status=Status.IDLE), add()
    assert queue() == [task]
    ws.board.spending.add(run, UsageReport("total", cost=5))
    assert queue() == []
    assert said(ws) == [
        "nothing more can move: today's budget is spent: $5.00 of $5.00 (`budget.day_cost`)"
    ]
    with pytest.raises(OverBudget):
        queue()


def test_run_keeps_each_agent_to_its_limit_and_routes_cards_added_before_the_route(box, ws):
    coder = box.agent("custom", name="coder", config="max_parallel = 1")
    writer, gate = box.agent("custom", name="writer"), box.gate()
    first = box.add(coder.on("First", gate, write("a.txt")))
    second = box.add(coder.on("Second", write("b.txt")))
    docs = box.add(writer.on("Third", write("c.txt")), "--label", "docs")
    box.config('routing.docs = "writer"')
    runner = box.popen("run", "-j", 3)
    gate.wait()
    box.wait(docs, state="review", agent="writer")
    assert ws.board.tasks.get(second).state is State.TODO
    gate.open()
    assert runner.communicate(timeout=120)[0] == "3 in review\n"
    assert [launch["task"] for launch in coder.launches()] == [str(first), str(second)]
    assert box.json("new", "Fourth", "--role", "docs")["agent"] == "writer"
    until(lambda: len(writer.launches()) == 2)


def test_new_cards_start_on_the_fallback_while_their_agent_waits_for_a_reset(
    box, ws, add, queue, running
):
    box.config(
        'agent = "a"\n'
        'agents.a = { command = ["true"], fallback = "b", read_only_args = ["-r"] }\n'
        'agents.b = { command = ["true"], fallback = "c" }\n'
        'agents.c = { command = ["true"], fallback = "a", max_parallel = 2 }\n'
    )
    narrowed, reader, *plain = add(agent_args=["--safe"]), add(read_only=True), add(), add(), add()
    runs = [running(name, Status.EXITED) for name in "abc"]

    def starts_when_limited(*limited):
        for run in runs:
            ws.board.runs.update(run.id, limited_until=time.time() + 60 * (run.agent in limited))
        return queue()

    assert starts_when_limited() == [narrowed, reader, *plain]
    assert starts_when_limited("a") == plain
    assert starts_when_limited("a", "b") == plain[:2]
    assert starts_when_limited("a", "b", "c") == []
    assert ws.board.orders.get(RunOrder)
