"""What a run is taken to be doing, from its signals and its screen."""

import pytest

from mux.agents.screen import ScreenState
from mux.agents.signals import Signal
from mux.config.profile import Profile
from mux.model import Source
from mux.watchdog import status
from mux.watchdog.watch import BecameIdle, Received, TurnBegan
from tests.unit.watchdog.bench import (
    BARE,
    BUSY,
    CLAUDE,
    CUSTOM,
    DIALOG,
    DRAFT,
    EMPTY,
    NO_BOX,
    Bench,
)

PRINTED = ScreenState(output="reading the code", bare=True)


def at_work():
    return Bench().hook("ready").hook("prompt", "the brief").show(BUSY, 2, moving=True)


def test_a_spinner_that_blanks_for_a_redraw_ends_no_turn():
    for bench in (at_work(), Bench().show(BUSY)):
        for _ in range(20):
            assert bench.show(EMPTY).status == "working"
            bench.show(BUSY)
        assert bench.outcomes == []


def test_a_busy_screen_that_stands_still_is_working():
    assert at_work().show(BUSY, 60).status == "working"


def test_a_screen_that_is_not_recognised_is_unknown_and_not_idle():
    bench = Bench().show(BUSY).show(NO_BOX, 60)
    assert (bench.status, bench.outcomes) == ("unknown", [])
    assert bench.show(EMPTY, 6).outcomes == ["completed"]


def test_with_a_busy_pattern_a_redraw_begins_no_turn():
    bench = Bench().show(BUSY).show(EMPTY, 6).show(EMPTY, 3, moving=True)
    assert (bench.status, bench.of(TurnBegan)) == ("idle", [])
    assert bench.show(BUSY).of(TurnBegan) == [TurnBegan()]


def test_a_cli_that_looks_busy_as_it_loads_has_begun_no_turn():
    bench = Bench(in_turn=False).show(BUSY, 20).show(EMPTY, 6)
    assert (bench.status, bench.of(TurnBegan), bench.run.drift) == ("idle", [], [])


def test_an_agent_that_shows_nothing_known_at_its_start_waits_for_the_user():
    for look, timeout in ((ScreenState(output="Pick a theme"), 10), (NO_BOX, 60)):
        assert Bench().show(look, timeout - 1).status == "starting"
        assert Bench().show(look, timeout + 2).status == "waiting"


def test_a_cli_that_is_slow_to_take_its_first_message_keeps_its_turn():
    bench = Bench(in_turn=False).show(EMPTY, 6).enter("go on")
    status.receipt(bench.watch)
    assert bench.show(EMPTY, 12).status == "working"


@pytest.mark.parametrize("look", [EMPTY, DRAFT])
@pytest.mark.parametrize("in_a_dialog", [False, True])
def test_an_escape_that_no_hook_tells_of_is_an_interruption(look, in_a_dialog):
    bench = at_work()
    if in_a_dialog:
        bench.hook("waiting", "needs approval").show(DIALOG, 2)
    bench.show(look, 6)
    assert (bench.status, bench.outcomes) == ("idle", ["interrupted"])


def test_a_turn_that_was_misread_as_interrupted_still_completes():
    bench = at_work().show(EMPTY, 6).hook("completed", "Done.")
    assert bench.outcomes == ["interrupted", "completed"]


def test_a_dialog_without_a_hook_is_waiting_until_it_is_answered():
    bench = at_work().show(DIALOG)
    assert bench.status == "waiting"
    assert bench.show(BUSY).status == "working"


def test_a_screen_that_lags_behind_a_hook_is_not_believed():
    assert at_work().hook("waiting", "asks").show(BUSY, 1).status == "waiting"


def test_background_work_pauses_a_turn():
    assert at_work().hook("paused", "Started it.").outcomes == ["paused"]


@pytest.mark.parametrize("kind", ["limited", "interrupted", "halted"])
def test_no_signal_but_a_completion_offers_work_for_review_outside_a_turn(kind):
    bench = Bench(CUSTOM).report("limited").report(kind)
    assert bench.outcomes == ["failed"]


@pytest.mark.parametrize("look", [BUSY, DIALOG, EMPTY, NO_BOX])
@pytest.mark.parametrize("word", ["working", "waiting", "idle", "limited", "compacting"])
def test_an_agent_that_reports_is_believed(word, look):
    assert Bench(CUSTOM).report(word).show(look, 30).status == word


def test_while_tmux_is_away_signals_still_count():
    bench = Bench(CUSTOM).report("compacting")
    status.tmux_unreachable(bench.watch, "tmux does not answer")
    assert bench.status == "unknown"
    status.restore_status(bench.watch)
    status.apply_signal(bench.watch, Signal("compacted", 1001, Source.REPORT))
    status.tmux_unreachable(bench.watch, "tmux does not answer")
    status.restore_status(bench.watch)
    assert bench.status == "working"


@pytest.mark.parametrize(
    ("code", "outcome", "reason"),
    [
        (0, "completed", "exited with code 0"),
        (1, "failed", "exited with code 1"),
        (-9, "failed", "was killed by SIGKILL"),
        (None, "interrupted", "exited"),
    ],
)
def test_only_a_plain_exit_completes_a_turn(code, outcome, reason):
    bench = Bench(CUSTOM).show(NO_BOX).exit(code)
    assert (bench.status, bench.run.reason, bench.outcomes) == ("exited", reason, [outcome])


def test_an_agent_with_hooks_that_exits_in_mid_turn_has_not_finished():
    assert at_work().exit(0).outcomes == ["interrupted"]


class TestAnAgentWithNoSignals:
    def test_is_working_while_its_output_moves_and_idle_at_its_prompt(self):
        bench = Bench(CUSTOM).show(EMPTY, 30, moving=True)
        assert bench.status == "working"
        assert bench.show(EMPTY, 2).of(BecameIdle) == [BecameIdle("completed", Source.SCREEN)]

    def test_has_no_turn_while_it_starts_up(self):
        bench = Bench(CUSTOM, in_turn=False).show(NO_BOX, 5, moving=True)
        assert bench.status == "starting"
        assert (bench.show(EMPTY, 3).status, bench.outcomes) == ("idle", [None])

    def test_is_idle_after_a_long_quiet_if_it_has_no_prompt(self):
        bench = Bench(CUSTOM).show(PRINTED, 9)
        assert bench.status == "working"
        assert bench.show(PRINTED, 2).status == "idle"

    def test_is_at_work_while_it_has_printed_nothing_and_does_not_read(self):
        bench = Bench(CUSTOM).show(BARE, 120)
        assert (bench.status, bench.outcomes) == ("working", [])
        assert bench.exit(0).of(BecameIdle) == [BecameIdle("completed", Source.EXIT)]

    def test_has_the_last_word_by_its_exit_after_a_long_quiet(self):
        bench = Bench(CUSTOM).show(PRINTED, 30).exit(0)
        assert bench.of(BecameIdle) == [
            BecameIdle("completed", Source.SCREEN),
            BecameIdle("completed", Source.EXIT),
        ]

    def test_has_the_last_word_by_its_first_report_after_a_long_quiet(self):
        bench = Bench(CUSTOM).show(PRINTED, 30).report("idle", "Done.").report("idle")
        assert bench.of(BecameIdle)[1:] == [
            BecameIdle("completed", Source.REPORT, "Done."),
            BecameIdle(None, Source.REPORT),
        ]

    def test_completes_nothing_by_a_crash_or_by_an_exit_before_any_turn(self):
        assert Bench(CUSTOM).show(PRINTED, 30).exit(1).outcomes == ["completed"]
        assert Bench(CUSTOM, in_turn=False).show(EMPTY, 3).exit(0).outcomes == [None, None]

    def test_is_idle_at_once_if_it_reads_at_an_empty_line(self):
        assert Bench(CUSTOM).show(BARE, 3, reading=True).status == "idle"

    def test_is_not_idle_until_its_prompt_is_back(self):
        bench = Bench(CUSTOM).show(EMPTY, 3).show(BARE, 60)
        assert bench.status == "working"
        assert bench.show(BARE, 1, reading=True).status == "waiting"


class TestReceipts:
    def test_a_report_from_before_enter_is_none(self):
        bench = Bench(CUSTOM).report("idle").enter("go on")
        status.apply_signal(bench.watch, Signal("idle", bench.watch.now - 0.2, Source.REPORT))
        assert bench.save().of(Received) == []

    def test_an_agent_that_only_reports_idle_has_had_a_turn(self):
        bench = Bench(CUSTOM).report("idle").enter("go on").report("idle")
        assert bench.of(TurnBegan) == [TurnBegan("go on")]
        assert bench.outcomes == ["completed", "completed"]

    def test_the_agents_own_compaction_is_none_for_a_text(self):
        bench = at_work().hook("completed").enter("go on").hook("compacting")
        assert bench.of(Received) == []

    @pytest.mark.parametrize(
        ("agent", "text", "turns"),
        [
            (CLAUDE, "/model opus", 0),
            (CLAUDE, "!ls", 0),
            (CLAUDE, "/tmp/log has the error", 1),
            (CLAUDE, "\n!ls", 1),
            (Profile(unrestricted=True), "/script", 1),
        ],
    )
    def test_a_command_of_the_cli_begins_no_turn(self, agent, text, turns):
        bench = Bench(agent, in_turn=False).show(EMPTY, 6).enter(text)
        status.receipt(bench.watch)
        assert len(bench.save().of(TurnBegan)) == turns
