"""Tokens, cost and budgets on the real Claude Code CLI, with a mock model."""

import os
import signal

import pytest

from tests.support.steps import say, tool, usage, write
from tests.support.waiting import until

TOKENS = 20_000
PRICE = 0.01162
"""Dollars that the pinned CLI charges for one of the mock's replies at that size."""


def wait_for_replies(box, task, replies):
    # For each conversation the CLI also pays a little for a title, which is in no log.
    cost = pytest.approx(replies * PRICE, abs=PRICE / 3)
    box.wait(task, usage={"input": replies * TOKENS, "output": replies, "cost": cost}, timeout=60)
    box.wait(task, status="idle", state="review")


def test_tokens_and_cost_add_up_across_a_stop_a_kill_and_a_clear(box, claude, model):
    def turn(name):
        return model.on(f"Write the file {name}", usage(TOKENS), write(name), say("Written."))

    task = box.new(turn("a"))
    wait_for_replies(box, task, 2)

    box.mux("stop", task)
    box.mux("send", task, turn("b"))
    wait_for_replies(box, task, 4)

    pane = box.show(task)["tmux"]["pane"]
    os.kill(int(box.tmux(task, "display", "-p", "-t", pane, "#{pane_pid}")), signal.SIGKILL)
    until(lambda: "SIGKILL" in box.mux("log", task).stdout)
    box.mux("resume", task)
    box.mux("send", task, turn("c"))
    wait_for_replies(box, task, 6)

    box.mux("send", task, "/clear")
    box.mux("send", task, turn("d"))
    wait_for_replies(box, task, 8)
    (row,) = box.json("stats")["agents"]
    assert (row["agent"], row["input"], row["output"]) == ("claude", 8 * TOKENS, 8)


def test_what_a_subagent_spends_counts_too(box, claude, model):
    def all_counted():
        tokens = (box.show(task)["usage"] or {}).get("input")
        return tokens == len(talk.turns) * TOKENS

    delegate = tool("Agent", description="Look", prompt="Look around")
    task = box.new(prompt := model.on("Have it looked at", usage(TOKENS), delegate))
    talk = model.conversation(prompt)
    until(lambda: any(text.endswith("Look around") for text in talk.messages), timeout=60)
    box.wait(task, status="idle", reason=None)
    until(all_counted, explain=lambda: f"{len(talk.turns)} replies: {box.show(task)}")


def test_a_budget_pauses_it_in_a_turn_and_the_conversation_goes_on_once(box, claude, model):
    box.config(f"budget.task_tokens = {2 * TOKENS}")
    gate = box.gate()
    prompt = model.on("Write files", usage(TOKENS), write("a"), write("b"), gate, say("Ok."))
    task = box.new(prompt)
    until(lambda: (box.show(task)["attention"] or "").startswith("paused: "), timeout=60)
    assert box.show(task)["status"] == "exited"

    gate.open()
    box.config("")
    before = len(model.conversation(prompt).turns)
    box.mux("resume", task)
    box.wait(task, state="review", status="idle", queued=0)
    assert len(model.conversations) == 1
    (onward,) = model.conversation(prompt).turns[before:]
    assert "in the middle of a turn" in onward.text
