"""What the owner of a task does with a command that another machine sends."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mux.cluster import rpc
from mux.commands import diff, merge
from mux.locks import Lock
from mux.model import USER, Actor, State
from mux.model.machines import Answer
from mux.supervisor import remote_calls
from mux.worktrees import shared_snapshots
from tests.e2e.cluster.conftest import name_of
from tests.e2e.cluster.crew import finished, write
from tests.support.commands import context
from tests.support.steps import write as writes


def answer_to(owner, task, name, actor=USER):
    calls = owner.board.remote_calls
    sent = calls.post(owner.board.machine, task, name, {"actor": vars(actor), "task_id": task})
    remote_calls.serve(owner, calls.get(sent))
    return calls.get(sent).answer


def test_the_owner_checks_who_asks_and_for_what(crew):
    (ws,) = crew.join("owner")
    task = finished(ws, "work")
    assert answer_to(ws, task, "discard", Actor("task 7", 7)).failure.kind == "not_allowed"
    assert "does not know `purge`" in answer_to(ws, task, "purge").failure.message
    assert 'permissions = "yolo"' in answer_to(ws, task, "resume").failure.hint
    assert ws.board.tasks.get(task).state is State.REVIEW
    assert "1 changed file" in answer_to(ws, task, "discard").result["saved"]


def test_work_that_goes_back_to_an_earlier_snapshot_is_read_as_that(crew):
    owner, reader = crew.join("owner", "reader")
    task = finished(owner, "first")
    crew.lose(owner)

    def read():
        shared_snapshots.push(owner)
        work = diff.current(context(reader), task)
        return sorted(reader.git.changed(work.old, work.new))

    assert read() == ["first"]
    write(owner, task, "second")
    assert read() == ["first", "second"]
    Path(owner.board.tasks.get(task).worktree, "second").unlink()
    write(owner, task, "first")
    assert read() == ["first"]


def test_a_merge_holds_up_no_landing_while_it_waits_for_another_machine(crew, mocker):
    owner, caller = crew.join("owner", "caller")
    task = finished(owner, "work")

    def take_the_lock():
        with caller.lock(Lock.BATCH, timeout=0):
            return Answer()

    with ThreadPoolExecutor(1) as other:
        ask = mocker.patch.object(rpc, "ask_owner")
        ask.side_effect = lambda *_, **__: other.submit(take_the_lock).result()
        assert merge.enqueue(context(caller), [merge.Merge(task_id=task)]) == {task: None}
    assert ask.call_args.args[1:3] == (task, "merge.request")


def test_commands_for_many_tasks_reach_each_on_its_machine(fleet):
    worker, laptop = fleet.machine("worker"), fleet.machine("laptop")
    prompt = fleet.agent.on("Work", writes("a.txt", "a\n"))
    kept, *others = (worker.new(prompt), worker.new(prompt), laptop.new(prompt))
    fleet.sql(f"UPDATE tasks SET race = {kept}")
    for task in (kept, *others):
        laptop.wait(task, state="review", status="idle")
    laptop.commit({"b.txt": ""}, "By hand")
    laptop.git("push", "--quiet")
    assert laptop.mux("sync", "--all").stdout.count("took in") == 3
    (worker.worktree(kept) / "unpushed.txt").touch()
    assert laptop.json("diff", kept)["files"] == ["a.txt", "unpushed.txt"]

    assert laptop.json("pick", kept)["discarded"] == others
    assert "of its race is back too" in laptop.mux("undo").stdout
    machines = [laptop.show(task)["machine"] for task in others]
    assert machines == [name_of(worker), name_of(laptop)]
    assert all((laptop.worktree(task) / "a.txt").exists() for task in others)
