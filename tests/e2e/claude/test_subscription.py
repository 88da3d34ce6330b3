"""The real Claude Code on a made-up subscription, and under an organisation's managed settings."""

import json
import time

import pytest

from tests.support.live import board, holds, reach, shown
from tests.support.steps import fail, say, usage, write
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(600)


def test_ten_tasks_land_unattended_when_the_plan_runs_out_and_codex_is_the_fallback(
    box, claude, real, model
):
    plan = claude.subscribe(requests=7)
    real("codex")
    box.config('agent = "claude"\ncheck = "true"\nagents.claude.fallback = "codex"')
    for n in range(10):
        box.add(model.on(f"Write file {n}", write(f"{n}.txt"), say("Finished.")))

    box.mux("run", "--merge", "-j", 3, timeout=500)
    cards = box.json("ls", "--all")
    assert [card["state"] for card in cards] == ["done"] * 10
    assert box.git("ls-tree", "--name-only", "main").split() == [
        *(f"{n}.txt" for n in range(10)),
        "README.md",
    ]
    assert {card["agent"] for card in cards} == {"claude", "codex"}
    assert 1 <= plan.refused <= 3  # Once the limit is known, new cards start on the fallback.
    assert "so codex takes it" in box.mux("log", 10).stdout


def test_with_no_fallback_a_run_waits_for_the_reset_although_a_menu_is_open(box, claude, model):
    claude.settings(autoContinueAtUsageLimit=False)
    claude.subscribe(resets_in=20, requests=1)
    first = box.add(model.on("Write a and b", write("a.txt"), write("b.txt"), say("Finished.")))
    box.add(model.on("Write c", write("c.txt"), say("Finished.")))
    runner = box.popen("run", "--merge", "-j", 1)
    reach(box, first, status="limited")
    box.pane(first).wait_for("Stop and wait for limit to reset")
    box.mux("send", first, model.on("And d", write("d.txt"), say("Finished.")))

    assert runner.wait(200) == 0, runner.communicate()
    assert box.git("ls-tree", "--name-only", "main").split()[1:] == [f"{n}.txt" for n in "abcd"]
    assert model.conversation("Write a and b").turns[-1].text.count("A rate limit stopped") == 1


@pytest.mark.slow
def test_it_does_not_go_on_again_by_itself_after_mux_has_told_it_to(box, claude, model):
    claude.subscribe(resets_in=15, requests=1)
    prompt = model.on("Write a and b", write("a.txt"), write("b.txt"), say("Finished."))
    box.wait(box.new(prompt), state="review", timeout=60)
    turns = len(model.conversation(prompt).turns)
    holds(lambda: len(model.conversation(prompt).turns) == turns, 130)


def test_extra_usage_beyond_the_plan_counts_against_a_budget(box, claude, model):
    claude.subscribe(requests=0, extra_usage=True)
    box.config("budget.task_cost = 0.1")
    task = box.new(model.on("Write a", write("a.txt"), usage(300_000), write("b.txt"), box.gate()))
    reach(box, task, attention=lambda why: "budget" in (why or ""))
    assert shown(box, task)["usage"]["cost"] > 0.1


def test_a_headless_call_on_a_used_up_plan_is_a_rate_limit_with_its_end(box, claude):
    plan = claude.subscribe(requests=0)
    for _ in range(2):
        said = box.mux("ask", "-a", "claude", "Why?", code=1).stderr
        assert "`claude` is rate-limited for another " in said
        assert "1h59m" in said or "2h0" in said
    assert plan.refused == 1


def test_while_it_retries_a_429_it_is_limited(box, claude, model):
    box.setenv(CLAUDE_CODE_MAX_RETRIES=None)
    task = box.new(model.on("Write a", *[fail(429)] * 4, write("a.txt"), say("Finished.")))
    assert "retries by itself" in reach(box, task, status="limited")["reason"]
    box.wait(task, state="review", attention=None, timeout=60)
    assert "A rate limit stopped" not in model.conversation("Write a").turns[-1].text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("managed-mcp.json", {"mcpServers": {}}),
        ("managed-settings.d/flags.json", {"disableSideloadFlags": True}),
    ],
)
def test_under_managed_settings_it_works_and_reviews_without_the_tools(
    box, claude, model, name, content
):
    """Each command runs in a mount namespace, whose /etc also has the managed file."""
    box.write(box.root / "etc/claude-code" / name, json.dumps(content))
    mount = f'mount -t overlay overlay -o lowerdir={box.root}/etc:/etc /etc && exec "$@"'
    box.prefix = lambda _: ["unshare", "-cm", "--keep-caps", "sh", "-c", mount, "sh"]
    if box.run("true", code=None).returncode:
        pytest.skip("this system has no user namespaces")
    box.config('review.reviewers = ["claude"]')
    started = box.mux("new", model.on("Write a", write("a.txt"), say("Finished.")))
    assert "runs without mux's tools" in started.stderr
    box.wait(1, state="review")
    model.on("Write a", say('{"verdict": "approve", "findings": []}'))
    assert "1 of 1 approve" in box.mux("review", 1).stdout


def test_two_repositories_stop_starting_at_the_reserve_and_finish_after_the_reset(
    two, claude, model
):
    shop, blog = two
    claude.trust(shop.repo, blog.repo)
    plan = claude.subscribe(resets_in=0, share=0.93)  # Void, until both agents are at work.
    first_reply, last_reply = shop.gate(), shop.gate()
    for each in two:
        each.config('check = "true"')
        for n in range(3):
            steps = [first_reply, write(f"{n}.md"), write(f"{n}.txt"), last_reply, say("Finished.")]
            each.add(model.on(f"Write {each.repo.name} {n}", *steps))
    runners = [each.popen("run", "--merge", "-j", 1) for each in two]
    for each in two:
        reach(each, 1, status="working")
    plan.resets_at = int(time.time()) + 45
    first_reply.open()

    def windows():
        return [each["window"] for one in shop.json("stats")["quotas"] for each in one["windows"]]

    # Its status line lags a reply by a moment, and of the first reply only the 7d window counts.
    until(lambda: windows() == ["5h", "7d"], explain=windows)
    last_reply.open()

    def states():
        return [shown(each, n)["state"] for each in two for n in (1, 2, 3)]

    until(lambda: states() == ["done", "todo", "todo"] * 2, explain=states, timeout=45)
    assert windows() == ["5h", "7d"]
    reset = plan.resets_at
    until(lambda: time.time() > reset - 1, timeout=60)
    plan.share, plan.resets_at = 0.02, reset + 5 * 3600

    def logs():
        return "\n".join(each.mux("log").stdout for each in two)

    until(lambda: None not in [runner.poll() for runner in runners], explain=logs, timeout=90)
    said = [runner.communicate()[1] for runner in runners]
    assert [runner.returncode for runner in runners] == [0, 0], said
    assert all("claude has used 93% of its 5h window, and 10% is kept" in text for text in said)
    assert states() == ["done"] * 6
    assert all(board(each).runs.get(2).started_at >= reset for each in two)
    assert plan.refused == 0
