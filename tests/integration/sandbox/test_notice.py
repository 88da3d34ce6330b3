"""An agent that has left the sandbox is told so, even if the first try to tell it fails."""

import os
import time

import pytest

from mux.agents.sandboxing import LEFT
from mux.errors import TmuxFailed
from mux.model import USER, Purpose
from mux.runs.start import resume
from mux.tmux.panes import Panes
from mux.util import clock
from mux.watchdog.observer import Observer, PaneCapture
from mux.watchdog.signal_reader import SignalReader
from mux.workspace import Workspace
from tests.support.confinement import needs_bubblewrap
from tests.support.steps import say, write
from tests.support.waiting import until

pytestmark = needs_bubblewrap


@pytest.fixture
def moved_out(box, agent, mocker):
    """The workspace, with no supervisor. Task 1 is stopped, and will resume outside."""
    box.wait(box.new(agent.on("Write a", write("a"), say("Done."))), state="review")
    box.mux("stop", 1)
    box.mux("edit", 1, "--no-sandbox")
    box.mux("down")
    mocker.patch.object(Workspace, "wake_supervisor")
    ws = Workspace.open(box.repo)
    yield ws
    ws.close()


def test_after_a_delivery_that_was_put_off(moved_out, agent, mocker):
    ws, config = moved_out, moved_out.config()
    resume(ws, config, USER, 1, os.environ)
    (run,) = ws.board.runs.live()
    observer, pane = Observer(ws, run, clock.reading()), ws.panes.find(run.token)
    stirs = iter([True])
    mocker.patch.object(SignalReader, "disturbed", lambda *_: next(stirs, False))

    def received(text):
        observer.observe(PaneCapture(time.time(), pane, ws.panes.screen(pane)), config)
        return [e["text"] for e in agent.events("message") if e["text"].startswith(text)]

    for text, notices in (("First", 1), ("Second", 0)):
        ws.board.outbox.add(1, USER, Purpose.TEXT, text)
        assert until(lambda text=text: received(text))[0].count(LEFT) == notices
    assert next(stirs, None) is None


def test_after_a_resume_that_failed(box, moved_out, agent, mocker):
    ws, config = moved_out, moved_out.config()
    resume(ws, config, USER, 1, os.environ)  # With no prompt, it is told nothing yet.
    box.mux("down")
    failing = mocker.patch.object(Panes, "open", side_effect=TmuxFailed("no room", "Try again."))
    with pytest.raises(TmuxFailed):
        resume(ws, config, USER, 1, os.environ, "Go on")
    mocker.stop(failing)
    resume(ws, config, USER, 1, os.environ, "Go on")
    assert agent.events("launch")[-1]["argv"][-1].count(LEFT) == 1
