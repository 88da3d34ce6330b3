"""Taking a task over, and letting go of it, at awkward moments."""

import os
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from mux.cluster import rescue, takeover, worker_mode
from mux.commands import moves, workers
from mux.commands.undo import last_operation
from mux.errors import Busy
from mux.merge import base_sync, discards, queue, recovery
from mux.model import USER, Action, Spec, State
from mux.model.merge_options import Options
from mux.model.operations import NewWorktree, Rewind
from mux.ops.task_locks import locked_task
from mux.runs import start, start_journal
from mux.supervisor import remote_calls
from mux.tasks import cards, transitions
from mux.worktrees import shared_snapshots, snapshot
from tests.e2e.cluster.crew import enqueue, files, finished, merge, write
from tests.support import faults
from tests.support.commands import context
from tests.support.rows import put

pytestmark = pytest.mark.slow


def at_work(ws, title):
    task = finished(ws, title)
    put(ws.board, task, State.DOING)
    ws.board.runs.update(ws.board.card(task).run.id, stopped=False, unfinished=True)
    return task


def become_worker(fleet, ws):
    workers.work(context(ws), 2, [], merge=True, drain=False)
    fleet.sql("UPDATE machines SET steady_since = 0")


@pytest.mark.parametrize("stride", faults.strides(3))
@pytest.mark.parametrize("fate", ["restarted", "lost"])
def test_an_adopter_that_is_killed_at_any_step_loses_neither_work_nor_agent(crew, fate, stride):
    old, new, third = crew.join("old", "new", "third")
    for step in count(0, stride):
        task = at_work(old, name := f"step-{step}")
        crew.close()
        if not faults.killed_at(step, None, lambda: crew.hand(task, old, new, resume=True)):  # noqa: B023
            break
        last = new if fate == "restarted" else third
        crew.hand(task, new if fate == "lost" else old, last, resume=True)
        takeover.build_pending(last, last.config())
        assert files(last, task) == [name]
        assert task in [run.task_id for run in last.board.runs.awaiting_recovery()]
        if fate == "lost":
            rescue.run_pending(new)
            assert (new.board.operations.owed(), len(new.git.checkouts(None))) == ([], 0)
    assert step > 10


@pytest.mark.parametrize("stride", faults.strides(3))
def test_a_rescue_that_is_killed_at_any_step_keeps_the_work(fleet, crew, stride):
    old, new = crew.join("old", "new")
    for step in count(0, stride):
        worktree = Path(old.board.tasks.get(task := finished(old, f"step-{step}")).worktree)
        (worktree / "late").write_text("only here\n")
        crew.hand(task, old, new)
        crew.close()
        if not faults.killed_at(step, None, lambda: rescue.run_pending(old)):
            break
        rescue.run_pending(old)
        ref = fleet.git("for-each-ref", "--format=%(refname)", f"refs/mux/rescue/{task}")
        assert (fleet.git("show", f"{ref}:late"), worktree.exists()) == ("only here", False)
    assert step > 5


def lost_at_each_step(crew, old, new, stride, prepare, act):
    """Yields each task once `new` has it. Afterwards `old` comes back, and must keep nothing."""
    for step in count(0, stride):
        task = prepare(name := f"step-{step}")
        crew.close()
        if not faults.killed_at(step, None, partial(act, old, task)):
            break
        crew.hand(task, old, new)
        yield task, name
        rescue.run_pending(old)
        assert not list(old.area.glob("[0-9]*"))
    assert step > 5


def undo(ws, task):
    queue.undo(ws, USER, ws.board.operations.undoable(task)[0].id, os.environ)


@pytest.mark.parametrize("stride", faults.strides(5))
def test_a_machine_that_is_lost_at_any_step_of_a_discard_leaves_it_undoable(crew, stride):
    old, new = crew.join("old", "new")

    def discard(ws, task):
        discards.discard(ws, USER, task)

    for task, name in lost_at_each_step(crew, old, new, stride, partial(finished, old), discard):
        discard(new, task)
        undo(new, task)
        assert files(new, task) == [name]


@pytest.mark.parametrize("stride", faults.strides(7))
def test_a_machine_that_is_lost_at_any_step_of_an_undo_reverts_once(fleet, crew, stride):
    old, new = crew.join("old", "new")

    def merged(name):
        return merge(old, finished(old, name)).task_id

    for task, name in lost_at_each_step(crew, old, new, stride, merged, undo):
        if new.board.tasks.get(task).state is State.DONE:
            undo(new, task)
        assert (files(new, task), fleet.log()[-2:]) == ([name], [name, f'Revert "{name}"'])


@pytest.mark.parametrize("stride", faults.strides(7))
def test_a_machine_that_is_lost_at_any_step_of_a_subtasks_merge_keeps_its_work(crew, stride):
    old, new = crew.join("old", "new")

    def child(name):
        return finished(old, name, parent=finished(old, "parent"))

    for task, name in lost_at_each_step(crew, old, new, stride, child, merge):
        enqueue(new, task)
        assert files(new, new.board.tasks.get(task).parent) == ["parent", name]


def test_nothing_acts_on_a_task_before_its_worktree_is_built(crew, monkeypatch):
    old, new = crew.join("old", "new")
    task = finished(old, "work")
    with monkeypatch.context() as killed:
        killed.setattr(takeover, "build_pending", lambda *_: None)
        crew.hand(task, old, new)
    with pytest.raises(Busy), locked_task(new, task, timeout=0):
        pass
    takeover.build_pending(new, new.config())
    assert merge(new, task).exit_code == 0


def test_a_merge_is_undone_with_its_work_after_two_machines_are_lost(crew):
    old, new, third = crew.join("old", "new", "third")
    merge(old, task := finished(old, "work"))
    crew.hand(task, old, new)
    crew.hand(task, new, third)
    for ws in (old, new):
        rescue.run_pending(ws)
    queue.undo(third, USER, last_operation(third), os.environ)
    assert files(third, task) == ["work"]


def test_the_expiry_of_copies_takes_nothing_from_an_adoption(crew, monkeypatch):
    old, new = crew.join("old", "new")
    merge(old, task := finished(old, "work"))
    fetch = shared_snapshots.fetch
    monkeypatch.setattr(
        shared_snapshots, "fetch", lambda *args: (fetch(*args), shared_snapshots.drop_copies(new))
    )
    crew.hand(task, old, new)
    queue.undo(new, USER, last_operation(new), os.environ)
    assert files(new, task) == ["work"]


def test_a_parent_goes_on_with_the_subtask_that_it_has_just_taken_in(crew):
    old, new = crew.join("old", "new")
    merge(old, finished(old, "child", parent=(parent := finished(old, "parent"))))
    crew.hand(parent, old, new)
    assert files(new, parent) == ["child", "parent"]


def test_work_that_lacks_its_last_changes_is_not_merged_unawares(fleet, crew):
    old, new = crew.join("old", "new")
    write(old, task := finished(old, "first"), "second")
    crew.lose(old)
    given = {
        "actor": vars(USER),
        "task_id": task,
        "options": vars(Options()),
        "gates": [],
    }
    asked = new.board.remote_calls.post(new.board.machine, task, "merge.request", given)
    remote_calls.serve(new, new.board.remote_calls.get(asked))
    assert "never pushed" in new.board.remote_calls.get(asked).answer.failure.message
    assert "never pushed" in new.board.card(task).attention
    assert new.board.landings.queued() == []
    merge(new, task)
    assert fleet.log() == ["first"]


def test_a_task_whose_base_has_left_the_remote_is_taken_over(fleet, crew):
    fleet.git("branch", "feature", "main")
    old, new = crew.join("old", "new")
    task = finished(old, "work", base="feature")
    fleet.git("branch", "-D", "feature")
    crew.hand(task, old, new)
    assert files(new, task) == ["work"]


def test_a_card_that_was_put_back_on_a_lost_machine_goes_to_a_worker(fleet, crew):
    old, new = crew.join("old", "new", config='agent = "custom"')
    moves.move(context(old), task := finished(old, "work"), State.TODO)
    old.board.tasks.update(task, agent="custom")
    crew.lose(old)
    become_worker(fleet, new)
    assert worker_mode.next_to_adopt(new, new.config(), ()) == task
    assert worker_mode.next_to_adopt(new, new.config(), (), passed_over=[task]) is None
    crew.hand(task, old, new, resume=True)
    assert [task_id for task_id, _ in new.board.tasks.ready()] == [task]


def test_a_lost_machines_discard_of_a_card_that_never_started_is_finished(crew):
    old, new = crew.join("old", "new")
    (task,) = cards.add(old, old.config(), USER, [cards.Draft(Spec(title="Card"))])
    discards.begin(old, USER, task)
    crew.lose(old)
    with pytest.raises(Busy):
        discards.discard(new, USER, task.id)
    recovery.recover(new)
    assert new.board.tasks.get(task.id).state is State.DISCARDED


def test_a_rescue_spares_the_start_that_the_machine_has_made_since(crew):
    old, new = crew.join("old", "new")
    (task,) = cards.add(old, old.config(), USER, [cards.Draft(Spec(title="Card", agent="shell"))])
    assert transitions.claim(old.board, task.id, start.holder(old), USER)
    operation = start_journal.begin(old, USER, task, "shell")
    operation.made = NewWorktree(f"mux/{task.id}-card", str(old.area / f"{task.id}-card"), "")
    old.board.operations.save(operation)
    crew.hand(task.id, old, new)
    start.start(old, old.config(), USER, task.id, os.environ)
    write(old, task.id, "work")
    rescue.run_pending(old)
    assert files(old, task.id) == ["work"]
    assert old.task_dir(task.id).exists()


def test_a_merge_can_be_undone_after_its_machine_was_lost_while_it_reopened_the_task(crew, mocker):
    old, new = crew.join("old", "new")
    merge(old, task := finished(old, "first"))
    mocker.patch.object(start_journal, "finish", side_effect=SystemExit)
    mocker.patch.object(start_journal, "roll_back")
    with pytest.raises(SystemExit):
        start.reopen(old, old.config(), USER, task, os.environ)
    mocker.stopall()
    crew.hand(task, old, new)
    write(new, task, "second")
    undo(new, task)
    assert (new.board.tasks.get(task).state, new.board.operations.open()) == (State.DOING, [])
    assert "second" in files(new, task)
    assert "first" not in crew.fleet.git("ls-tree", "--name-only", "main")


def test_a_rewind_that_stayed_behind_is_in_no_undos_way(fleet, crew):
    old, new = crew.join("old", "new")
    merge(old, finished(old, "landed"))
    task = finished(old, "work", pushed=False)
    taken = snapshot.measure(old, task)
    with locked_task(old, task) as held:
        rewind = Rewind(new=taken.fork_tree, head=taken.fork, text="went back", told=False)
        base_sync.rewrite(old, USER, held, taken, rewind)
    shared_snapshots.push(old)
    crew.hand(task, old, new)
    assert [each.action for each in new.board.operations.undoable()] == [Action.MERGE]
