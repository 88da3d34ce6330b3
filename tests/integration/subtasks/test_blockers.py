"""A subtask's merge blockers pass to its parent."""

import pytest

from mux.errors import Blocked, MuxError
from mux.model import State


def test_the_parent_cannot_land_what_its_subtask_could_not(box, kin):
    box.commit({".gitignore": "*.log\n"})
    parent = kin.parent({"work": "1\n"})
    child = kin.child(parent, {".env.local": "A=1\n", "sample.log": "1\n"}, says=None)
    kin.git(child, "add", "-f", "sample.log")
    kin.rest(child)
    kin.collect()
    kin.mail(parent)
    assert kin.get(child).state is State.DONE
    with pytest.raises(Blocked, match=rf"\.env\.local .* in subtask {child}, .*sample\.log"):
        kin.merge(parent)
    kin.merge(parent, anyway=True, exclude=[".env.local"])
    assert sorted(kin.files()) == [".gitignore", "work"]


def test_what_the_user_includes_in_a_subtask_lands_with_its_parent(box, kin):
    box.commit({".gitignore": "*.log\n"})
    parent = kin.parent()
    child = kin.child(parent, {"sample.log": "1\n", "work": "1\n", "scratch": "1\n"})
    kin.merge(child, include=["sample.log"], exclude=["scratch"])
    kin.merge(parent)
    assert sorted(kin.files()) == [".gitignore", "sample.log", "work"]


def test_a_subtask_that_writes_a_file_which_it_was_not_given_waits_for_the_user(kin):
    parent = kin.parent({".env.local": "A=1\n"})
    child = kin.child(parent, {".env.local": "B=2\n"})
    with pytest.raises(MuxError, match="that subtasks do not get"):
        kin.merge(child)
    assert kin.texts(parent) == {".env.local": "A=1\n"}
