import itertools

import pytest

from mux.errors import Conflict
from mux.merge import recovery
from tests.integration.merge.test_merge import refused
from tests.support.faults import killed_at, strides


@pytest.mark.parametrize("stride", strides(13))
def test_a_killed_sync_still_leaves_its_conflicts(box, desk, stride):
    box.commit({"logo.bin": "\0"})
    for step in itertools.count(0, stride):
        task = desk.task({"logo.bin": "\0mine"})
        if step % 2:
            desk.commit(task)
        box.commit({"logo.bin": f"\0{step}"})
        killed = killed_at(step, desk.ws.board, lambda task=task: desk.sync(task))
        recovery.recover(desk.ws)
        assert "logo.bin" in refused(desk, task, Conflict).message
        desk.discard(task)
        if not killed:
            break
    assert step > 8
