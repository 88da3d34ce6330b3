"""A subtask's work reaches its parent's worktree, and its result the parent's agent."""

import os
import time

import pytest

from mux.agents import environment
from mux.commands import moves
from mux.commands.merge import Merge, in_review
from mux.commands.merge import merge as merge_command
from mux.errors import BadInput, Blocked, Busy, Conflict, MuxError
from mux.merge import radar
from mux.messaging import routing
from mux.model import Source, State, Status
from mux.scheduler import task_views
from mux.subtasks import collect
from tests.support.commands import context

LINES = "".join(f"{number}\n" for number in range(20))


def with_environment(kin, task):
    folder = kin.ws.run_dir(task, kin.get(task).run_id)
    environment.save(folder / environment.RUN_ENV_FILE, os.environ)


def test_both_sides_edit_one_file_and_only_the_parents_files_change(box, kin):
    kin.settings('check = "false"')
    parent = kin.parent({"shared": LINES, "gone": "x\n", "staged": "1\n"})
    kin.git(parent, "add", "staged")
    child = kin.child(parent, {"shared": f"{LINES}child\n", "gone": None, "new": "n\n"})
    assert kin.changed(child) == ["gone", "new", "shared"]
    kin.edit(parent, {"shared": f"parent\n{LINES}", "staged": "2\n"})
    tip, index_and_head = kin.tip(), kin.picture(kin.folder(parent))[1]
    kin.collect()
    wanted = {"shared": f"parent\n{LINES}child\n", "new": "n\n", "staged": "2\n"}
    assert kin.texts(parent) == wanted
    assert (kin.tip(), kin.picture(kin.folder(parent))[1]) == (tip, index_and_head)
    assert (kin.get(child).state, kin.get(child).worktree) == (State.DONE, None)
    assert kin.changed(child) == ["gone", "new", "shared"]
    kin.mail(parent)
    kin.merge(parent, check=False)
    assert kin.files() == wanted
    assert kin.subjects() == ["Start the project", "Some work"]


def test_a_parent_at_work_is_left_alone_until_it_rests(kin):
    parent = kin.parent(status=Status.WORKING)
    child = kin.child(parent, {"new": "n\n"}, says="Wrote it.")
    assert not (task_views.due(kin.ws) or kin.ws.board.tasks.to_report())
    kin.collect()
    with pytest.raises(Busy, match="at work"):
        kin.merge(child)
    assert (kin.texts(parent), kin.mail(parent)) == ({}, [])

    kin.rest(parent, "I have asked for help.")
    assert (kin.get(parent).state, kin.get(parent).attention) == (State.DOING, None)
    kin.collect()
    (told,) = kin.mail(parent)
    assert told.endswith("It changed 1 file in your folder: new.\n\nIts result:\n> Wrote it.")
    assert not (task_views.due(kin.ws) or kin.ws.board.tasks.to_report())
    assert kin.wait(parent) == []
    assert "Wrote it" not in str(kin.wait(parent, child)[0])
    kin.rest(parent)
    assert kin.get(parent).state is State.REVIEW


def test_a_wait_merges_only_what_it_waits_for_and_no_message_follows(kin):
    parent = kin.parent(status=Status.WORKING)
    one, two = (kin.child(parent, {name: "x\n"}, says=f"Did {name}.") for name in ("one", "two"))
    (report,) = kin.wait(parent, one)
    assert "> Did one." in str(report)
    kin.collect()
    assert (kin.texts(parent), kin.mail(parent)) == ({"one": "x\n"}, [])
    assert [report.card.task.id for report in kin.wait(parent)] == [two]


def test_a_wait_takes_a_result_that_was_queued_and_a_cancelled_one_leaves_it(kin):
    parent = kin.parent(status=Status.WORKING)
    kin.child(parent, says="It is in auth.py. Shall I go on.", role="explore")
    kin.collect()
    assert kin.wait(parent, cancelled=lambda: True) == []
    assert kin.ws.board.card(parent).queued == 1
    assert "auth.py" in str(*kin.wait(parent))
    assert kin.mail(parent) == []


def test_a_wait_ends_when_time_is_up_or_a_subtask_is_stuck(kin):
    parent = kin.parent(status=Status.WORKING)
    child = kin.child(parent, {"new": "n\n"}, says=None)
    (report,) = kin.wait(parent)
    assert (report.closed, report.needs) == (False, None)
    kin.rest(child, "Which port?")
    assert kin.wait(parent, timeout=None)[0].needs == "asks: Which port?"
    assert kin.texts(parent) == {}
    with pytest.raises(BadInput, match="not a subtask"):
        kin.wait(child, parent)


def test_a_subtask_that_asks_its_waiting_parent_is_not_left_to_wait_for_ever(kin):
    parent = kin.parent(status=Status.WORKING)
    child, board = kin.child(parent, says=None), kin.ws.board
    routing.post(board, kin.actor(child), parent, "Two ports are free.", max_hops=12)
    question = routing.post(board, kin.actor(child), parent, "Which?", max_hops=12, asks=True)
    board.outbox.update(question.id, awaited_until=time.time() + 60)
    (report,) = kin.wait(parent, timeout=None)
    assert 0 < str(report).index("Two ports") < str(report).index("Which?")
    assert kin.mail(parent) == []
    (again,) = kin.wait(parent, timeout=None)
    assert (again.needs, "Which?" in str(again)) == ("an answer", False)
    answer = routing.post(board, kin.actor(parent), child, "8080", max_hops=12)
    assert answer.reply_to == question.id
    assert kin.wait(parent)[0].needs is None


def test_a_conflict_goes_back_to_the_subtask_and_the_parent_sees_no_marker(kin):
    parent = kin.parent({"file": "old\n"})
    child = kin.child(parent, {"file": "child\n", "other": "o\n"}, says="Changed it.")
    with_environment(kin, child)
    kin.edit(parent, {"file": "parent\n"})
    assert [(clash.tasks, clash.files) for clash in radar.sweep(kin.ws)] == [([child], ["file"])]
    assert kin.ws.board.card(child).outlook == f"conflicts with task {parent}"
    for _ in range(3):  # Its agent leaves the markers in.
        kin.collect()
        collect._send_back(kin.ws, child, Conflict("as a waiting parent has found it too"))
        assert kin.texts(parent) == {"file": "parent\n"}
        assert "- file" in kin.mail(child)[0]
        assert {"child", "parent"} < set(kin.texts(child)["file"].split("\n"))
        kin.rest(child)
    kin.collect()
    assert "after 3 rounds" in kin.get(child).attention
    kin.edit(child, {"file": "both\n"})
    kin.merge(child)
    assert kin.texts(parent) == {"file": "both\n", "other": "o\n"}
    assert kin.get(child).result == "Changed it.\n\nDone."


def test_a_conflict_with_nobody_to_tell_changes_neither_side(kin):
    parent = kin.parent({"file": "old\n"})
    first, second = (kin.child(parent, {"file": text}) for text in ("first\n", "second\n"))
    kin.collect()
    assert kin.states(first, second) == [State.DONE, State.REVIEW]
    assert f"conflicts with `task {parent}` in file" in kin.get(second).attention
    assert (kin.texts(parent), kin.texts(second)) == ({"file": "first\n"}, {"file": "second\n"})
    kin.mail(parent)
    with pytest.raises(Conflict):
        kin.merge(second)


def test_an_ignored_file_of_the_parents_is_never_overwritten(kin):
    parent = kin.parent()
    child = kin.child(parent, {"local": "child\n"})
    kin.edit(parent, {".gitignore": "local\n", "local": "precious\n"})
    kin.collect()
    assert "in the way: local" in kin.get(child).attention
    assert kin.texts(parent)["local"] == "precious\n"
    assert not kin.ws.board.operations.open()


def test_nested_work_goes_up_a_level_at_a_time(kin):
    top = kin.parent({"top": "t\n"})
    middle = kin.child(top, {"middle": "m\n"}, says=None)
    low = kin.child(middle, {"low": "l\n"}, says=None)
    kin.rest(middle)
    for task in (top, middle):
        with pytest.raises(MuxError, match="1 open subtask"):
            kin.merge(task)
        with pytest.raises(MuxError, match="1 open subtask"):
            moves.finish(context(kin.ws, kin.actor(task)), task, None)
    kin.rest(low)
    kin.collect()
    assert (kin.texts(top), len(kin.mail(middle))) == ({"top": "t\n"}, 1)
    kin.rest(middle)
    kin.collect()
    assert kin.texts(top) == {"top": "t\n", "middle": "m\n", "low": "l\n"}


def test_a_subtask_that_took_in_a_newer_base_reverts_nothing(box, kin):
    parent = kin.parent({"own": "p\n"})
    child = kin.child(parent, says=None)
    box.commit({"later": "l\n"})
    kin.git(child, "merge", "--no-edit", "main")
    kin.edit(parent, {"own": "p2\n"})
    kin.rest(child)
    kin.collect()
    assert kin.texts(parent) == {"own": "p2\n"}
    kin.mail(parent)
    kin.merge(parent)
    assert kin.files() == {"own": "p2\n", "later": "l\n"}


def test_a_screen_alone_is_no_evidence_but_its_agents_word_is(kin):
    parent = kin.parent()
    child = kin.child(parent, {"new": "n\n"}, says=None)
    kin.rest(child, "", Source.SCREEN)
    kin.collect()
    assert "only its screen" in kin.get(child).attention
    kin.set_status(child, Status.WORKING)
    moves.finish(context(kin.ws, kin.actor(child)), child, None, "Added the file.")
    assert not (
        task_views.due(kin.ws) or kin.ws.board.tasks.to_report()
    )  # It is in the middle of its turn.
    kin.rest(child, "Anything else?", Source.SCREEN)
    kin.collect()
    assert "> Added the file." in kin.mail(parent)[0]


def test_another_agents_settings_reach_the_parent_only_by_the_user(kin):
    kin.settings('subtasks.agents = ["b"]')
    parent = kin.parent()
    kin.child(parent, {"AGENTS.md": "Be brief.\n"}, agent="b")
    child = kin.child(parent, {".claude/settings.json": "{}\n"}, agent="b")
    kin.collect()
    assert "the settings of agents" in kin.get(child).attention
    assert list(kin.texts(parent)) == ["AGENTS.md"]
    kin.mail(parent)
    kin.merge(child)
    assert len(kin.texts(parent)) == 2


def test_a_shell_is_never_typed_a_result(kin):
    parent = kin.parent(agent="shell")
    kin.child(parent, {"new": "n\n"}, says="rm -r is not needed", agent="a")
    kin.collect()
    assert (kin.mail(parent), kin.get(parent).state) == ([], State.REVIEW)
    assert "not needed" in str(*kin.wait(parent))


@pytest.mark.parametrize("options", [{"keep": True}, {"into": "main"}, {"lands": False}], ids=str)
def test_a_subtask_never_reaches_a_branch(kin, options):
    parent = kin.parent()
    child = kin.child(parent, {"new": "n\n"})
    assert in_review(context(kin.ws)) == []
    with pytest.raises(BadInput, match="is a subtask"):
        kin.merge(child, **options)
    ((_, said),) = merge_command(context(kin.ws), [Merge(task_id=child)], dry_run=True).items()
    assert said == f"would go into task {parent}: 1 file, +1 -0"


def test_no_subtask_is_added_to_a_parent_that_is_in_the_queue(kin):
    parent = kin.parent({"own": "p\n"})
    kin.request(parent)
    with pytest.raises(MuxError, match="being merged"):
        kin.add(parent)


def test_undo_takes_the_work_out_and_leaves_what_the_parent_did_since(kin):
    other = kin.discard(kin.task())
    parent = kin.parent({"file": LINES})
    child = kin.child(parent, {"file": f"{LINES}child\n"})
    kin.collect()
    kin.mail(parent)
    (merge,) = kin.ws.board.operations.undoable(child)
    assert kin.undo().id == other.id  # The last thing that the user did.
    kin.edit(parent, {"file": f"{LINES}rewritten\n"})
    with pytest.raises(Conflict, match="has built on"):
        kin.undo(merge.id)
    kin.edit(parent, {"file": f"parent\n{LINES}child\n"})
    kin.undo(merge.id)
    kin.collect()
    assert kin.texts(parent) == {"file": f"parent\n{LINES}"}
    assert (kin.get(child).state, kin.changed(child)) == (State.REVIEW, ["file"])


def test_discard_and_undo_take_the_open_subtasks_along(kin):
    top = kin.parent({"top": "t\n"})
    dropped = kin.child(top, says=None)
    kin.discard(dropped)
    kin.collect()
    assert "was discarded" in kin.mail(top)[0]
    middle = kin.child(top, {"middle": "m\n"}, says=None)
    low, unstarted = kin.child(middle, {"low": "l\n"}, says=None), kin.add(top).id
    pictures = [kin.picture(kin.folder(task)) for task in (top, middle, low)]
    kin.discard(top)
    assert set(kin.states(top, middle, low, unstarted)) == {State.DISCARDED}
    assert not (task_views.due(kin.ws) or kin.ws.board.tasks.to_report())
    with pytest.raises(MuxError, match="with its parent"):
        kin.undo(kin.ws.board.operations.undoable(middle)[0].id)
    with pytest.raises(MuxError, match="has no worktree"):
        moves.move(context(kin.ws), unstarted, State.TODO)
    kin.undo()
    assert [kin.picture(kin.folder(task)) for task in (top, middle, low)] == pictures
    assert kin.states(low, unstarted, dropped) == [State.DOING, State.TODO, State.DISCARDED]
    assert not (task_views.due(kin.ws) or kin.ws.board.tasks.to_report())


def test_a_parent_is_told_when_the_user_ended_a_subtask_in_mid_turn(kin):
    parent = kin.parent()
    kin.child(parent, {"whole": "x\n"})
    cut = kin.child(parent, role="explore", says=None)
    run = kin.ws.board.card(cut).run
    kin.ws.board.runs.update(run.id, turn_id=kin.ws.board.turns.begin(run).id)
    with pytest.raises(Blocked, match="middle of a turn"):
        kin.request(cut)
    kin.request(cut, anyway=True)
    kin.collect()
    assert ["cut short" in text for text in kin.mail(parent)] == [False, True]


@pytest.mark.parametrize("how", ["rebase", "merge"])
@pytest.mark.parametrize("user", ["revert --no-edit HEAD", "reset --hard HEAD^"])
@pytest.mark.parametrize("early", [False, True])
def test_a_commit_that_a_subtask_took_from_the_target_does_not_come_back(
    box, kin, how, user, early
):
    parent = kin.parent({"parent": "1\n"})
    child = kin.child(parent, says=None)
    box.commit({"bad": "1\n"})
    kin.commit(child, {"child": "1\n"})
    kin.git(child, how, "main")
    if early:
        box.git(*user.split())
    kin.rest(child)
    assert kin.changed(child) == ["child"]
    kin.collect()
    if not early:
        box.git(*user.split())
    kin.mail(parent)
    kin.merge(parent)
    assert sorted(kin.files()) == ["child", "parent"]


def test_its_work_outside_a_sparse_checkout_reaches_the_parent(box, kin):
    box.commit({"near/a": "0\n", "far/edited": "0\n", "far/deleted": "0\n"})
    box.git("sparse-checkout", "set", "near")
    parent = kin.parent({"own/file": "1\n"})
    child = kin.child(parent, {"far/edited": "1\n", "new/file": "1\n"}, says=None)
    kin.git(child, "rm", "--sparse", "far/deleted")
    kin.rest(child)
    kin.collect()
    assert kin.changed(parent) == ["far/deleted", "far/edited", "new/file", "own/file"]
