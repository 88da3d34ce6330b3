"""A subtask's unresolved conflicts never reach its parent."""

import pytest

from mux.errors import Conflict


def sync(kin, child, conflict):
    """Returns what its agent is told."""
    assert kin.sync(child).conflicts == [conflict]
    (told,) = kin.mail(child)
    kin.rest(child)
    return told


def test_a_binary_conflict_is_handed_in_only_once_resolved(kin):
    parent = kin.parent({"logo": "\0old"})
    child = kin.child(parent, {"logo": "\0child"})
    kin.edit(parent, {"logo": "\0parent"})
    assert "touch FILE" in sync(kin, child, "logo")
    with pytest.raises(Conflict, match="nobody has resolved in logo"):
        kin.merge(child)
    kin.edit(child, {"logo": "\0both"})
    kin.merge(child)
    assert kin.texts(parent) == {"logo": "\0both"}


@pytest.mark.parametrize("backs_out", [False, True])
def test_a_subtasks_sync_with_conflicts_takes_nothing_from_the_parent(kin, backs_out):
    parent = kin.parent({"file": "old\n"})
    child = kin.child(parent)
    kin.commit(child, {"file": "child\n", "own": "x\n"})
    kin.edit(parent, {"file": "parent\n", "later": "x\n"})
    sync(kin, child, "file")
    if backs_out:
        kin.git(child, "reset", "--hard")
        assert kin.texts(child) == {"file": "child\n", "own": "x\n"}
        with pytest.raises(Conflict, match="conflicts with"):
            kin.merge(child)
        sync(kin, child, "file")
    kin.edit(child, {"file": "both\n"})
    kin.merge(child)
    assert kin.texts(parent) == {"file": "both\n", "later": "x\n", "own": "x\n"}
