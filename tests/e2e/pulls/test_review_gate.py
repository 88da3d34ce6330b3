"""The review gate stands before every round of a pull request."""

import os

import pytest

from mux.errors import NotApproved
from mux.model import USER
from mux.review import review_run
from tests.support.jury import Jury, approve
from tests.support.remote_desk import desk

__all__ = ["desk"]


def test_nothing_is_pushed_without_approval_or_an_override(desk, box, hub):
    Jury(box, top='land = "pr"', ann=approve())
    task = desk.task({"a.txt": "a\n"})
    with pytest.raises(NotApproved):
        desk.merge(task)
    assert hub.branches() == ["main"]
    review_run.ReviewRun(desk.ws, desk.ws.config(), USER, task, os.environ).review()
    desk.merge(task)
    desk.edit(task, {"b.txt": "b\n"})
    with pytest.raises(NotApproved):
        desk.publish(task)
    assert hub.pull(1).changed() == ["a.txt"]
    desk.publish(task, override=True)
    assert hub.pull(1).changed() == ["a.txt", "b.txt"]
