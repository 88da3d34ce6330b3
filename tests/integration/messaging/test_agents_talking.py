"""Agents in real panes talk to each other, under a real supervisor."""

import random
import shlex
import sys
from collections import Counter

import pytest

from mux.commands import send
from mux.model import STARTED, Delivery
from tests.support.commands import context
from tests.support.live import kill, reach, script_agent
from tests.support.talk import actor
from tests.support.waiting import until

REPLIER = """
while printf '> '; mux report idle; IFS= read -r line; do
    printf '%s\\n' "$line" >>$HEARD
    mux report working
    n=$((n + 1))
    mux send $((3 - MUX_TASK)) "REPLY"
done
"""
# It reports as `mux report` does, without the cost of a process each time.
LISTENER = """
import os, pathlib, sys
from mux.agents.spool import REPORT, Spool
run = pathlib.Path(os.environ["MUX_RUN"])
while True:
    print("> ", end="", flush=True)
    Spool(run).write(REPORT, {"status": "idle", "run": run.name})
    line = sys.stdin.readline()
    with open(sys.argv[1], "a") as heard:
        heard.write(os.environ["MUX_TASK"] + " " + line)
    Spool(run).write(REPORT, {"status": "working", "run": run.name})
"""


@pytest.mark.parametrize(
    ("reply", "limit", "heard", "fate"),
    [
        pytest.param("$line", 12, 2, "dropped", id="echo"),
        pytest.param("Point $n of $MUX_TASK", 2, 3, "paused", id="reword, briefly"),
        pytest.param(
            "Point $n of $MUX_TASK", 12, 13, "paused", id="reword", marks=pytest.mark.slow
        ),
    ],
)
def test_two_agents_that_always_reply_stop_by_themselves(box, ws, reply, limit, heard, fate):
    log = script_agent(box, REPLIER.replace("REPLY", reply))
    box.config("" if limit == 12 else f"max_hops = {limit}")
    pair = [box.new("--title", title) for title in ("Ping", "Pong")]
    for task in pair:
        reach(box, task, status="idle")
    box.mux("send", pair[0], "Say hello")

    def states():
        return [message.state for message in ws.board.outbox.latest(100)]

    until(lambda: fate in states(), f"a message to be {fate}", timeout=30 * heard, explain=states)
    cards = [reach(box, task, status="idle", queued=0) for task in pair]
    assert states() == ["delivered"] * heard + [fate]
    assert len(log.read_text().splitlines()) == heard
    told = ["is paused" in (card["attention"] or "") for card in cards]
    assert told == [False, fate == "paused"]


@pytest.mark.parametrize(
    ("agents", "messages", "kills"),
    [(2, 12, 3), pytest.param(10, 1000, 25, marks=[pytest.mark.slow, pytest.mark.timeout(1500)])],
)
def test_no_message_is_lost_doubled_or_out_of_order_when_the_supervisor_is_killed(
    box, ws, agents, messages, kills
):
    dice, outbox = random.Random(7), ws.board.outbox
    claude = box.agent("claude")
    log = script_agent(box, f"exec {shlex.join([sys.executable, '-c', LISTENER])} $HEARD")
    box.config("max_hops = 1000\nmin_free_memory = 0\nsubtasks.agents = ['mine', 'claude']")
    kinds = ["claude", "mine"] * (agents // 2)
    tasks = [box.new("-a", kind, "--title", "Listen") for kind in kinds]
    for task in tasks:
        reach(box, task, status="idle")

    sent = {task: [] for task in tasks}
    for number in range(messages):
        source, target = dice.sample(tasks, 2)
        message = send.post(context(ws, actor(source)), target, f"Note {number}.")
        sent[target].append(message)

    def pending():
        ws.wake_supervisor()  # As any command would.
        return sum(card.queued for card in ws.board.cards(*STARTED))

    def states():
        return Counter(message.state for message in outbox.latest(messages))

    def explain():
        stuck = outbox.tasks_with_pending()
        return f"{states()}\n" + "".join(box.account(task)[-3000:] for task in stuck)

    killed = set()
    moments = dice.sample(range(1, messages), kills)
    for left in reversed(range(messages)):
        until(lambda left=left: pending() <= left, "a delivery", explain=explain)
        if left in moments:
            killed.add(pid := until(lambda: ws.wake_supervisor() or box.supervisor_pid()))
            kill(pid)

    assert len(killed) == kills
    assert states()[Delivery.DELIVERED] + states()[Delivery.IN_DOUBT] == messages
    assert states()[Delivery.IN_DOUBT] <= kills * agents
    lines = [line.split(" ", 1) for line in log.read_text().splitlines()]
    for task in tasks:
        got = claude.messages(task) + [text for who, text in lines if who == str(task)]
        fates = [outbox.get(message.id) for message in sent[task]]
        assert got == [m.text for m in fates if m.state is Delivery.DELIVERED or m.text in got]
        doubted = sum(message.state is Delivery.IN_DOUBT for message in fates)
        shown = (
            box.mux("messages", task).stdout.count(f"to task {task}  [in doubt: ") if doubted else 0
        )
        assert shown == doubted
