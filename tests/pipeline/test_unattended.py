"""From a document to merged commits or draft pull requests, with scripted agents."""

import os
import signal

import pytest

from mux.landing import queue, unattended
from mux.model import USER
from mux.tasks import dispatch
from mux.workspace import Workspace
from tests.pipeline.crew import CHECK, CODE
from tests.support.waiting import until
from tests.tui.driver import waiting_at


def test_a_plan_ends_in_a_stack_of_draft_pull_requests(box, crew, hub, mux):
    box.config(f'land = "pr"\ncheck = "{CHECK}"\nsummary.agent = "other"\npoll_every = 0.5')
    crew.does("code", f"ls *.txt >$CREW/saw-$MUX_TASK; {CODE}")
    crew.does("summary", """printf '{"subject": "Change %s", "body": "Why."}' $MUX_TASK""")
    before = hub.tip()
    mux("plan", "Build a tower", "--yes")
    account = box.mux("run", "--merge").stdout

    pulls = {pull.title: pull for pull in hub.pulls}
    base, left, right, top = (pulls.pop(f"Change {task}") for task in (1, 2, 3, 4))
    assert not pulls and all(pull.draft for pull in hub.pulls)
    assert [base.base, left.base, right.base] == ["main", base.head, base.head]
    assert (crew.folder / "saw-4").read_text().split() == ["base.txt", "left.txt", "right.txt"]
    assert top.base == left.head and f"Includes the changes of {right.url}" in top.body
    assert hub.tip() == box.git("rev-parse", "main") == before
    assert "In pull requests:" in account and all(pull.url in account for pull in hub.pulls)
    assert "So it went." in account and mux("plans", 1, "--json").json["ended"]

    for task, pull in enumerate((base, left, right, top), 1):
        if task > 1:
            until(lambda pull=pull: pull.base == "main", timeout=60)
            box.mux("pr", task)
        box.wait(task, state="done", merge_commit=pull.merge())
    assert top.changed() == ["top.txt"]
    assert hub.git("ls-tree", "--name-only", "main").count(".txt") == 4


def mends_when_told(first=":"):
    return f"case $P in *a.txt:broken*) {first}; echo fine;; *) echo broken;; esac >a.txt"


@pytest.mark.parametrize(
    "place", ["mux.tasks.starting.resume", "mux.tmux.panes.Panes.open"], ids=["before", "during"]
)
def test_a_kill_at_the_restart_of_its_agent_loses_no_failure(box, crew, desk, mocker, place):
    desk.configure(check=CHECK)
    crew.does("code", mends_when_told())
    box.wait(box.new("Write a.txt"), state="review")
    box.power_cut()
    ws, config = desk.ws, desk.ws.config()
    ws.board.close()
    if not (pid := os.fork()):  # The supervisor's steps, in a process that can be killed.
        try:
            mocker.patch.object(Workspace, "wake_supervisor")
            mocker.patch(place, side_effect=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
            dispatch.give_order(ws, config, USER, 1, os.environ, merge=True)
            unattended.advance(ws, config.review)
            queue.drain(ws)
            unattended.advance(ws, config.review)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
    box.mux("run", "--merge")
    assert (desk.files(), len(crew.prompts("code"))) == ({"a.txt": "fine\n"}, 2)


def test_an_agent_with_no_memory_is_told_again_what_it_was_cut_off_from(box, crew, desk):
    desk.configure(check=CHECK)
    crew.does("code", mends_when_told(waiting_at(gate := box.gate())))
    box.add("Write a.txt")
    box.popen("run", "--merge")
    gate.wait(timeout=120)
    box.power_cut()
    gate.open()
    box.mux("run", "--merge")
    _, cut_off, again = crew.prompts("code")
    assert (desk.files(), again) == ({"a.txt": "fine\n"}, cut_off)
