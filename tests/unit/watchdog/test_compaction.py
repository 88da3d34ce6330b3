"""When the watchdog compacts, and what follows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mux.watchdog import status
from mux.watchdog.watch import Compacted, Noted
from tests.unit.watchdog.bench import BUSY, CLAUDE, CUSTOM, DIALOG, DRAFT, EMPTY, Bench

WINDOW, OVER, LOW = 200_000, 170_000, 20_000


def at_work(**options):
    return Bench(**options).hook("prompt", window=WINDOW).show(BUSY)


def finished(message="Done.", **options):
    return at_work(**options).show(EMPTY).hook("completed", message)


def compact(bench):
    return bench.enter().hook("compacting").hook("compacted")


def paused():
    return at_work().log(OVER).show(EMPTY).hook("halted")


def reporter():
    return Bench(CUSTOM).report("idle", used=OVER, window=WINDOW)


@pytest.mark.parametrize(
    ("used", "window", "threshold", "asked"),
    [
        (OVER, WINDOW, 80, 1),
        (160_000, WINDOW, 80, 1),
        (159_999, WINDOW, 80, 0),
        (OVER, 1_000_000, 80, 0),
        (OVER, None, 80, 0),
        (OVER, WINDOW, None, 0),
    ],
)
def test_only_a_known_share_of_a_known_window_compacts(used, window, threshold, asked):
    bench = Bench(CUSTOM, threshold=threshold).report("idle", used=used, window=window)
    assert len(bench.show(EMPTY, 30).asked) == asked


def test_a_configured_window_beats_a_hook_but_not_a_report():
    sized = {"window": 100}
    assert Bench(CLAUDE.model_copy(update=sized)).hook("ready", window=9).run.context_window == 100
    bench = Bench(CUSTOM.model_copy(update=sized)).report("working")
    assert bench.run.context_window == 100
    assert bench.report("working", window=500).report("idle").run.context_window == 500


def test_an_agent_with_no_command_for_it_is_not_compacted():
    bench = Bench(CUSTOM.model_copy(update={"compact": None}))
    assert bench.report("idle", used=OVER, window=WINDOW).asked == []


def test_a_reading_from_before_a_compaction_is_void():
    bench = compact(finished().log(OVER)).log(OVER, age=1).show(EMPTY, 600)
    assert (bench.asked, bench.run.used) == (["compact"], None)
    assert bench.log(LOW).log(OVER).asked == ["compact", "compact"]
    assert Noted("compaction", "usage fell: from 170,000 to 20,000 tokens") in bench.effects


def test_a_compaction_that_frees_too_little_cools_down_and_then_gives_up():
    bench = finished(cooldown=60).log(OVER)
    for attempt in (1, 2, 3):
        compact(bench).log(OVER).show(EMPTY, 59)
        assert len(bench.asked) == attempt
        bench.show(EMPTY, 2)
    assert len(bench.show(EMPTY, 3600).asked) == 3
    (flag,) = bench.flags
    assert flag.startswith("compacting frees too little; mux gave up after 3 attempts")


def test_having_given_up_stays_on_the_card_until_usage_falls():
    bench = finished(cooldown=1).log(OVER)
    for _ in range(3):
        bench.enter().hook("compacting").hook("compact_failed", "overloaded").show(EMPTY, 2)
    bench.hook("prompt", "more").hook("completed")
    assert [flag.partition(";")[0] for flag in bench.flags] == ["compacting fails (overloaded)"] * 2
    assert len(bench.hook("prompt", "more").log(LOW).hook("completed").flags) == 2


def test_a_paused_agent_is_resumed_once_and_only_after_the_compaction():
    bench = paused().enter().hook("compacting").show(EMPTY, 180)
    assert (bench.status, bench.asked, bench.flags) == ("compacting", ["compact"], [])
    bench.hook("compacted").show(EMPTY, 60)
    assert (bench.asked, bench.outcomes) == (["compact", "continue"], ["paused"])


def test_a_paused_agent_is_resumed_when_the_compaction_fails():
    bench = paused().enter().hook("compacting").hook("compact_failed")
    assert bench.asked == ["compact", "continue"]


def test_a_second_compaction_by_hand_does_not_lose_the_resume():
    bench = compact(paused()).hook("compacting").hook("compacted")
    assert [message.purpose for message in bench.watch.pending] == ["continue"]


@pytest.mark.parametrize("takes_over", [("prompt", "Do this instead"), ("interrupted",)])
def test_a_user_who_takes_over_is_not_talked_over(takes_over):
    bench = paused()
    if takes_over == ("interrupted",):
        bench.enter().hook("compacting")
    assert bench.hook(*takes_over).watch.pending == []
    assert "continue" not in bench.asked


@pytest.mark.parametrize("message", ["All done.", "Which database shall I use?"])
def test_an_agent_at_rest_is_not_told_to_continue(message):
    bench = compact(finished(message).log(OVER)).show(EMPTY, 60)
    assert (bench.asked, bench.status, bench.run.last_message) == (["compact"], "idle", message)


def test_a_compaction_that_never_ends_is_flagged_once():
    bench = paused().enter().hook("compacting").show(EMPTY, 1800)
    assert bench.flags == ["the compaction has not ended after 10m"]
    assert (bench.status, bench.asked) == ("compacting", ["compact"])


@pytest.mark.parametrize(("look", "halt"), [(BUSY, True), (DRAFT, False), (DIALOG, False)])
def test_a_long_turn_is_stopped_only_while_the_box_is_empty(look, halt):
    bench = at_work().show(look, 2).log(OVER).show(look, 2, moving=True)
    assert (bench.watch.halt, bench.asked) == (halt, [])
    assert bench.of(Noted) == [Noted("context", "85% of the context is used; the threshold is 80%")]


def test_the_clis_own_limit_comes_first_but_is_not_waited_on_for_ever():
    bench = at_work()
    bench.run.own_limit = 160_000
    assert not bench.log(OVER).hook("boundary").watch.halt
    assert bench.hook("boundary").hook("boundary").watch.halt


def test_the_clis_own_compaction_counts_and_is_not_doubled():
    bench = at_work().log(OVER).hook("compacting").hook("compacted").show(BUSY, 5)
    assert (bench.status, bench.watch.halt, bench.asked) == ("working", False, [])
    assert len(bench.of(Compacted)) == 1


def test_a_draft_puts_off_an_idle_compaction():
    bench = finished().show(DRAFT).log(OVER).show(DRAFT, 30)
    assert bench.asked == []
    assert bench.show(EMPTY).asked == ["compact"]


@pytest.mark.parametrize(
    "reports",
    [
        [("compacted", None)],
        [("compacted", LOW), ("idle", LOW)],
        [("compacting", OVER - 5), ("compacted", LOW)],
        [("working", OVER), ("working", OVER), ("compacted", LOW)],
        [("idle", LOW)],
        [("idle", LOW), ("compacted", LOW)],
        [("idle", OVER), ("compacted", LOW)],
        [("working", LOW), ("compacted", LOW), ("idle", LOW)],
    ],
    ids=str,
)
def test_however_an_agent_reports_its_compaction_it_counts_once(reports):
    bench = reporter().enter()
    for word, used in reports:
        bench.report(word, used=used)
    bench.show(EMPTY, 600)
    assert (bench.status, bench.asked, bench.flags) == ("idle", ["compact"], [])
    assert (len(bench.of(Compacted)), bench.watch.in_turn) == (1, False)
    assert bench.report("working", used=LOW).status == "working"


@pytest.mark.parametrize("before", ["working", "waiting", "idle", "limited"])
def test_after_report_compacted_the_status_is_what_it_was(before):
    assert Bench(CUSTOM).report(before).report("compacted").status == before
    assert Bench(CUSTOM).report(before).report("compacting").report("compacted").status == before


def test_an_agent_that_works_on_in_its_turn_is_no_longer_compacting():
    assert Bench(CUSTOM).report("compacting").report("working").status == "working"


def test_an_agent_that_ignores_the_command_does_not_hold_up_its_mail():
    bench = reporter().enter().report("idle", used=OVER).show(EMPTY, 10)
    assert (bench.watch.memory.compacting, bench.of(Compacted)) == (False, [])


def test_an_agent_with_no_signals_is_not_waited_on_to_confirm():
    bench = Bench(CUSTOM).show(EMPTY, 3)
    bench.run.compact_wanted = True
    status.receipt(bench.show().enter().watch)
    assert (bench.show(EMPTY, 30).asked, bench.status) == (["compact"], "idle")


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(
    ["prompt", "boundary", "completed", "interrupted", "compacting", "compacted", "compact_failed",
     "waiting", "halt", "over", "low", "enter", "time"]
), max_size=40))  # fmt: skip
def test_in_any_order_of_events_mux_resumes_only_what_it_paused(events):
    bench, halts = at_work(), 0
    for event in events:
        if event == "halt":
            if bench.watch.halt:
                halts += 1
                bench.hook("halted")
        elif event in ("over", "low"):
            bench.log(OVER if event == "over" else LOW)
        elif event == "enter":
            if bench.watch.pending:
                bench.enter()
        elif event == "time":
            bench.show(EMPTY, 10)
        else:
            bench.hook(event)
        waiting = [message.purpose for message in bench.watch.pending if not message.entered_at]
        assert len(waiting) == len(set(waiting))
        assert halts or "continue" not in waiting
