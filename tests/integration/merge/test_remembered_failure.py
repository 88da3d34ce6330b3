"""A failed landing stays on its card until the work changes."""

import pytest

from mux.model import USER, Fault, FeedbackKind, FlagKind, LandingState
from tests.support.steps import say, write


@pytest.fixture
def failed(box, desk):
    player = box.agent("claude")
    box.config('check = "echo the sum is wrong; ! test -e a.txt"')
    task = box.new(player.on("Add a", write("a.txt"), say("Done.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task, code=5)
    return task


def test_a_stop_and_a_resume_do_not_make_sync_forget_a_failed_check(box, desk, failed):
    why = desk.get(failed).attention
    box.mux("stop", failed)
    box.mux("resume", failed)
    assert box.wait(failed, status="idle")["attention"] == why
    assert "see to the failed check" in box.mux("sync", failed).stdout
    assert "the sum is wrong" in desk.ws.board.outbox.of_task(failed)[-1].text


def test_a_discard_and_its_undo_do_not_make_sync_forget_a_failed_check(box, failed):
    box.mux("discard", failed)
    box.mux("undo")
    assert "see to the failed check" in box.mux("sync", failed).stdout


def test_a_newer_flag_does_not_hide_the_failure_from_sync(desk, failed):
    board = desk.ws.board
    row = board.landings.last_for(failed)
    board.tasks.flag(failed, USER, FlagKind.TRY_STUCK, "your checkout does not follow")
    assert (row.state, desk.sync(failed).sent) == (LandingState.FAILED, Fault.CHECK)
    assert desk.get(failed).rounds == {FeedbackKind.LANDING: 1}
