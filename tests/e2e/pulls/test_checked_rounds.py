"""A pull request holds the tree that passed the check."""

from tests.integration.merge.test_checked_tree import LINT
from tests.support.remote_desk import desk

__all__ = ["desk"]


def test_what_the_check_rewrites_is_pushed_in_every_round(desk, hub):
    desk.configure(check=LINT)
    task = desk.task({"a.txt": "messy\n"}, base="origin/main")
    desk.publish(task)
    hub.push({"theirs": "x\n"})
    desk.edit(task, {"b.txt": "messy too\n"})
    desk.publish(task)
    tip = hub.pull(1).tip
    assert [hub.read(tip, name).strip() for name in ("a.txt", "b.txt")] == ["tidy", "tidy too"]
