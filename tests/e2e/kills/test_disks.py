"""Real file systems that fill up, or cannot be written to."""

import itertools
import os

import pytest

from mux.errors import MuxError
from mux.merge import recovery
from mux.model import State
from tests.e2e.kills.test_merges import recover
from tests.support import live
from tests.support.desk import Desk
from tests.support.faults import disk_full_at, fill, strides, with_mounts
from tests.support.steps import write
from tests.support.waiting import until


def on_a_small_disk(box, mounts):
    disk = mounts.small_disk(box.root / "disk")
    box.repo = box.make_repo("disk/repo")
    return disk


@pytest.mark.parametrize("stride", strides(7))
@pytest.mark.parametrize("what", ["merge", "discard", "undo"])
def test_a_disk_that_fills_up_at_any_step_loses_nothing(box, what, stride):
    def story(mounts):
        disk, desk = on_a_small_disk(box, mounts), Desk(box)
        box.commit({".gitignore": ".env\n", "old": "1\n"})
        box.write("the-users", "x\n")
        for step in itertools.count(0, stride):
            task = desk.task({"work": f"{step}\n", "old": "2\n" * 9000, ".env": "secret\n"})
            tip, before = desk.tip(), desk.picture(desk.folder(task))
            if what == "undo":
                desk.merge(task)
            act = desk.undo if what == "undo" else lambda task=task: getattr(desk, what)(task)
            struck = disk_full_at(step, desk.ws.board, act, disk)
            print("step", step, *live.log(box, task), sep="\n")
            recover(desk)
            if desk.get(task).state is not State.REVIEW:
                assert (box.repo / "work").exists() == (what != "discard")
                desk.undo()
            assert (desk.tip(), desk.picture(desk.folder(task))) == (tip, before)
            assert desk.status() == "?? the-users"
            desk.discard(task)
            if not struck:
                break
        assert step > 10
        box.git("fsck", "--strict", "--no-dangling")

    with_mounts(story)


def test_a_fleet_outlasts_a_full_disk(box):
    def story(mounts):
        disk = on_a_small_disk(box, mounts)
        agent, gate = box.agent("claude"), box.gate()
        task = box.new(agent.on("Work", write("work", "precious\n"), gate))
        gate.wait()
        until(lambda: live.shown(box, task)["status"] == "working")
        pid = live.agent_pid(box, task)

        fill(disk)
        for command in (("new", "More"), ("merge", task)):
            refusal = box.mux(*command, code=1).stderr.lower()
            assert "space" in refusal or "full" in refusal, refusal
        gate.open()
        until(lambda: agent.events("turn_end"))
        box.mux("ls", code=None)
        (disk / "filler").unlink()

        box.mux("send", task, "Go on")
        box.wait(task, state="review", status="idle")
        assert live.agent_pid(box, task) == pid
        box.mux("merge", task)
        assert (box.repo / "work").read_text() == "precious\n"
        assert not box.git("branch", "--list", "mux/*")
        assert "Traceback" not in box.supervisor_log(), box.supervisor_log()

    with_mounts(story)


@pytest.mark.parametrize("place", ["repo.mux", "repo/.git/mux", "repo/.git/objects", "repo/src"])
def test_a_read_only_folder_is_named_and_nothing_is_lost(box, place):
    def story(mounts):
        box.commit({"src/old": "1\n"})
        desk = Desk(box)
        task = desk.task({"a-work": "precious\n", "src/old": "2\n", "src/new": "3\n"})
        desk.ws.board.close()
        mounts.make_read_only(box.root / place)
        refusal = box.mux("merge", task, code=1).stderr.lower()
        assert "read-only" in refusal or "readonly" in refusal, refusal
        mounts.restore(box.root / place)
        box.mux("merge", task)
        assert desk.files() == {"a-work": "precious\n", "src/old": "2\n", "src/new": "3\n"}
        assert (desk.subjects()[2:], desk.status()) == (["Some work"], "")

    with_mounts(story)


def test_a_checkout_that_the_disk_has_no_room_for_is_put_back(box):
    def story(mounts):
        disk, desk = on_a_small_disk(box, mounts), Desk(box)
        box.commit({"large": "old\n"})
        task = desk.task({"large": "new\n" * 500_000, "later": "x\n"})
        fill(disk)
        os.truncate(disk / "filler", (disk / "filler").stat().st_size - 2**20)
        with pytest.raises(MuxError):
            desk.merge(task)
        (disk / "filler").unlink()
        recovery.recover(desk.ws)
        assert (desk.status(), desk.files()) == ("", {"large": "old\n"})
        desk.merge(task)

    with_mounts(story)
