"""When a turn whose stop hook has fired is over."""

from dataclasses import replace

import pytest

from mux.agents import catalog
from mux.agents.signals import Signal
from mux.config.schema import Config
from mux.model import Outcome, Source, Status
from mux.watchdog import status, turn_end
from mux.watchdog.watch import BecameIdle
from tests.unit.watchdog.bench import BUSY, DIALOG, DRAFT, EMPTY, NO_BOX, Bench

READY = replace(EMPTY, ready=True)


def stopping(name="claude", kind="stopping"):
    bench = Bench(catalog.profile(Config(), name))
    return bench.hook("prompt").show(BUSY).hook(kind, "Wrote it.")


def logged(bench, kind, age=0):
    status.apply_signal(bench.watch, Signal(kind, bench.watch.now - age, Source.LOG))
    return bench.show(seconds=0)


def test_it_ends_at_once_when_the_cli_says_so_and_its_screen_agrees():
    bench = logged(stopping().show(BUSY, 600), "ended")
    assert (bench.status, bench.outcomes) == (Status.WORKING, [])
    bench.show(EMPTY, seconds=0)
    assert bench.of(BecameIdle) == [BecameIdle(Outcome.COMPLETED, Source.HOOKS, "Wrote it.")]


def test_the_word_may_be_read_before_the_hook():
    bench = Bench().hook("prompt")
    logged(bench, "ended", age=-0.105).hook("stopping").show()
    assert bench.outcomes == [Outcome.COMPLETED]


def test_the_end_of_an_earlier_turn_is_no_evidence():
    assert logged(stopping(), "ended", age=5).show(EMPTY).outcomes == []


@pytest.mark.parametrize(("look", "seconds"), [(EMPTY, 2.5), (DRAFT, 5), (NO_BOX, 31)])
def test_with_no_word_it_ends_once_the_screen_stands_still(look, seconds):
    bench = stopping().show(look, 600, moving=True).show(look, seconds - 1.5)
    assert bench.outcomes == []
    assert bench.show(look, 1.5).outcomes == [Outcome.COMPLETED]


def test_a_dialog_is_no_end():
    bench = stopping().show(DIALOG, 60)
    assert (bench.status, bench.outcomes) == (Status.WAITING, [])


@pytest.mark.parametrize("kind", ["continued", "boundary", "prompt"])
def test_a_turn_that_went_on_and_was_then_cut_short_is_not_complete(kind):
    assert stopping().hook(kind).show(EMPTY, 10).outcomes == [Outcome.INTERRUPTED]


@pytest.mark.parametrize("kind", ["continued", "working"])
def test_a_row_from_before_the_stop_does_not_reopen_it(kind):
    bench = logged(logged(stopping(), kind, age=1), "ended").show(EMPTY)
    assert bench.outcomes == [Outcome.COMPLETED]


def test_an_exit_completes_it_only_after_the_word():
    assert stopping().exit(0).outcomes == [Outcome.INTERRUPTED]
    assert logged(stopping(), "ended").exit(-9).outcomes == [Outcome.COMPLETED]


def test_queued_input_keeps_it_open():
    bench = logged(logged(stopping(), "queued"), "ended").show(EMPTY)
    assert logged(bench, "dequeued").show(DRAFT, 60, moving=True).outcomes == []
    assert logged(bench.hook("stopping"), "ended").outcomes == [Outcome.COMPLETED]


def test_a_title_is_believed_only_after_the_time_to_take_up_queued_input():
    bench = stopping("gemini").show(READY)
    assert bench.show(BUSY, 60).outcomes == []
    assert bench.hook("stopping").show(READY, 1).outcomes == [Outcome.COMPLETED]


def test_work_in_the_background_pauses_it():
    assert logged(stopping(kind="pausing"), "ended").show(EMPTY).outcomes == [Outcome.PAUSED]
    waiting = replace(BUSY, background=True)
    assert logged(stopping("copilot"), "ended").show(waiting).outcomes == [Outcome.PAUSED]


def test_a_hook_in_the_background_is_waited_for():
    bench = stopping()
    bench.has_child = True
    logged(logged(bench, "hook_left_running"), "ended").show(EMPTY, 60)
    assert (bench.run.reason, bench.outcomes) == ("waits for a hook in the background", [])
    bench.has_child = False
    assert bench.show(seconds=1).outcomes == []
    assert bench.show(seconds=1).outcomes == [Outcome.COMPLETED]


def test_a_subagent_is_waited_for_but_not_for_ever():
    def waiting():
        bench = stopping("codex").hook("background_began", "a").hook("background_began", "b")
        return logged(bench, "ended").hook("background_ended", "a").show(EMPTY, 60)

    assert waiting().outcomes == []
    assert waiting().hook("background_ended", "b").outcomes == [Outcome.COMPLETED]
    assert waiting().show(seconds=600).outcomes == [Outcome.PAUSED]


def test_a_subagent_is_waited_for_alike_while_its_spinner_turns():
    bench = stopping("opencode").hook("background_began").show(EMPTY, 60, moving=True)
    assert (bench.run.reason, bench.outcomes) == ("waits for a subagent or a plugin", [])
    assert bench.show(EMPTY, 600, moving=True).outcomes == [Outcome.PAUSED]


@pytest.mark.parametrize(("waited", "pause"), [(0, 0), (0.02, 0.02), (0.5, 0.08), (1.5, None)])
def test_the_pause_before_the_next_look_grows_with_the_wait(waited, pause):
    watch = stopping().watch
    watch.now += waited
    assert turn_end.look_again_in(watch) == pytest.approx(pause)
