"""Pictures of a board made of rows alone, so that they never vary.

After a deliberate change, run these with `--snapshot-update` and look at the pictures.
"""

import asyncio
import time

import pytest

from mux.model import USER, Spec, State, Status
from mux.tasks.stopping import LAST_SCREEN
from mux.tui.app import MuxApp
from mux.workspace import Workspace
from tests.support.waiting import DEADLINE

SCREEN = f"""\
\x1b[32m●\x1b[0m \x1b[1mRead\x1b[0m shop/tax.py
{"─" * 120}
\x1b[33mRun `pytest -q`?\x1b[0m{" " * 90}\x1b[2mEsc cancels\x1b[0m
\x1b[34m❯ 1. Yes\x1b[0m
  2. No
"""
CARDS = [
    ("Translate the shop", State.TODO, None, None, 0),
    ("Add discount codes", State.DOING, Status.WORKING, 130_000, 48),
    ("Add sales tax", State.DOING, Status.WAITING, 30_000, 7),
    ("日本語の領収書を印刷する", State.REVIEW, Status.IDLE, 172_000, 112),
    ("Show prices in euros", State.DONE, None, None, 3),
]


@pytest.fixture
def ws(box, mocker):
    mocker.patch.object(Workspace, "wake_supervisor")  # It would find that these runs are gone.
    return Workspace.open(box.repo)


def fill(ws):
    board, then = ws.board, time.time() - 3.5 * 3600
    for title, state, status, used, added in CARDS:
        task = board.tasks.add(Spec(title=title, agent="claude", base="main"), state, USER)
        board.tasks.update(task.id, state_at=then, files=bool(added), added=added, removed=2)
        if status:
            reason = "asks to run `pytest -q`" if status is Status.WAITING else ""
            run = board.runs.insert(
                **{"task_id": task.id, "agent": "claude", "host": "here", "token": title},
                **{"started_at": then, "status": status, "status_at": then, "reason": reason},
                **{"used": used, "context_window": 200_000},
            )
            board.tasks.update(task.id, run_id=run.id, worktree=f"/work/{task.id}")
            ws.run_dir(task.id, run.id).mkdir(parents=True)
            (ws.run_dir(task.id, run.id) / LAST_SCREEN).write_text(SCREEN, encoding="utf-8")


def once_showing(*steps):
    """Each step is a text to wait for, or a list of keys to press."""

    async def play(pilot):
        for step in steps:
            if isinstance(step, list):
                await pilot.press(*step)
                await pilot.app.keyboard.settled()
                continue
            async with asyncio.timeout(DEADLINE):
                while not any(step in s.text for s in pilot.app.screen._compositor.render_strips()):
                    await pilot.pause(0.05)

    return play


def test_the_empty_board(ws, snap_compare):
    assert snap_compare(MuxApp(ws), terminal_size=(80, 24), run_before=once_showing("No tasks yet"))


@pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["small", "large"])
def test_a_busy_board(ws, snap_compare, size):
    fill(ws)
    assert snap_compare(MuxApp(ws), terminal_size=size, run_before=once_showing("2. No"))


def test_the_form_for_a_new_task(box, ws, snap_compare):
    box.agent()
    steps = once_showing("No tasks yet", ["n", *"Fix"], "Base main")
    assert snap_compare(MuxApp(ws), terminal_size=(80, 24), run_before=steps)
