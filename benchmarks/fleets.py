"""Rows that watch many agents for a while, with the program's screen open."""

import contextlib
import functools
import itertools
import json
import random
import re
import time
from statistics import median
from urllib.request import Request, urlopen

import psutil

from benchmarks.figures import Figure, in_turns, p95
from benchmarks.programs import PEERS, Mux
from benchmarks.stage import Screen, cpu_seconds, megabytes, stage
from tests.support.repositories import beside

_FILES_OF_A_FLEET, _SETTLING, _REPOSITORIES = 200, 30, 10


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


def _use_tools(agent):
    """Connect to the MCP server with the agent's token, and read its task, as a real CLI does."""
    env = psutil.Process(agent["pid"]).environ()
    headers = {
        "Authorization": f"Bearer {env['MUX_TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    for method, params in ("tools/list", {}), ("tools/call", {"name": "my_task", "arguments": {}}):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        with urlopen(Request(env["MUX_MCP_URL"], body.encode(), headers)) as answer:
            assert b'"result"' in answer.read()


def memory(size):
    """Alone, since PSS divides a library among all the processes that have it loaded."""
    with stage(_FILES_OF_A_FLEET) as box:
        mux, sizes = Mux(box).fleet(number := size(100)), []
        for _ in range(3):
            for agent in mux.agents:
                _use_tools(agent)
                box.order(agent, "busy done")
                time.sleep(0.1)
            mux.screen.shows(mux.sign_of("done"))
            time.sleep(3)
            sizes.append(megabytes(mux.processes()))
        yield Figure(f"Memory, {number} agents and the MCP server", sizes[-1], 220, unit="MB")
        earlier = f"{2 * number} turns earlier"
        yield Figure(
            f"Memory, {number} agents and the MCP server", sizes[-1], 1.05, earlier, sizes[0], "MB"
        )


def _signal_delays(program, number, turns):
    with stage() as box:
        running = program(box).fleet(number)
        time.sleep(15)
        return _time_signals(running, [running.agents[program.signaller]] * turns)


def _time_signals(running, agents):
    """Each of these agents in turn begins a turn, opens a dialog and ends the turn."""
    pauses, delays = random.Random(1), {"busy": [], "ask": [], "done": []}
    for agent, order in itertools.product(agents, delays):
        time.sleep(pauses.uniform(0.3, 0.8))  # Out of step with any poll.
        began = time.time()
        running.box.order(agent, order)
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


class _Joined(Mux):
    """`mux -g`, with its agents spread over ten repositories."""

    def launch(self, number):
        for box in (self.box, *(beside(self.box, f"repo{n}") for n in range(1, _REPOSITORIES))):
            box.mux("start", *box.cards(number // _REPOSITORIES))
        self.screen = Screen(self.box, "mux", "-g")
        self.screen.shows("Task 0")


def repositories(size):
    with stage(_FILES_OF_A_FLEET) as box:
        mux = _Joined(box).fleet(number := size(10) * _REPOSITORIES)
        fleet = f"{_REPOSITORIES} repositories, {number} agents"
        time.sleep(_SETTLING)
        with _costs([mux]) as costs:
            time.sleep(120)
        yield Figure(f"Idle CPU, {fleet}", costs[mux], 0.015, unit="core")
        delays = _time_signals(mux, mux.agents[:: max(1, number // 20)]).values()
        yield Figure(f"Signal to screen, {fleet}: median", median(itertools.chain(*delays)), 0.15)
        mux.close()
        lists = (functools.partial(box.timed, "mux", "ls", *flags) for flags in ([], ["-g"]))
        one, joined = in_turns(40, *lists)
        yield Figure(f"`mux ls -g`, {fleet}", joined, 2, "`mux ls` in one of them", one)


def _at_work(box, number):
    """mux with that many agents, which print and edit for good."""
    mux = Mux(box).fleet(number)
    for agent in mux.agents:
        box.order(agent, "churn")
    mux.screen.shows(f"{number} working")
    return mux


class _Only:
    """Those of a program's processes whose name begins like that."""

    def __init__(self, program, name):
        self._chosen = [each for each in program.processes() if each.name().startswith(name)]

    def processes(self):
        return self._chosen


def busy(size):
    with stage() as box:
        mux = _at_work(box, number := size(50))
        time.sleep(10)
        tmux = _Only(mux, "tmux")
        with _costs([mux, tmux]) as costs:
            time.sleep(60)
        yield Figure(f"CPU, {number} agents printing and editing", costs[mux], 0.15, unit="core")
        yield Figure("Of that, the tmux server", costs[tmux], unit="core")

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
