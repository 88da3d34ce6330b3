"""A repository is copied while its agents work. Nothing done in the copy reaches them."""

import pytest

from tests.support.live import holds
from tests.support.steps import run, say, write
from tests.support.waiting import until


@pytest.fixture
def gate(box):
    return box.gate()


@pytest.fixture
def copy(box, gate):
    agent = box.agent()
    box.add(agent.on("Work", write("first"), gate, write("second"), say("Done.")))
    box.add(agent.on("Later", write("later"), say("Done.")))
    box.mux("run", "--detach", "-j", 1)
    box.wait(1, status="working")
    box.run("cp", "-a", box.repo, box.root / "copy")
    return box.root / "copy"


@pytest.mark.parametrize(
    "words", [("stop", 1), ("discard", 1), ("down",), ("purge", "--yes"), ("send", 1, "Later")]
)
def test_the_original_s_agent_and_queue_go_on(box, copy, gate, words):
    box.mux(*words, cwd=copy)
    assert box.show(1)["status"] == "working"
    gate.open()
    box.wait(2, state="review")
    assert (box.show(1)["status"], box.json("diff", 1)["files"]) == ("idle", ["first", "second"])


def test_the_copy_shows_the_agent_as_stopped_and_starts_nothing(box, copy):
    def shown():
        return [(task["state"], task["status"]) for task in box.json("ls", cwd=copy)]

    until(lambda: shown() == [("doing", "exited"), ("todo", None)], explain=shown)
    holds(lambda: shown() == [("doing", "exited"), ("todo", None)])


def test_what_the_original_has_cost_counts_once(box):
    agent, copy = box.agent("custom"), box.root / "copy"
    box.new(agent.on("First", run("mux report working --cost 3"), say(".")))
    until(lambda: box.json("stats")["cost_of_all"] == 3)
    box.mux("down")
    box.run("cp", "-a", box.repo, copy)
    box.mux("new", agent.on("Second", run("mux report working --cost 1"), say(".")), cwd=copy)
    until(lambda: box.json("stats")["cost_of_all"] > 3)
    assert [box.json("stats", cwd=each)["cost_of_all"] for each in (box.repo, copy)] == [4, 4]
