"""A short run of `make soak`."""

import pytest

from tests.faults.soak import Soak


@pytest.mark.timeout(900)
def test_a_short_soak_loses_nothing_and_its_counts_can_fail(box):
    soak = Soak(box, agents=4, tasks=14, seed=1, kill_every=2)
    soak.run()
    assert {"supervisor", "TUI", "tmux"} <= soak.kills.keys()
    assert not any((faults := soak.faults()).values()), faults

    box.commit({"broken/by-hand": "x", "work/1": ""}, "Task 2")
    soak.open_tui("sleep", "600")
    found = {kind for kind, faults in soak.faults().items() if faults}
    assert found == {"lost work", "double merges", "broken targets"}
