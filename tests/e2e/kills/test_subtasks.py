"""A process is killed before each step that changes a family, and the next one recovers."""

import itertools

import pytest

from mux.merge import recovery
from mux.model import State, Status
from tests.support.faults import killed_at, strides

pytestmark = pytest.mark.timeout(900)


def recover(kin):
    recovery.recover(kin.ws)
    assert not kin.ws.board.operations.open()


@pytest.mark.parametrize("stride", strides(7))
def test_a_killed_merge_loses_nothing_and_is_reported_once(kin, stride):
    outcomes = set()
    for step in itertools.count(0, stride):
        parent = kin.parent({"shared": "1\n2\n3\n"})
        child = kin.child(parent, {"shared": "1\n2\n3\nchild\n", "new": "n\n"}, says="Made it.")
        kin.edit(parent, {"shared": "parent\n1\n2\n3\n"})
        killed = killed_at(step, kin.ws.board, kin.collect)
        kin.edit(parent, {"since": "s\n"})
        recover(kin)
        outcomes.add(kin.get(child).state)
        kin.collect()
        wanted = {"shared": "parent\n1\n2\n3\nchild\n", "new": "n\n", "since": "s\n"}
        assert (kin.texts(parent), kin.get(child).state) == (wanted, State.DONE), step
        assert ["Made it." in text for text in kin.mail(parent)] == [True], step
        if not killed:
            break
    assert outcomes == {State.REVIEW, State.DONE}


@pytest.mark.slow
def test_a_parent_that_edits_the_same_line_after_a_kill_keeps_its_edit(kin):
    for step in itertools.count():
        parent = kin.parent({"file": "old\n"}, Status.WORKING)
        child = kin.child(parent, {"file": "child\n"})
        killed = killed_at(step, kin.ws.board, lambda parent=parent: kin.wait(parent))
        had_it = kin.texts(parent) == {"file": "child\n"}
        kin.edit(parent, {"file": "parent\n"})
        recover(kin)
        assert kin.texts(parent) == {"file": "parent\n"}, step
        if kin.get(child).state is State.DONE:
            assert had_it, step
        else:
            assert kin.texts(child) == {"file": "child\n"}, step
        if not killed:
            break


@pytest.mark.slow
def test_a_killed_undo_leaves_the_work_on_exactly_one_side(kin):
    for step in itertools.count():
        parent = kin.parent()
        child = kin.child(parent, {"new": "n\n"})
        kin.merge(child)
        killed = killed_at(step, kin.ws.board, kin.undo)
        recover(kin)
        sides = [kin.texts(task) for task in (parent, child) if kin.get(task).worktree]
        assert sides in ([{"new": "n\n"}], [{}, {"new": "n\n"}]), step
        kin.discard(parent)
        if not killed:
            break


@pytest.mark.slow
@pytest.mark.parametrize("undoing", [False, True])
def test_a_killed_discard_or_its_undo_takes_all_of_a_family_or_none(kin, undoing):
    top = kin.parent({"top": "t\n"})
    middle = kin.child(top, {"middle": "m\n"}, says=None)
    family = [top, middle, kin.child(middle, {"low": "l\n"}, says=None)]
    pictures = [kin.picture(kin.folder(task)) for task in family]
    for step in itertools.count():
        if undoing:
            kin.discard(top)
        killed = killed_at(step, kin.ws.board, kin.undo if undoing else lambda: kin.discard(top))
        recover(kin)
        (state,) = set(kin.states(*family))
        if state is State.DISCARDED:
            kin.undo()
        assert [kin.picture(kin.folder(task)) for task in family] == pictures, step
        if not killed:
            break
    assert step > 10
