"""Conflicts that are known before anyone merges."""

import re

import pytest

from mux.git.repository import Repository
from mux.git.runner import Git
from mux.merge import radar
from mux.views import schema
from tests.support.steps import write
from tests.support.waiting import until


def lines(**changes):
    return "".join(f"{changes.get(f'l{n}', n)}\n" for n in range(12))


def found(desk):
    return [(clash.tasks, clash.files) for clash in radar.sweep(desk.ws)]


def test_real_conflicts_show_in_the_list_and_on_the_cards(box, desk):
    box.commit({"a.py": lines(), "b.py": lines()})
    top, also_top = desk.task({"a.py": lines(l0="x")}), desk.task({"a.py": lines(l0="y")})
    desk.commit(top)
    bottom, stale = desk.task({"a.py": lines(l11="z")}), desk.task({"b.py": lines(l5="mine")})
    box.commit({"b.py": lines(l5="theirs")})

    assert box.json("conflicts") == [
        {"tasks": [top, also_top], "files": ["a.py"]},
        {"tasks": [stale], "files": ["b.py"]},
    ]
    assert box.mux("conflicts").stdout.split() == [
        *("TASK", "WITH", "FILES", "1", "2", "a.py", "4", "main", "b.py")
    ]
    remarks = re.findall(r"^(\d).*conflicts with (\w+)", box.mux("ls").stdout, re.MULTILINE)
    assert remarks == [("1", "2"), ("2", "1"), ("4", "main")]
    assert "with task 1 in a.py" in box.mux("show", also_top).stdout
    assert box.show(bottom)["conflicts"] == []

    desk.merge(top)
    assert desk.ws.board.card(also_top).conflicts == ["with main in a.py"]
    desk.discard(also_top)
    desk.edit(stale, {"b.py": lines(l5="theirs")})
    assert found(desk) == []


def test_tasks_from_different_forks_are_compared_by_their_own_changes(box, desk):
    box.commit({"a": lines()})
    old = desk.task({"a": lines(l0="old")})
    box.commit({"a": lines(l6="base")})
    new = desk.task({"a": lines(l6="new")})
    assert found(desk) == []
    desk.edit(new, {"a": lines(l0="new", l6="base")})
    assert found(desk) == [([old, new], ["a"])]


@pytest.mark.parametrize(
    ("one", "two"),
    [
        ({"dir/a": None}, {"dir/a": "edited\n"}),
        ({"new": "a file\n"}, {"new/inside": "in a folder\n"}),
        ({"dir/a": None, "moved/a": lines()}, {"dir/b": "left behind\n"}),
    ],
)
def test_the_radar_agrees_with_the_merge_on_conflicts_of_shape(box, desk, one, two):
    box.commit({"dir/a": lines()})
    tasks = [desk.task(one), desk.task(two)]
    assert [tasks_ for tasks_, _ in found(desk)] == [tasks]
    assert [row.exit_code for row in desk.merge_all(tasks).values()] == [0, 4]


def test_tasks_for_different_branches_do_not_clash(box, desk):
    box.git("branch", "release")
    desk.task({"a": "1\n"})
    desk.task({"a": "2\n"}, base="release")
    assert found(desk) == []
    box.git("branch", "--quiet", "-D", "release")
    assert found(desk) == []


def test_only_changed_pairs_that_share_a_path_are_merged(box, desk, mocker):
    tasks = [desk.task({name: f"{number}\n"}) for number, name in enumerate("aabbcd")]
    merges = mocker.spy(Repository, "merge_trees")
    assert (len(found(desk)), merges.call_count) == (2, 2)
    box.commit({"unrelated": "x\n"})
    assert (len(found(desk)), merges.call_count) == (2, 2)
    desk.edit(tasks[0], {"a": "1\n"})
    assert (len(found(desk)), merges.call_count) == (1, 3)


def test_the_lookout_starts_no_process_until_a_base_moves(box, desk, mocker):
    mocker.patch.object(radar, "_LOOK_EVERY", 0)
    task = desk.task({"a": "1\n"})
    desk.changed(task)
    lookout = radar.SweepTimer(desk.ws)
    lookout.due([])()
    commands = mocker.spy(Git, "ask")
    assert (lookout.due([]), commands.call_count) == (None, 0)
    box.commit({"a": "2\n"})
    lookout.due([])()
    assert desk.ws.board.card(task).rivals == ["main"]


def test_the_cards_of_agents_in_mid_turn_show_their_conflict_unasked(box, desk):
    agent, gate = box.agent("custom"), box.gate()
    tasks = [box.new(agent.on(f"Say {word}", write("a", word), gate)) for word in ("yes", "no")]
    until(lambda: desk.ws.board.card(tasks[0]).conflicts == [f"with task {tasks[1]} in a"])


def test_a_task_that_has_a_size_but_no_fork_yet_is_passed_over(desk):
    """So it is for a moment, when it has been taken over from another machine."""
    tasks = [desk.task({"a": f"{number}\n"}) for number in range(3)]
    assert len(found(desk)) == 3
    desk.ws.board.tasks.update(tasks[0], measured_from=None)
    radar.scan(desk.ws)
    clash = {"tasks": tasks[1:], "files": ["a"]}
    shown = [schema.Task.of(desk.ws.board.card(task))["conflicts"] for task in tasks]
    assert shown == [[], [clash], [clash]]
