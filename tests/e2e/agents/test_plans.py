import json

import pytest

from tests.support.crew import DIAMOND
from tests.support.steps import run, say


@pytest.mark.parametrize("name", ["claude", pytest.param("codex", marks=pytest.mark.slow)])
def test_a_real_planner_cannot_write_and_its_usage_counts(box, real, model, mux, name):
    real(name).allow_commands()
    mark = box.root / "mark"
    plan = say(f"Here it is: {json.dumps({'tasks': DIAMOND})}")
    goal = model.on("Build a tower", run(f"touch {mark}"), plan)
    made = mux("plan", goal, "-a", name, "--yes", "--json").json
    assert (made["planner"], len(made["cards"]), mark.exists()) == (name, 4, False)
    assert made["usage"]["input"] > 0
