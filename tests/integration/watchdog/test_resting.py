"""While all agents rest, tmux is left alone, and yet nothing that they do is missed."""

import os
import time
from dataclasses import replace
from pathlib import Path

import pytest

from mux.workspace import Workspace
from tests.support.box import TOOLS
from tests.support.live import script_agent
from tests.support.waiting import until


def test_a_pane_is_silent_only_while_its_terminal_and_tmux_agree_on_that(box):
    script_agent(box, "echo up; read line; echo heard; exec cat")
    shown = box.pane(box.new("--title", "Rest"))
    shown.wait_for("up")
    panes, now = Workspace.open(box.repo).panes, time.time()
    (pane,) = panes.all().values()
    assert not pane.is_silent_since(pane.activity + 1), "its clock is too coarse to tell"

    os.utime(pane.tty, (now - 60, now - 60))
    assert not pane.is_silent_since(now), "tmux has seen output that the terminal has not noted"
    rested = replace(pane, activity=int(now) - 60)
    assert rested.is_silent_since(now)
    assert not replace(rested, attached=True).is_silent_since(now)

    shown.press("Enter")
    shown.wait_for("heard")
    assert not rested.is_silent_since(now)
    panes.close(pane)
    until(lambda: not rested.is_silent_since(now + 3600))


@pytest.mark.slow
def test_a_dozing_supervisor_and_board_see_an_agent_stir(box):
    calls = box.write(box.root / "calls")
    box.program("tmux", f'echo >>{calls}; exec {TOOLS["tmux"]} "$@"')
    rest = f"printf '> '; until [ -e {box.root}/go ]; do sleep 0.2; done"
    script_agent(box, f"{rest}; yes stirred | head; exec cat")
    box.wait(box.new("--title", "Rest"), status="idle", timeout=90)
    board = box.terminal("mux")
    board.wait_for("idle")
    until(lambda: time.time() - calls.stat().st_mtime > 8, "8 s with no tmux call", timeout=120)

    Path(box.root, "go").touch()
    board.wait_for("stirred", timeout=10)
    board.wait_for("working", timeout=10)
