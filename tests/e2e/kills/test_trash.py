import itertools

import pytest

from mux.merge import recovery
from tests.integration.worktrees.test_trash import everything
from tests.support.faults import killed_at, strides


@pytest.mark.parametrize("stride", strides(7))
def test_a_kill_while_files_leave_the_trash_or_return_to_it_loses_none(box, desk, stride):
    box.commit({"a/b/1": "1\n", "a/2": "2\n", "c/3": "3\n"})
    for step in itertools.count(0, stride):
        task = desk.task({"a/work": "x\n"})
        desk.git(task, "add", ".")
        before, killed = everything(box, folder := desk.folder(task)), False
        for act in (lambda task=task: desk.discard(task), desk.undo):
            killed |= killed_at(step, desk.ws.board, act)
            recovery.recover(desk.ws)
            if bool(desk.get(task).worktree) != (act == desk.undo):  # It had not begun.
                act()
        assert everything(box, folder) == before
        if not killed:
            break
    assert step > 20
