"""What makes a plan unusable, and how one is drawn."""

import json
import random

import pytest

from mux.agents import headless_output
from mux.errors import BadInput
from mux.planning import graph, outlines
from mux.planning.propose import Goal
from tests.support.crew import DIAMOND, step


def planned(*tasks):
    return headless_output.parse(json.dumps({"tasks": tasks}), outlines.Outline)


@pytest.mark.parametrize(
    ("tasks", "fault"),
    [
        ([step("a", "b"), step("b", "a")], "^there is a cycle: a after b after a$"),
        ([step("a", "a")], "cycle: a after a"),
        ([step("a", "z")], "task `a` comes after the unknown id `z`"),
        ([step("a"), step("A")], "two tasks have the id `A`"),
        ([step("a", acceptance=[])], "task `a` has no acceptance criteria"),
        ([step("a", acceptance=[" ", ""])], "no acceptance criteria"),
        ([step("a", acceptance=None)], "no acceptance criteria"),
        ([step("a", description=" ")], "tasks.0.description"),
        ([step("a"), step("b", depends_on=["a"])], "go in `after`, not `depends_on`"),
        ([step("a", "z", acceptance=[])], "no acceptance criteria; .* unknown id"),
        ([], "at least 1"),
        ([step(f"t{n}") for n in range(201)], "at most 200"),
    ],
)
def test_an_unusable_plan_is_refused_with_its_cause(tasks, fault):
    with pytest.raises(ValueError, match=fault):
        planned(*tasks)


def test_harmless_slips_of_a_planner_are_passed_over():
    outline = planned(
        {"ID": 2, "Description": "Second", "acceptance": "It works", "after": [1, "1", "X"]},
        {"id": 1, "description": "First", "acceptance": ["Yes"], "effort": "small", "deps": []},
        step("x", agent="shell", yolo=True),
    )
    first, _, second = outline.in_order()
    assert (first.id, second.after, second.acceptance) == ("1", ["1", "x"], ["It works"])
    assert "shell" not in outline.as_text()


def test_a_slip_of_the_user_is_not():
    with pytest.raises(BadInput, match=r"mine is no usable plan: tasks\.0\.agnet"):
        outlines.read(json.dumps({"tasks": [step("a", agnet="codex")]}), "mine")


def test_a_diamond_is_drawn_as_one():
    after = {task["id"]: task["after"] for task in DIAMOND}
    assert graph.draw(after, {name: [name, "-"] for name in after}) == [
        "●    base",
        "│    -",
        "├─●  left",
        "│ │  -",
        "● │  right",
        "│ │  -",
        "●─╯  top",
        "     -",
    ]


def test_any_graph_can_be_read_back_from_its_drawing():
    dice = random.Random(8)
    for _ in range(200):
        names = [f"t{number}" for number in range(dice.randint(1, 9))]
        after = {n: dice.sample(names[:i], dice.randint(0, min(i, 3))) for i, n in enumerate(names)}
        shuffled = dict(dice.sample([*after.items()], len(after)))
        rows, lanes = graph.draw(shuffled, {n: [n, "below"] for n in names}), {}
        for name, row, below in zip(graph.in_order(shuffled), rows[::2], rows[1::2], strict=True):
            signs = row.removesuffix(name)[::2]
            assert {key for lane, key in lanes.items() if signs[lane] != "│"} == {*after[name]}
            lanes[signs.index("●")] = name
            lanes = {lane: key for lane, key in lanes.items() if below[2 * lane] == "│"}
        assert not lanes


@pytest.mark.parametrize(
    "text",
    [
        "# Cart\n\nWords",
        "Cart\n====",
        "**Cart**",
        "---\nauthor: Ada\n---\n\n# Cart",
        "<!-- from\nthe template -->\n## Cart",
    ],
)
def test_a_documents_title_names_its_plan(text):
    assert Goal(text, "main").title == "Cart"
