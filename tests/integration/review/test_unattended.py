"""From a document to merged commits or draft pull requests, with scripted agents."""

import os
import signal

import pytest

from mux.merge import automerge, queue
from mux.model import USER
from mux.scheduler import dispatch
from mux.workspace import Workspace
from tests.support.crew import CHECK
from tests.support.steps import waiting_at


def mends_when_told(first=":"):
    return f"case $P in *a.txt:broken*) {first}; echo fine;; *) echo broken;; esac >a.txt"


@pytest.mark.parametrize(
    "place", ["mux.runs.start.resume", "mux.tmux.panes.Panes.open"], ids=["before", "during"]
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
            automerge.advance(ws, config)
            queue.drain(ws)
            automerge.advance(ws, config)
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
