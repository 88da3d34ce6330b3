"""Time in which an agent waits for the user's answer counts as waiting."""

import time

import pytest

from mux.model import SUPERVISOR, Actor, FlagKind, Status
from mux.runs import interact
from mux.views import stats
from tests.support.steps import run, say


def times(ws):
    total = stats.gather(ws).total
    return [round(seconds, -1) for seconds in (total.worked, total.waited, total.idled)]


@pytest.mark.usefixtures("each_database")
def test_a_question_makes_working_and_idle_time_waiting_time(unwatched, running, clock):
    ws, agent = unwatched, running()
    board, task = ws.board, agent.task_id
    clock.advance(20)
    question = interact.tell_user(ws, Actor(f"task {task}", task), "Which one?", asks=True)
    board.outbox.await_until(question, time.time() + 60)
    clock.advance(60)
    board.outbox.await_until(question, None)  # It goes on working, with the question open.
    clock.advance(20)
    assert times(ws) == [40, 60, 0]

    board.runs.update(agent.id, status=Status.IDLE)
    clock.advance(40)
    board.outbox.settle(question)
    clock.advance(20)
    assert times(ws) == [40, 100, 20]

    board.tasks.flag(task, SUPERVISOR, FlagKind.QUESTION, "asks: And this?")
    clock.advance(100)
    assert times(ws) == [40, 200, 20]


@pytest.mark.parametrize("step", [run("mux ask user 'Which one?'"), say("Which one?")])
def test_an_agents_real_wait_for_an_answer_is_not_work(box, clock, step):
    clock.share()
    task = box.new(box.agent("claude").on("Work", step))
    box.wait(task, attention="asks: Which one?")
    clock.advance(100)
    total = box.json("stats")["total"]
    assert total["waiting"] >= 99
    assert total["worked"] + total["idle"] < 99
