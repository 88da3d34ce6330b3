"""Each real CLI with a made-up subscription login, whose plan runs out."""

import time

import pytest

from tests.e2e.agents.test_contract import PATIENCE, wait
from tests.support.live import holds
from tests.support.steps import say, write
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(400)
WORK = (write("a.txt"), write("b.txt"), say("Finished."))
WAITS_BY_ITSELF_FOR = {"gemini": 60}
"""The seconds up to which a CLI retries, where it would otherwise open a dialog."""
OUTLAST_A_SHORT_LIMIT = ("copilot", "opencode", "qwen")
SILENT_ON_THE_RESET = ("qwen",)


@pytest.fixture
def plan(cli):
    """A plan that runs out after the turn's first step."""
    cli.allow_commands()
    return cli.subscribe(requests=1)


def test_a_used_up_plan_is_limited_until_it_resets(box, model, cli, plan):
    task = box.new("-a", cli.name, model.on("Write a and b", *WORK))
    wait(box, task, status="limited", state="doing")
    if cli.name not in SILENT_ON_THE_RESET:
        near = [time.strftime("%H:%M", time.localtime(plan.resets_at + s)) for s in (-5, 1, 60)]
        until(lambda: (box.show(task)["healing"] or "").endswith(tuple(near)))
        refused = plan.refused
        holds(lambda: box.show(task)["status"] == "limited" and plan.refused == refused, 4)


def test_a_used_up_plan_fails_over(box, model, cli, plan):
    other = box.agent("custom")
    other.on("Work on this task was begun", write("c.txt"), say("Finished."))
    timeout = 2 if cli.name in SILENT_ON_THE_RESET else 300
    box.config(f'watchdog.failover_after = {timeout}\nagents.{cli.name}.fallback = "{other.name}"')
    task = box.new("-a", cli.name, model.on("Write a and b", *WORK))
    wait(box, task, state="review", agent=other.name)
    assert box.json("diff", task)["files"] == ["a.txt", "c.txt"]


def test_after_the_reset_it_goes_on_exactly_once(box, model, cli, plan):
    gate = box.gate()
    prompt = model.on("Write a and b", gate, *WORK)
    task = box.new("-a", cli.name, prompt)
    gate.wait(PATIENCE)
    plan.resets_at = int(time.time()) + WAITS_BY_ITSELF_FOR.get(cli.name, 0) + 10
    gate.open()
    box.wait(task, state="review", attention=None, timeout=300)

    assert box.json("diff", task)["files"] == ["a.txt", "b.txt"]
    assert plan.refused
    heard = "".join(talk.turns[-1].text for talk in model.conversations.values() if talk.turns)
    assert heard.count("A rate limit stopped") == (cli.name not in OUTLAST_A_SHORT_LIMIT)
    assert "Continuing" not in box.screen(task)  # Claude Code would go on a second time.


def test_near_the_limit_no_dialog_holds_up_finished_work(box, model, cli):
    cli.allow_commands()
    cli.subscribe(share=0.96)
    task = box.new("-a", cli.name, model.on("Write a and b", *WORK))
    wait(box, task, state="review", status="idle")
    holds(lambda: box.show(task)["status"] == "idle", 3)


def test_a_reported_quota_is_shown_and_an_unknown_one_holds_nothing_up(box, model, cli):
    cli.allow_commands()
    plan = cli.subscribe(share=0.95)
    wait(box, box.new("-a", cli.name, model.on("Write a and b", *WORK)), state="review")
    quotas = box.json("stats")["quotas"]
    box.add("-a", cli.name, model.on("Write c", write("c.txt"), say("Finished.")))
    box.mux("run", "--detach")
    if cli.name in ("claude", "codex"):
        window = quotas[0]["windows"][0]
        assert (window["window"], window["used"], window["resets_at"]) == ("5h", 95, plan.resets_at)
        until(lambda: "10% is kept for you" in box.mux("log").stdout)
    else:
        assert quotas == []
        wait(box, 2, state="review")
