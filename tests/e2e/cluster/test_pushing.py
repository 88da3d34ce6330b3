"""One task's trouble with the remote, or with its machine, is no other's."""

from pathlib import Path

from mux.cluster.remote_target import RemoteTarget
from mux.merge import discards, queue
from mux.model import USER, State
from mux.util import system
from mux.worktrees import shared_snapshots
from tests.e2e.cluster.crew import enqueue, finished, merge, write
from tests.support.programs import need


def refuse(fleet, pattern):
    script = f'#!/bin/sh\ncase "$1" in {pattern}) exit 1; esac'
    fleet.box.write(fleet.remote / "hooks/update", script).chmod(0o755)


def test_a_snapshot_that_the_remote_refuses_holds_up_no_other(fleet, crew):
    (ws,) = crew.join("alone")
    refused, landing, waiting = (finished(ws, name, pushed=False) for name in "abc")
    refuse(fleet, f"refs/mux/machines/*/{refused}/*")
    assert merge(ws, landing).exit_code == 0
    for name in "de":
        write(ws, refused, name)
        shared_snapshots.push(ws)
    assert [task.id for task in ws.board.tasks.unpushed()] == [refused]
    assert ws.board.tasks.get(waiting).pushed
    assert sum("refuses" in event.text for event in ws.board.events.since(0, refused)) == 1


def test_a_remote_that_refuses_permits_leaves_the_task_free(fleet, crew):
    (ws,) = crew.join("alone")
    task = finished(ws, "work")
    refuse(fleet, "refs/mux/permits/*")
    assert "hook declined" in merge(ws, task).output
    assert discards.discard(ws, USER, task)


def test_a_target_that_is_deleted_before_the_push_leaves_the_task_free(fleet, crew, monkeypatch):
    fleet.git("branch", "feature", "main")
    (ws,) = crew.join("alone")
    task, push = finished(ws, "work", base="feature"), RemoteTarget.advance
    monkeypatch.setattr(
        RemoteTarget, "advance", lambda *args: (fleet.git("branch", "-D", "feature"), push(*args))
    )
    assert merge(ws, task).exit_code == 1
    assert discards.discard(ws, USER, task)


def test_the_rest_of_a_batch_lands_when_one_task_is_taken_over(fleet, crew, monkeypatch):
    old, new = crew.join("old", "new")
    taken, left = finished(old, "taken"), finished(old, "left")
    for task in (taken, left):
        enqueue(old, task)
    push = RemoteTarget.advance

    def late(target, operations):
        monkeypatch.setattr(RemoteTarget, "advance", push)
        crew.hand(taken, old, new)
        push(target, operations)

    monkeypatch.setattr(RemoteTarget, "advance", late)
    queue.drain(old)
    assert old.board.tasks.get(left).state is State.DONE
    queue.drain(new)
    assert fleet.log() == ["left", "taken"]


def test_lfs_files_go_with_a_snapshot_and_with_a_merge(box, fleet, crew):
    need("git-lfs")
    box.git("lfs", "install", "--skip-repo")
    box.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    box.git("push", "-q", fleet.remote, "main")
    old, new = crew.join("old", "new")
    task = finished(old, "big.bin")
    crew.hand(task, old, new)
    assert Path(new.board.tasks.get(task).worktree, "big.bin").read_text() == "work\n"

    Path(new.board.tasks.get(task).worktree, "big.bin").write_text("more work\n")
    assert merge(new, task).exit_code == 0
    box.git("clone", "-q", fleet.remote, fresh := box.root / "fresh")
    assert (fresh / "big.bin").read_text() == "more work\n"


def test_a_mac_that_joins_another_network_keeps_its_lease(box, crew, mocker):
    mocker.patch.object(system, "lasting_host_name", return_value="Studio.local")
    (ws,) = crew.join("mac")
    mocker.patch("socket.gethostname", return_value="dhcp-7.cafe.example")
    ws.cluster.renew_lease(ws.config())
    assert [machine.host for machine in ws.board.machines.all()] == ["Studio.local"]
