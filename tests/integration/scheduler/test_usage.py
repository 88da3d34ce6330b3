"""Tokens, cost and time: the ledger, `mux stats` and budgets."""

import os
import time

import pytest

from mux.errors import OverBudget
from mux.model import USER, Spec, Status, Usage, UsageReport
from mux.runs import budgets, start
from mux.views import schema, stats
from tests.support.steps import run, say, usage, write

pytestmark = pytest.mark.usefixtures("each_database")

DAY = 86_400


def end(ws, run):
    ws.board.runs.update(run.id, status=Status.EXITED, ended_at=time.time())


def spend(tokens, cost):
    return run(f"mux report working --input {tokens} --output 10 --cost {cost}")


def test_replies_add_up_and_a_replay_counts_once(ws, running):
    first = running()
    replies = [UsageReport("reply-1", 100, 10), UsageReport("reply-2", 200, 20)]
    for spent in replies:
        ws.board.spending.add(first, spent)
    end(ws, first)
    resumed, cursor = running(task=first.task_id), ws.board.events.cursor()
    for spent in replies:
        ws.board.spending.add(resumed, spent)
    assert ws.board.events.cursor() == cursor
    ws.board.spending.add(resumed, UsageReport("reply-3", 1, 1))
    assert schema.Task.of(ws.board.card(first.task_id))["usage"] == {
        "input": 301, "output": 31, "cost": None,
    }  # fmt: skip


def test_a_running_total_counts_as_its_highest(ws, running):
    run = running()
    for tokens, cost in ((10, 0.1), (30, 0.3), (20, 0.2), (30, 0.3), (40, None)):
        ws.board.spending.add(run, UsageReport("total", tokens, cost=cost))
    assert ws.board.tasks.get(run.task_id).usage == Usage(40, 0, pytest.approx(0.3))


@pytest.mark.parametrize(
    ("runs", "restarts", "cost"),
    [
        ([[0, 2, 3], [3, 5]], True, 5),
        ([[0, 2, 3], [0, 1, 4]], True, 7),
        ([[0, 2], [2, 3], [2, 2.5, 4]], True, 5),
        ([[0, 3, 2, 3]], True, 3),
        ([[2, 3], [2, 3, 4]], False, 4),
        ([[0], [0]], True, None),
    ],
    ids=["restored", "lost", "partly lost", "out of order", "replayed", "free"],
)
def test_a_cost_goes_on_wherever_a_new_run_takes_it_up(ws, running, runs, restarts, cost):
    task = None
    for totals in runs:
        run = running(task=task)
        task = run.task_id
        for total in totals:
            ws.board.spending.add(run, UsageReport("total", cost=total, restarts=restarts))
        end(ws, run)
    assert ws.board.tasks.get(task).cost == cost


def test_a_running_total_is_split_at_midnight(ws, running, clock):
    run = running()
    ws.board.spending.add(run, UsageReport("total", 100, cost=4))
    clock.advance(2 * DAY)
    assert ws.board.spending.today() == Usage()
    ws.board.spending.add(run, UsageReport("total", 130, cost=5))
    assert ws.board.spending.today() == Usage(30, 0, 1)


def test_time_goes_to_the_status_that_it_was_spent_in(ws, running, clock):
    run = running(status=Status.STARTING)
    spells = {"working": 100, "waiting": 70, "compacting": 20, "limited": 90, "idle": 40}
    clock.advance(50)
    for status, seconds in spells.items():
        ws.board.runs.update(run.id, status=status)
        clock.advance(seconds)
    total = stats.gather(ws).total
    assert (total.worked, total.waited, total.idled) == pytest.approx((120, 70, 40), abs=5)
    end(ws, run)
    clock.advance(100)
    assert stats.gather(ws).total.idled == pytest.approx(40, abs=5)


def test_a_night_with_the_machine_off_is_not_time_worked(ws, running, clock):
    run = running()
    for _ in range(20):
        clock.advance(30)
        ws.board.runs.count_time()
    clock.advance(DAY)
    end(ws, run)
    assert stats.gather(ws).total.worked == pytest.approx(600 + 120, abs=10)


def test_a_task_that_changed_agents_counts_for_each_and_its_merge_for_the_last(ws, running):
    first = running("a")
    ws.board.spending.add(first, UsageReport("total", 100, 10, 1.5))
    ws.board.runs.update(first.id, compactions=2)
    end(ws, first)
    for key in ("one", "two"):
        later = running("b", task=first.task_id)
        ws.board.spending.add(later, UsageReport(key, 20, 2))
        end(ws, later)
    ws.board.tasks.update(first.task_id, merge_commit="abc")
    other = running("a")
    ws.board.spending.add(other, UsageReport("total", 1, 1, 0.25))

    found = stats.gather(ws)
    assert {
        name: (len(tally.tasks), tally.usage, tally.compactions, tally.merged)
        for name, tally in found.agents.items()
    } == {"a": (2, Usage(101, 11, 1.75), 2, 0), "b": (1, Usage(40, 4), 0, 1)}
    assert [(task.usage, tally.agents) for task, tally in found.tasks] == [
        (Usage(140, 14, 1.5), ["a", "b"]),
        (Usage(1, 1, 0.25), ["a"]),
    ]
    assert found.total.usage == Usage(141, 15, 1.75)
    assert stats.gather(ws, [other.task_id]).total.usage == Usage(1, 1, 0.25)


@pytest.mark.parametrize(
    ("setting", "paused"),
    [
        ("task_tokens = 111", []),
        ("task_tokens = 110", ["big"]),
        ("task_cost = 2.01", []),
        ("task_cost = 2", ["big"]),
        ("day_tokens = 232", []),
        ("day_tokens = 231", ["big", "small", "silent"]),
        ("day_cost = 4.6", []),
        ("day_cost = 4.5", ["big", "small", "silent"]),
    ],
)
def test_a_budget_pauses_the_agents_at_work_that_it_covers(box, ws, running, setting, paused):
    box.config(f"budget.{setting}")
    runs = {"big": running(), "small": running(), "silent": running(), "shell": running("shell")}
    runs["at rest"] = running(status=Status.IDLE)
    for name in ("big", "at rest"):
        ws.board.spending.add(runs[name], UsageReport("total", 100, 10, 2))
    ws.board.spending.add(runs["small"], UsageReport("total", 10, 1, 0.5))
    found = budgets.over_budget(ws, ws.config(), runs.values())
    assert [run for run, _ in found] == [runs[name] for name in paused]
    assert all(f"`budget.{setting.split()[0]}`" in why for _, why in found)


def test_nothing_new_starts_until_the_next_day(box, ws, running, clock):
    box.agent("custom")
    box.config("budget.day_tokens = 10")
    ws.board.spending.add(running(), UsageReport("total", 10))
    with pytest.raises(OverBudget, match="today's budget is spent: 10 of 10 tokens"):
        start.new(ws, ws.config(), USER, Spec(prompt="More"), os.environ)
    assert len(ws.board.cards()) == 1
    clock.advance(2 * DAY)
    budgets.require_budget(ws, ws.config())


def test_usage_survives_a_resume_and_stats_shows_it_all(box):
    agent = box.agent("custom", config='resume = ["custom"]')
    assert box.json("stats")["tasks"] == []
    task = box.new(agent.on("Begin", spend(500, 0.1), spend(1000, 0.25), write("a.txt")))
    box.wait(task, state="review", usage={"input": 1000, "output": 10, "cost": 0.25})
    box.mux("stop", task)
    box.mux("send", task, agent.on("Go on", spend(300, 1), usage(170_000), write("b.txt")))
    box.wait(task, compactions=1, status="idle", state="review")
    assert "1,320 tokens ($1.25)" in box.mux("show", task).stdout
    box.mux("merge", task)

    found = box.json("stats")
    figures = {"input": 1300, "output": 20, "cost": 1.25, "compactions": 1, "merges": 1}
    for row in (*found["tasks"], *found["agents"], found["total"]):
        assert row.items() >= figures.items()
        assert row["worked"] > 0
    assert (found["tasks"][0]["agents"], found["agents"][0]["agent"]) == (["custom"], "custom")
    rows = [line.split() for line in box.mux("stats").stdout.splitlines()]
    assert [row[:4] for row in rows if "$1.25" in row] == [
        [name, "1,300", "20", "$1.25"] for name in ("1", "custom", "total")
    ]
    box.mux("undo")
    assert box.json("stats", task)["total"].items() >= (figures | {"merges": 0}).items()
    box.mux("stats", 9, code=2)


def test_a_run_past_its_budget_is_paused_and_goes_on_once_when_it_is_raised(box):
    agent, gate = box.agent("custom", config='resume = ["custom"]'), box.gate()
    box.config("budget.task_cost = 1")
    task = box.add(
        agent.on("Work", write("a.txt"), spend(100, 1.5), gate, write("b.txt"), say("Ok"))
    )
    why = "paused: the task's budget is spent: $1.50 of $1.00 (`budget.task_cost`)"
    assert why in box.mux("run", code=7).stderr
    shown = box.wait(task, status="exited", state="doing", attention=why)
    for command in (("resume", task), ("send", task, "Hello")):
        assert "budget is spent" in box.mux(*command, code=1).stderr
    assert len(agent.launches()) == 1

    gate.open()
    box.config("budget.task_cost = 5")
    box.mux("resume", task)
    box.wait(task, state="review", attention=None, queued=0, status="idle")
    assert len(agent.messages(task)) == 2
    assert box.json("diff", task)["files"] == ["a.txt", "b.txt"]
    assert box.show(task)["usage"] == shown["usage"]
