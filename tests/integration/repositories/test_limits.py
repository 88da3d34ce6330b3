"""What holds across repositories: ports, slots, memory, the day's cost, rate limits and quotas."""

import time
from types import SimpleNamespace

import psutil
import pytest

from mux.config.schema import Config
from mux.scheduler.sharing import Share
from mux.workspace import Workspace
from mux.worktrees import ports
from tests.support.live import board, holds, kill
from tests.support.steps import dialog, run, say, write
from tests.support.tui import Text
from tests.support.waiting import until


def for_the_user(box, toml):
    before = box.user_config.read_text() if box.user_config.exists() else ""
    box.write(box.user_config, f"{toml}\n{before}")


def states(box):
    return [card.task.state for card in board(box).cards()]


def waits(box, why):
    def log():
        return [event.text for event in board(box).events.since(0) if event.kind == "run"]

    until(lambda: any(line.startswith("waiting: ") and why in line for line in log()), explain=log)


def quota(used, resets_in=3600):
    return {"five_hour": {"used_percentage": used, "resets_at": int(time.time()) + resets_in}}


def test_two_repositories_never_get_one_range_of_ports(two, mocker):
    mocker.patch.object(ports.zlib, "crc32", return_value=0)  # Both begin at the same offset.
    places = []
    for each in two:
        each.git("worktree", "add", "--quiet", "--detach", each.root / f"{each.repo.name}-work")
        places.append((Workspace.open(each.repo), *each.repo.glob(".git/worktrees/*")))
    first, second = (ports.first_of(*place) for place in places)
    assert abs(first - second) >= ports.COUNT
    assert [ports.first_of(*place) for place in places] == [first, second]

    ports.release(places[0][1])
    ports.release(places[1][1])
    assert ports.first_of(*places[1]) == first


def test_two_supervisors_share_the_last_slot_and_take_turns(two):
    shop, _ = two
    agent, lock = shop.agent(), shop.root / "at work"
    for_the_user(shop, "all_repositories.max_parallel = 1")
    gate = shop.gate()
    for each in two:
        for n in range(3):
            name = f"{each.repo.name} {n}"
            steps = run(f"mkdir '{lock}'"), gate, write("a"), run(f"rmdir '{lock}'"), say("Done.")
            each.add(agent.on(name, *steps))
    runners = [each.popen("run") for each in two]
    gate.wait()
    for each in two:
        waits(each, "all 1 slots of `all_repositories.max_parallel` are taken")
    gate.open()

    assert [runner.wait(100) for runner in runners] == [0, 0]
    assert [each["code"] for each in agent.events("command")] == [0] * 12
    order = [text.split()[0] for text in agent.messages()]
    assert order[1:5] in (["shop", "blog"] * 2, ["blog", "shop"] * 2)


def test_a_killed_supervisor_gives_its_slots_back(two):
    shop, blog = two
    agent = shop.agent()
    for_the_user(shop, "all_repositories.max_parallel = 1")
    shop.wait(shop.new(agent.on("Long", shop.gate())), status="working")
    blog.add(agent.on("Short", write("a"), say("Done.")))
    blog.mux("run", "--detach")
    waits(blog, "slots")
    kill(shop.supervisor_pid())
    blog.wait(1, state="review")


def test_under_an_overall_limit_a_parent_lends_its_slot_to_its_subtask(box):
    agent = box.agent()
    for_the_user(box, "all_repositories.max_parallel = 1")
    agent.on("Part", write("part"), say("Done."))
    box.new(agent.on("Whole", run("mux new Part"), run("mux wait"), say("Done.")))
    until(lambda: states(box) == ["review", "done"], explain=lambda: box.account(1))


def test_a_repository_may_not_set_the_limits_of_all(box):
    box.config("all_repositories.max_parallel = 100")
    assert f"Move it to {box.user_config}" in box.mux("run", code=2).stderr


def test_memory_is_kept_for_the_agents_that_others_are_starting(two, mocker):
    figures = SimpleNamespace(available=(512 + 900) * 2**20)  # Three more fit.
    mocker.patch.object(psutil, "virtual_memory", return_value=figures)
    ours, theirs = (Share(Workspace.open(each.repo)) for each in two)
    assert theirs.take(Config(), {1: None, 2: None}, []) == [1, 2]
    assert ours.take(Config(), {1: None, 2: None}, []) == [1]
    theirs.publish(Config(), [], [])
    assert ours.take(Config(), {2: None}, []) == [2]


def test_two_that_pick_at_once_do_not_both_take_what_is_left_of_a_quota(two):
    first, second = (Share(Workspace.open(each.repo)) for each in two)
    assert first.take(Config(), {1: "account"}, []) == [1]
    assert second.take(Config(), {1: "account", 2: "other"}, []) == [2]
    assert second.is_waiting
    assert second.take(Config(), {1: "account"}, [first.load]) == [1]


def test_the_day_s_cost_of_all_counts_even_after_a_purge(two):
    shop, blog = two
    agent = shop.agent("custom")
    for_the_user(shop, "all_repositories.day_cost = 5")
    for each in two:
        spend = run("mux report working --cost 3")
        each.new(agent.on(f"In {each.repo.name}", spend, *[each.gate()] * (each is blog), say(".")))
        each.wait(1, usage={"input": 0, "output": 0, "cost": 3})
    paused = until(lambda: blog.show(1)["attention"])
    assert "budget of all repositories is spent: $6.00 of $5.00" in paused
    shop.mux("purge", "--yes")
    assert "`all_repositories.day_cost`" in blog.mux("new", "More", code=1).stderr
    assert "today, in all your repositories: $6.00" in blog.mux("stats").stdout


def test_a_rate_limit_that_one_has_met_holds_the_other_s_cards_or_sends_them_to_the_fallback(two):
    shop, blog = two
    shop.program("custom", "mux report working; mux report limited --reset-in 3600; exec cat")
    shop.write(shop.user_config, 'agent = "custom"\nagents.custom.command = ["custom", "{prompt}"]')
    spare = shop.agent("custom", name="spare")
    shop.wait(shop.new("In shop"), status="limited")
    shop.mux("down")  # The knowledge outlasts the supervisor.
    blog.add(spare.on("In blog", write("a"), say("Done.")))
    blog.mux("run", "--detach")
    waits(blog, "custom is rate limited; it goes on")
    assert states(blog) == ["todo"]
    blog.config('agents.custom.fallback = "spare"')
    blog.wait(1, state="review", agent="spare")


def test_at_the_reserve_nothing_new_starts_anywhere_until_the_reset(two, tui):
    shop, blog = two
    agent, gate = shop.agent(rate_limits=quota(91)), shop.gate()
    agent.on("Work", write("a"), say("Done."))
    shop.add(agent.on("First", write("a"), gate, say("Done.")))
    shop.add("Work")
    blog.add("Work")
    runners = [shop.popen("run", "-j", 1)]
    until(lambda: shop.json("stats")["quotas"])
    runners.append(blog.popen("run"))
    gate.open()
    shop.wait(1, state="review")
    for each in two:
        waits(each, "claude has used 91% of its 5h window, and 10% is kept for you; it goes on")
    assert "To do waits: claude has used 91%" in blog.mux("ls").stderr
    assert "blog: To do waits: claude has used 91%" in shop.mux("ls", "-g").stderr
    tui().wait_for("To do waits: claude has used 91%")
    assert "quota of claude: 5h 91%, resets " in blog.mux("stats").stdout
    holds(lambda: states(shop) + states(blog) == ["review", "todo", "todo"])

    # Nothing holds a task that the user starts, and its reading is of the next window.
    agent.configure(rate_limits=quota(3, resets_in=20_000))
    blog.new("Work")
    assert [runner.wait(60) for runner in runners] == [0, 0]
    assert states(shop) + states(blog) == ["review"] * 4


def test_a_reading_is_void_after_its_reset_although_an_idle_agent_repeats_it(box):
    agent = box.agent(rate_limits=quota(99, resets_in=6))
    for _ in range(3):
        box.add(agent.on("Work", write("a"), say("Done.")))
    box.mux("run", "-j", 1)
    assert states(box) == ["review"] * 3
    assert box.json("stats")["quotas"] == []


@pytest.mark.parametrize(
    ("config", "env", "starts_on"),
    [
        ("", {}, None),
        ('agents.claude.fallback = "spare"', {}, "spare"),
        ("quota_reserve = 0", {}, "claude"),
        ("quota_reserve = 4", {}, "claude"),
        ("", {"ANTHROPIC_API_KEY": "made-up"}, "claude"),
        ('agents.claude.env = { CLAUDE_CODE_USE_BEDROCK = "1" }', {}, "claude"),
        ("", {"ANTHROPIC_MODEL": "another"}, None),
    ],
)
def test_what_a_new_card_does_at_the_reserve(two, config, env, starts_on):
    shop, blog = two
    agent = shop.agent(rate_limits=quota(95))
    shop.agent("custom", name="spare").on("Work", write("a"), say("Done."))
    shop.wait(shop.new(agent.on("Work", write("a"), say("Done."))), state="review")
    blog.config(config)
    blog.add("Work")
    blog.mux("run", "--detach", env=env)
    if starts_on:
        blog.wait(1, state="review", agent=starts_on)
    else:
        waits(blog, "is kept for you")


def test_the_board_shows_each_window_and_its_reset(box, tui):
    windows = quota(62) | {"seven_day": {"used_percentage": 30, "resets_at": 2**31}}
    box.wait(box.new(box.agent(rate_limits=windows).on("Work", say("Done."))), status="idle")
    resets = time.strftime("%H:%M", time.localtime(windows["five_hour"]["resets_at"]))
    assert resets in tui().wait_for("claude 5h 62% resets ", "7d 30% resets ")


def test_agents_at_dialogs_in_one_repository_hold_back_the_other(two):
    shop, blog = two
    agent = shop.agent()
    for_the_user(shop, "all_repositories.max_parallel = 1")
    shop.add(agent.on("Ask", dialog(), say("Done.")))
    shop.mux("run", code=7)
    blog.add(agent.on("Short", write("a"), say("Done.")))
    blog.mux("run", "--detach")
    waits(blog, "agents wait for you")
    assert states(blog) == ["todo"]
    shop.mux("stop", 1)
    blog.wait(1, state="review")


def test_the_board_counts_no_more_slots_than_all_may_have(box, tui):
    box.agent()
    for_the_user(box, "all_repositories.max_parallel = 2")
    ui = tui()
    ui.press("A", Text("5"), "enter")
    ui.wait_for("auto 2")
