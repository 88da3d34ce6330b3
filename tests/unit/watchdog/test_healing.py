"""What the watchdog decides about crashes, rate limits, stalls and drift."""

import pytest

from mux.agents.screen import ScreenState
from mux.config.profile import Profile
from mux.model import Drift, RecoveryAction, RecoveryAttempt
from mux.watchdog import compaction, status
from tests.unit.watchdog.bench import BUSY, CLAUDE, CUSTOM, DRAFT, EMPTY, Bench

WITH_FALLBACK = CLAUDE.model_copy(update={"fallback": "other"})


def at_work(agent=CLAUDE, *, tried=(), **settings):
    bench = Bench(agent, **settings).hook("prompt", window=200_000).show(BUSY)
    bench.watch.remedies = [
        RecoveryAttempt(RecoveryAction(action), name) for action, name in map(str.split, tried)
    ]
    return bench


def plan(bench):
    """The remedy, and in how many whole seconds it is due."""
    run = bench.run
    return run.remedy, run.remedy_at and round(run.remedy_at - bench.watch.now)


class TestACrash:
    @pytest.mark.parametrize("code", [1, 70, 137, -9, -11, -6])
    def test_is_restarted(self, code):
        bench = at_work().exit(code)
        assert (plan(bench), bench.run.unfinished) == (("restart", 5), True)
        assert bench.flags == [f"{bench.run.reason}; restart 1 of 3 in 5s"]

    def test_is_restarted_later_each_time_and_then_no_more(self):
        crashes = [at_work(tried=["restart x"] * made).exit(1) for made in range(4)]
        assert [plan(bench)[1] for bench in crashes] == [5, 10, 20, None]
        assert "gave up after 3 restarts; `mux resume 1`" in crashes[3].flags[0]

    def test_is_left_alone_with_restarts_off(self):
        assert plan(at_work(restarts=0).exit(1)) == (None, None)

    @pytest.mark.parametrize(
        ("tried", "remedy"),
        [
            (["restart x"] * 3, "failover"),
            (["restart other"] * 3, "restart"),
            (["failover other", *["restart x"] * 3], None),
            ([*["restart x"] * 3, "failover x"], None),
        ],
    )
    def test_fails_over_once_and_never_back(self, tried, remedy):
        assert at_work(WITH_FALLBACK, tried=tried).exit(1).run.remedy == remedy

    def test_at_rest_resumes_the_conversation_but_sets_nothing_to_work(self):
        bench = at_work().hook("completed").exit(-9)
        assert (bench.run.remedy, bench.run.unfinished) == ("restart", False)
        assert Bench(CUSTOM).report("idle").exit(-9).run.remedy is None
        spent = at_work(WITH_FALLBACK, tried=["restart x"] * 3).hook("completed").exit(-9)
        assert spent.run.remedy is None

    def test_while_paused_for_a_compaction_or_a_limit_leaves_work_unfinished(self):
        assert at_work().log(170_000).show(EMPTY).hook("halted").exit(-9).run.unfinished
        assert at_work().hook("limited").exit(-9).run.unfinished

    def test_on_taking_a_message_leaves_work_unfinished(self):
        assert plan(Bench(CUSTOM).report("idle").enter("go on").exit(1)) == ("restart", 5)


class TestAnExitThatTheUserChose:
    @pytest.mark.parametrize("code", [0, 130, -2, 143, -15, 129, -1, None])
    def test_by_its_code(self, code):
        assert at_work().exit(code).run.remedy_at is None

    def test_by_an_answer_to_a_dialog(self):
        assert at_work().hook("waiting").exit(1).run.remedy is None
        assert at_work().hook("waiting").exit(-9).run.remedy == "restart"

    def test_by_a_command(self):
        assert at_work().hook("completed").enter("/quit").exit(1).run.remedy is None
        bench = at_work().hook("completed").enter("/quit")
        status.receipt(bench.watch)
        assert bench.exit(1).run.remedy is None

    def test_at_the_keyboard(self):
        assert at_work().hook("completed").exit(1, attached=True).run.remedy is None
        assert at_work().exit(1, attached=True).run.remedy == "restart"

    def test_from_a_shell(self):
        assert Bench(Profile(unrestricted=True)).exit(1).run.remedy is None


def test_a_lost_pane_asks_for_attention_only_in_mid_turn():
    busy, idle = (b.exit(None, pane_gone=True) for b in (at_work(), at_work().hook("completed")))
    assert (plan(busy), busy.run.unfinished, len(busy.flags)) == (("revive", None), True, 1)
    assert (plan(idle), idle.run.unfinished, idle.flags) == (("revive", None), False, [])


class TestARateLimit:
    @staticmethod
    def retry(bench):
        """Sit out the pause, see the retry fail too, and return the pause."""
        pause, sent = plan(bench)[1], len(bench.asked)
        assert len(bench.show(EMPTY, pause - 0.5).asked) == sent
        assert bench.show(EMPTY, 1).asked == ["continue"] * (sent + 1)
        bench.enter().hook("prompt").hook("limited")
        return pause

    def test_is_retried_five_times_with_doubling_pauses(self):
        bench = at_work().hook("limited", "429")
        assert [self.retry(bench) for _ in range(5)] == [2, 4, 8, 16, 32]
        assert len(bench.show(EMPTY, 3600).asked) == 5
        assert (bench.status, plan(bench)) == ("limited", (None, None))
        assert bench.run.healing == "still limited after 5 of 5 retries; a message tries again"

    def test_counts_anew_once_the_agent_has_got_somewhere(self):
        bench = at_work().hook("limited")
        self.retry(bench)
        assert plan(bench.hook("prompt").hook("boundary").hook("limited")) == ("retry", 2)

    @pytest.mark.parametrize(("ends", "pause"), [(7200, 7201), (-50, 2)])
    def test_is_retried_at_its_reset_time(self, ends, pause):
        bench = at_work()
        assert plan(bench.hook("limited", until=bench.watch.now + ends)) == ("retry", pause)

    def test_is_not_put_off_by_being_reported_again(self):
        bench = Bench(CUSTOM)
        for _ in range(4):
            bench.report("limited").show(EMPTY, 0.5)
        assert bench.asked == ["continue"]

    def test_is_not_retried_once_the_agent_goes_on(self):
        bench = at_work().hook("limited").hook("prompt", "by hand").show(BUSY, 60)
        assert (bench.asked, plan(bench), bench.run.healing) == ([], (None, None), "")

    def test_that_the_cli_retries_itself_gets_no_message(self):
        bench = at_work().hook("retrying").show(BUSY, 3600)
        assert (bench.status, bench.asked, bench.run.remedy) == ("limited", [], None)

    def test_fails_over_when_the_retries_are_spent(self):
        bench = at_work(WITH_FALLBACK, retries=1).hook("limited")
        self.retry(bench)
        assert plan(bench) == ("failover", 0)

    @pytest.mark.parametrize(("ends", "remedy"), [(60, "retry"), (7200, "failover")])
    def test_fails_over_at_once_if_its_end_is_far_off(self, ends, remedy):
        bench = at_work(WITH_FALLBACK)
        assert bench.hook("limited", until=bench.watch.now + ends).run.remedy == remedy

    def test_does_not_fail_over_while_the_user_is_typing(self):
        bench = at_work(WITH_FALLBACK, retries=0).show(DRAFT).hook("limited").show(DRAFT, 60)
        assert bench.run.remedy is None
        assert bench.show(EMPTY).run.remedy == "failover"

    def test_that_lifts_early_leaves_nothing_behind(self):
        bench = at_work(WITH_FALLBACK)
        assert bench.hook("limited", until=bench.watch.now + 7200).run.limited_until
        assert bench.hook("prompt").hook("boundary").run.limited_until is None
        assert plan(bench.hook("limited")) == ("retry", 2)

    def test_fails_over_when_the_clis_own_retries_last_too_long(self):
        bench = at_work(WITH_FALLBACK).hook("retrying")
        assert bench.show(BUSY, 299).run.remedy is None
        assert bench.show(BUSY, 2).run.remedy == "failover"


class TestAStall:
    def test_is_flagged_and_clears_by_itself(self):
        bench = at_work()
        assert not bench.show(BUSY, 590).run.stalled
        assert bench.show(BUSY, 20).run.stalled
        assert not bench.show(BUSY, 1, moving=True).run.stalled
        assert not bench.show(BUSY, 610).hook("boundary").run.stalled

    def test_is_none_while_a_child_runs(self):
        bench = at_work()
        bench.has_child = True
        assert not bench.show(BUSY, 3600).run.stalled
        bench.has_child = False
        assert bench.show(BUSY, 610).run.stalled

    @pytest.mark.parametrize("word", ["waiting", "idle", "compacting"])
    def test_is_none_unless_the_agent_works(self, word):
        assert "stalled" not in Bench(CUSTOM).report(word).show(ScreenState(), 3600).run.reason


class TestACompactionThatDoesNotHelp:
    @staticmethod
    def paused(**settings):
        bench = at_work(compact_attempts=1, **settings).log(170_000).show(EMPTY).hook("halted")
        return bench.enter().hook("compacting")

    def test_because_it_fails_hands_over_in_place_of_the_resume(self):
        bench = self.paused().hook("compact_failed").show(EMPTY, 5)
        assert (bench.run.remedy, bench.asked) == ("fresh", ["compact"])

    def test_because_it_frees_too_little_hands_over_at_the_next_boundary(self):
        bench = self.paused().hook("compacted").enter().hook("prompt").log(170_000)
        assert (bench.watch.halt, bench.run.remedy) == (True, None)
        assert bench.hook("halted").run.remedy == "fresh"

    @pytest.mark.parametrize("settings", [{"hand_over": False}, {"tried": ["fresh x"]}])
    def test_goes_on_and_asks_the_user_if_it_may_not_hand_over(self, settings):
        bench = self.paused(**settings).hook("compact_failed")
        assert (bench.run.remedy, bench.asked) == (None, ["compact", "continue"])
        assert "`mux resume 1 --fresh`" in bench.flags[0]

    def test_leaves_the_agent_to_a_user_who_takes_over(self):
        assert self.paused().hook("compact_failed").hook("prompt", "Stop").run.remedy is None


class TestDrift:
    def test_a_healthy_run_has_none(self):
        bench = at_work().hook("usage", source="log", used=5).hook("completed").show(EMPTY, 60)
        assert bench.run.drift == Bench(CUSTOM).show(EMPTY, 60).run.drift == []

    def test_no_hooks_is_marked_until_one_fires(self):
        bench = Bench().show(BUSY, 40, moving=True)
        assert bench.run.drift == [Drift.NO_HOOKS]
        assert bench.hook("boundary").run.drift == []

    def test_an_agent_whose_hooks_begin_with_its_first_prompt_has_none_before(self):
        assert Bench(in_turn=False).show(EMPTY, 600).run.drift == []

    def test_rows_from_before_a_resume_do_not_vouch_for_the_log(self):
        bench = at_work()
        bench.watch.memory.log_read = True
        assert bench.hook("completed").show(EMPTY, 5).run.drift == [Drift.NO_LOG]
        assert not bench.watch.memory.log_read

    def test_an_answer_that_a_tool_call_followed_completes_no_turn(self):
        bench = at_work().hook("answered", source="log").hook("boundary").show(EMPTY, 6)
        assert bench.outcomes == ["interrupted"]

    def test_the_log_ends_a_compaction_whose_hook_never_comes(self):
        bench = at_work().hook("completed").hook("compacting").show(BUSY, 20)
        compaction.read(bench.watch, 2000, bench.watch.now, estimate=True)
        assert bench.show(EMPTY, 6).status == "idle"
        assert Drift.NO_COMPACTED in bench.run.drift
