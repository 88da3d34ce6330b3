"""Unresolved conflicts are never pushed to a pull request."""

import pytest

from mux.errors import Conflict
from tests.support.remote_desk import desk

__all__ = ["desk"]


def test_a_binary_conflict_is_published_only_once_resolved(desk, hub):
    task = desk.task({"logo": "\0mine"}, base="origin/main")
    hub.push({"logo": "\0theirs"})
    assert desk.sync(task).conflicts == ["logo"]
    with pytest.raises(Conflict, match="nobody has resolved in logo"):
        desk.publish(task)
    desk.git(task, "add", "logo")
    desk.publish(task)
    assert hub.pull(1).changed() == ["logo"]
