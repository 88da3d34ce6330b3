"""A flag goes with its cause, also while a newer one hides it. Otherwise its card never lands."""

import os

import pytest

from mux.commands.sync import sync
from mux.errors import CheckFailed
from mux.merge import base_sync, radar, recovery, try_out
from mux.model import USER, FlagKind
from mux.worktrees import base_moves, remote_bases
from tests.support.commands import context


def kinds(desk, task):
    return [flag.kind for flag in desk.get(task).flags]


@pytest.fixture
def resolved(box, desk):
    """A task that a sync has flagged for a conflict, which the user has resolved since."""
    task = desk.task({"a": "mine\n"})
    box.commit({"a": "theirs\n"})
    sync.run(context(desk.ws), task, tell_agent=False)
    assert kinds(desk, task) == [FlagKind.CONFLICTS]
    desk.edit(task, {"a": "both\n"})
    return task


def test_a_resolved_conflict_does_not_come_back_once_the_check_passes(desk, resolved):
    desk.configure(check="test -e b")
    with pytest.raises(CheckFailed):
        desk.merge(resolved, lands=False)
    desk.edit(resolved, {"b": "x\n"})
    desk.merge(resolved, lands=False)
    assert kinds(desk, resolved) == []


def test_a_sync_clears_a_resolved_conflict_but_no_failure_that_it_cannot_mend(desk, resolved):
    desk.ws.board.tasks.flag(resolved, USER, FlagKind.LANDING_FAILED, "the disk is full")
    desk.sync(resolved)
    assert kinds(desk, resolved) == [FlagKind.LANDING_FAILED]


def test_a_task_that_is_no_longer_tried_is_not_stuck(desk):
    ws, first, second = desk.ws, desk.task({"a": "x\n"}), desk.task({"b": "x\n"})
    try_out.begin(ws, ws.config(), USER, first, os.environ)
    ws.board.tasks.flag(first, USER, FlagKind.TRY_STUCK, "your checkout does not follow")
    try_out.begin(ws, ws.config(), USER, second, os.environ)
    assert kinds(desk, first) == []


def test_an_operation_that_is_finished_at_last_clears_only_its_own_flag(box, desk, mocker):
    task = desk.task({"a": "x\n"})
    box.commit({"b": "x\n"})
    desk.ws.board.tasks.flag(task, USER, FlagKind.WORKTREE, "it may have been merged")
    failing = mocker.patch.object(base_sync, "_move_head", side_effect=OSError("no room"))
    with pytest.raises(OSError, match="no room"):
        desk.sync(task)
    recovery.recover(desk.ws)
    assert kinds(desk, task) == [FlagKind.WORKTREE, FlagKind.RECOVERY]
    mocker.stop(failing)
    recovery.recover(desk.ws)
    assert kinds(desk, task) == [FlagKind.WORKTREE]


def test_a_failing_target_is_no_longer_on_the_card_once_it_has_moved(box, desk):
    desk.configure(check="test -e fixed")
    task = desk.task({"a.txt": "a\n"})
    assert "already fails on `main`" in box.mux("merge", task, code=5).stderr
    radar.scan(desk.ws)
    assert "already fails" in box.show(task)["attention"]
    box.commit({"fixed": ""})
    radar.scan(desk.ws)
    card = desk.ws.board.card(task)
    assert (card.attention, card.verdict) == (None, None)


def test_a_card_follows_its_base_while_no_supervisor_runs(box, desk):
    desk.configure(check="test -e fixed")
    task = desk.task({"a.txt": "a\n"})
    box.mux("check", task, code=5)
    box.mux("down")
    box.commit({"fixed": "", "a.txt": "other\n"})
    card = box.show(task)
    assert (card["attention"], card["behind"]) == (None, 1)
    assert [clash.files for clash in desk.ws.board.card(task).clashes] == [["a.txt"]]


def test_a_scan_that_fails_is_repeated_by_the_next_command(box, desk, mocker):
    task = desk.task({"a.txt": "a\n"})
    radar.sweep(desk.ws)
    box.commit({"a.txt": "other\n"})
    mocker.patch.object(remote_bases, "count_behind", side_effect=OSError("no room"))
    with pytest.raises(OSError, match="no room"):
        radar.scan(desk.ws)
    assert base_moves.any_unseen(desk.ws)
    assert box.show(task)["behind"] == 1
    assert not base_moves.any_unseen(desk.ws)
