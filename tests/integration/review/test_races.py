"""Races: one prompt in several worktrees, compared, and one of them picked."""

import re

import pytest

from mux.commands.race import pick
from mux.commands.undo import undo
from mux.errors import MuxError
from mux.merge import recovery
from mux.model import Actor, State, Usage
from mux.ops import restore
from mux.worktrees import setup_steps
from tests.support.commands import context
from tests.support.crew import CHECK
from tests.support.jury import Jury, approve, finding, unless
from tests.support.waiting import until


@pytest.fixture
def race(box, desk):
    """Three finished attempts at one file, of which the second fails the check."""
    desk.configure(check=CHECK)
    works = [{"a.txt": "one\n"}, {"a.txt": "broken\n"}, {"a.txt": "1\n2\n3\n", "[b].md": "b\n"}]
    for task in [desk.task(files, "Write [a]") for files in works]:
        desk.ws.board.tasks.update(task, race=1, agent=f"agent{task}")


def states(desk):
    return [card.task.state for card in desk.ws.board.cards()]


def test_from_one_prompt_to_one_merge(box, crew, desk, mux):
    started = box.mux("new", "Write a.txt", "-a", "mine", "-a", "other", "--path", "a.txt")
    assert started.stdout.split() == ["1", "2"]
    later = int(mux("add", "Write b.txt", "--after", 1).out)
    assert "waits for your pick" in box.mux("run", "--merge", code=7).stderr
    assert desk.files() == {} and crew.prompts("code") == ["Write a.txt"] * 2
    assert [(desk.folder(task) / "a.txt").read_text() for task in (1, 2)] == ["1\n", "2\n"]
    assert [each["agent"] for each in mux("compare", "--json").json] == ["mine", "other"]
    assert mux("conflicts", "--json").json == []

    assert mux("pick", 2, "--json").json["discarded"] == [1]
    box.mux("run", "--merge")
    assert desk.files() == {"a.txt": "2\n", "b.txt": f"{later}\n"}


def test_compare_checks_each_and_merges_none(desk, mux, race):
    desk.ws.board.calls.add(
        task_id=3, agent="x", model=None, purpose="review", seconds=500, usage=Usage(1200, 34, 0.5),
        limited_until=None, key=None, answer="",
    )  # fmt: skip
    assert [row["check"] for row in mux("compare", "--no-check", "--json").json] == [None] * 3
    assert [" ".join(row.split()) for row in mux("compare", 2).out.splitlines()] == [
        "ID AGENT STATE CHECK REVIEW FINDINGS CHANGES TIME TOKENS COST",
        "1 agent1 review passed - - 1 file +1 -0 - - -",
        "2 agent2 review failed - - 1 file +1 -0 - - -",
        "3 agent3 review passed - - 2 files +4 -0 - 1,234 $0.50",
    ]
    assert desk.files() == {}
    desk.edit(1, {"a.txt": "changed\n"})
    first, third = mux("compare", 1, 3, "--no-check", "--json").json
    assert (first["check"], third["check"]["verdict"]) == (None, "passed")
    assert (third["files"], third["worked"]) == (["[b].md", "a.txt"], 0)


@pytest.fixture
def jury(box, race):
    short = unless("3", "a.txt", finding("Too [b]short"), finding("Vague", None, None, "minor"))
    return Jury(box, top=f'check = "{CHECK}"', ann=approve(), bob=short)


def test_compare_asks_the_reviewers_only_when_told_and_only_once(desk, mux, jury):
    assert "`--review`" in mux("compare", "--no-check").err and jury.calls() == 0
    for _ in range(2):
        rows = mux("compare", "--no-check", "--review").out.splitlines()
    assert "not approved 1/2  1 major, 1 minor" in rows[1]
    assert re.search(r"  approved 2/2 +none ", rows[3]) and jury.calls() == 6
    desk.edit(3, {"a.txt": "changed\n"})
    assert "approved" not in mux("compare", "--no-check").out.splitlines()[3]


def test_one_undo_takes_a_pick_back_with_all_work(desk, mux, race):
    before = [desk.picture(desk.folder(task)) for task in (1, 2)]
    assert "discarded task 1, 2" in mux("pick", 3).out
    assert states(desk) == [State.DISCARDED, State.DISCARDED, State.REVIEW]
    assert "is discarded" in mux("pick", 1, code=1).refusal()
    mux("undo")
    assert [desk.picture(desk.folder(task)) for task in (1, 2)] == before
    assert desk.get(3).is_racing
    mux("pick", 1)
    assert states(desk) == [State.REVIEW, State.DISCARDED, State.DISCARDED]


@pytest.mark.parametrize(
    "step", [(restore, "finish"), (setup_steps, "refresh")], ids=lambda s: s[1]
)
def test_a_kill_during_the_undo_of_a_pick_leaves_no_winner(desk, mocker, race, step):
    pick(context(desk.ws), 3)
    mocker.patch.object(*step, side_effect=SystemExit)
    with pytest.raises(SystemExit):
        undo(context(desk.ws), None)
    mocker.stopall()
    recovery.recover(desk.ws)
    assert (desk.get(2).state, desk.get(3).is_racing) == (State.REVIEW, True)
    undo(context(desk.ws), None)
    assert states(desk) == [State.REVIEW] * 3


def test_no_other_can_be_picked_once_one_is_merged_and_no_agent_picks(desk, mux, race):
    with pytest.raises(MuxError, match="pick the winner"):
        pick(context(desk.ws, Actor("task 1", 1)), 1)
    desk.merge(1)
    assert "task 1 of this race has been merged" in mux("pick", 3, code=1).refusal()
    mux("pick", 1)
    assert states(desk) == [State.DONE, State.DISCARDED, State.DISCARDED]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["new", "Go", "-n", 21], "at most 20"),
        (["new", "Go", "-a", "mine", "-a", "nobody"], "no agent named `nobody`"),
        (["new", "Go", "-n", 2, "--branch", "one"], "cannot share a branch"),
        (["new", "Go", "-n", 2, "--attach"], "a race has several"),
        (["add", "Go", "-a", "mine", "-a", "other", "--model", "big"], "different agents"),
        (["compare"], "no race is open"),
    ],
)
def test_a_race_that_cannot_be_adds_nothing(crew, mux, args, cause):
    assert cause in mux(*args, code=2).refusal()
    assert mux("ls", "--all", "--json").json == []


def test_several_races_need_an_id(crew, mux):
    assert mux("add", "Go", "-n", 2).out.split() == ["1", "2"]
    mux("add", "Go on", "-n", 2, "-a", "mine", "-a", "other")
    mux("add", "Alone")
    assert "Name a task of one: 1, 3" in mux("compare", code=2).refusal()
    agents = [each["agent"] for each in mux("compare", 4, "--json").json]
    assert agents == ["mine", "mine", "other", "other"]
    assert "in no race" in mux("pick", 7, code=2).refusal()


def test_the_screen_compares_checks_and_picks(desk, jury, tui):
    ui = tui(size=(60, 24))
    ui.wait_in("Review", 1)
    ui.press("=")
    assert "task 3" not in ui.wait_for("Race: Write [a]", "task 1", "task 2", "1 of 3")
    ui.press("C")
    ui.wait_for("passed", "failed")
    ui.press("R")
    ui.wait_for("1 major, 1 minor", "F1 major bug a.txt:1: Too [b]short")
    until(lambda: all(card.review and card.review.ended_at for card in desk.ws.board.cards()))
    ui.press("left")
    ui.wait_for("approved 2/2", "2 files +4 -0", "[b].md, a.txt", "pick 3")
    ui.press("p")
    until(lambda: states(desk) == [State.DISCARDED, State.DISCARDED, State.REVIEW])
    ui.wait_for("Picked task 3")
    ui.press("u")
    ui.wait_for("race comes back")
    ui.press("y")
    until(lambda: states(desk) == [State.REVIEW] * 3, explain=ui.screen)
