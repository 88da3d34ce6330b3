import pytest

from mux.agents.signals import translate
from mux.agents.spool import REPORT, Entry
from mux.config.profile import Profile
from mux.model import UsageReport


@pytest.mark.parametrize("bad", [-1, float("nan"), float("inf"), 1e30, 10**30, "3", True, [1]])
def test_a_figure_that_cannot_be_believed_is_dropped(bad):
    payload = {"status": "working", "input": 5, "output": bad, "cost": bad, "run": "run-1"}
    signal = translate(Entry(event=REPORT, payload=payload, at=0), Profile())
    assert signal.spent == UsageReport("run-1", 5, 0, None)
