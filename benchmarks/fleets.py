"""Rows that watch many agents for a while, with the program's screen open."""

import contextlib
import itertools
import random
import re
import time
from statistics import median

from benchmarks.figures import Figure, p95
from benchmarks.programs import PEERS, Mux
from benchmarks.stage import cpu_seconds, megabytes, stage

_FILES_OF_A_FLEET, _SETTLING = 200, 30


@contextlib.contextmanager
def _costs(programs):
    """Fills in each one's share of a core."""
    costs = {}
    cpu = [(cpu_seconds(program.processes()), time.monotonic()) for program in programs]
    yield costs
    for program, (spent, began) in zip(programs, cpu, strict=True):
        costs[program] = (cpu_seconds(program.processes()) - spent) / (time.monotonic() - began)


def idle(size):
    """All fleets stand side by side, so that two minutes serve them all."""
    with contextlib.ExitStack() as stack:

        def fleet(program, number):
            return program(stack.enter_context(stage(_FILES_OF_A_FLEET))).fleet(number)

        numbers, most = (size(10), size(30)), size(100)
        rivals = {n: [fleet(program, n) for program in (Mux, *PEERS)] for n in numbers}
        largest = fleet(Mux, most)
        time.sleep(_SETTLING)
        with _costs([*itertools.chain(*rivals.values()), largest]) as costs:
            time.sleep(120)
        for number, (ours, *peers) in rivals.items():
            what, share = f"Idle CPU, {number} agents", costs[ours]
            yield from (Figure(what, share, 1, p.name, costs[p], "core") for p in peers)
            if not peers:
                yield Figure(what, share, unit="core")
        yield Figure(f"Idle CPU, {most} agents", costs[largest], 0.01, unit="core")


def memory(size):
    """Alone, since PSS divides a library among all the processes that have it loaded."""
    with stage(_FILES_OF_A_FLEET) as box:
        mux, sizes = Mux(box).fleet(number := size(100)), []
        for _ in range(3):
            for agent in mux.agents:
                box.order(agent, "busy done")
                time.sleep(0.1)
            mux.screen.shows(mux.sign_of("done"))
            time.sleep(3)
            sizes.append(megabytes(mux.processes()))
        yield Figure(f"Memory, {number} agents", sizes[-1], 220, unit="MB")
        earlier = f"{2 * number} turns earlier"
        yield Figure(f"Memory, {number} agents", sizes[-1], 1.05, earlier, sizes[0], "MB")


def _signal_delays(program, number, turns):
    pauses, delays = random.Random(1), {"busy": [], "ask": [], "done": []}
    with stage() as box:
        running = program(box).fleet(number)
        time.sleep(15)
        for order in [*delays] * turns:
            time.sleep(pauses.uniform(0.3, 0.8))  # Out of step with any poll.
            began = time.time()
            box.order(running.agents[program.signaller], order)
            delays[order].append(running.screen.shows(running.sign_of(order)) - began)
    return delays


def signal(size):
    by_order = _signal_delays(Mux, number := size(50), 20)
    what, ours = f"Signal to screen, {number} agents", [*itertools.chain(*by_order.values())]
    yield Figure(f"{what}: median", median(ours), 0.1)
    yield Figure(f"{what}: p95", p95(ours), 0.25)
    for peer in PEERS:
        for order, theirs in _signal_delays(peer, number, 5).items():
            yield Figure(f"{what}: {order}", median(by_order[order]), 1, peer.name, median(theirs))


def _at_work(box, number):
    """mux with that many agents, which print and edit for good."""
    mux = Mux(box).fleet(number)
    for agent in mux.agents:
        box.order(agent, "churn")
    mux.screen.shows(f"{number} working")
    return mux


def busy(size):
    with stage() as box:
        mux = _at_work(box, number := size(50))
        time.sleep(10)
        with _costs([mux]) as costs:
            time.sleep(45)
        yield Figure(f"CPU, {number} agents printing and editing", costs[mux], 0.15, unit="core")

        def selected(text):
            return next((line[:40] for line in text.split("\n") if " Terminal " in line), None)

        delays = []
        for key in ["j", "k"] * 50:
            time.sleep(0.13)
            before, began = selected(mux.screen.text()), mux.screen.press(key)
            delays.append(mux.screen.shows(lambda text, b=before: selected(text) != b) - began)
        yield Figure("Key to frame meanwhile: p95", p95(delays), 0.05)


def switch(size):
    """From Alt-j, beside the list, until the next agent's screen is drawn. All are at work."""
    with stage() as box:
        mux = _at_work(box, number := size(50))
        mux.step("Enter", "next agent")

        def agent_shown(text):
            """tmux draws the status line, which names the task, after the pane."""
            return re.search(r"Task \d+", text.rstrip("\n").rpartition("│")[2])

        pauses, delays = random.Random(1), []
        for _ in range(100):
            time.sleep(pauses.uniform(0.1, 0.3))
            before, began = agent_shown(mux.screen.text())[0], mux.screen.press("M-j")
            now = mux.screen.shows(lambda text, b=before: (it := agent_shown(text)) and it[0] != b)
            delays.append(now - began)
        yield Figure(f"Switching agents, {number} at work: median", median(delays), 0.1)
        yield Figure(f"Switching agents, {number} at work: p95", p95(delays))
