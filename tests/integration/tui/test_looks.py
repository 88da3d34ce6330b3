"""Pictures of a board with no agents, so that they never vary.

After a deliberate change, run these with `--snapshot-update` and look at the pictures.
"""

import asyncio
import time

import pytest

from mux.commands.comments import comment
from mux.commands.context import Context
from mux.merge import discards, radar
from mux.model import USER, CheckStatus, State, Status
from mux.model.diffs import Line
from mux.runs.stop import LAST_SCREEN
from mux.tmux.panes import Pane, Panes, Screen
from mux.tui.app import MuxApp
from mux.util import trace
from tests.support.rows import THEN, card, worked_on
from tests.support.waiting import DEADLINE

SCREEN = f"""\
\x1b[32m●\x1b[0m \x1b[1mRead\x1b[0m shop/tax.py
{"─" * 120}
\x1b[33mRun `pytest -q`?\x1b[0m{" " * 90}\x1b[2mEsc cancels\x1b[0m
\x1b[34m❯ 1. Yes\x1b[0m
  2. No
"""
CART = """\
def total(items):
    # Prices are in cents.
    return sum(price * count for price, count in items)


def label(cents):
    return f"${cents / 100:.2f}"
"""
WORK = {
    "shop/cart.py": CART.replace("total(items)", "total(items, rate=0.2)").replace("$", "€"),
    "shop/receipt.py": 'TITLE = "領収書"\n',
    "shop/logo.png": "\0",
    "uv.lock": "version = 1\n",
}
SIZES = pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["small", "large"])
OPEN_DIFF = [*":#4", "enter", "d"]
SCREENS = {
    "board": ["2. No"],
    "inbox": [["2"], "Ready to review", "2. No"],
    "list": [["3"], "Translate"],
    "grid": [["4"], "2. No"],
    "queue": [["5"], "In the merge queue", "2. No"],
    "radar": [["6"], "shop/cart.py", "2. No"],
    "history": [["7"], "discard ", "Old idea"],
    "commands": [["8"], "worktree add"],
    "answer": ["2. No", ["a"], "Your keys go"],
    "review": [OPEN_DIFF, "Say why"],
    "split": [OPEN_DIFF, "Say why", ["|"]],
    "comment": [OPEN_DIFF, "Say why", [*"jjjc"], "Comment on"],
    "merge": [OPEN_DIFF, "Say why", ["M"], "merge anyway"],
    "help": ["2. No", ["?"], "Type to filter"],
}


@pytest.fixture
def busy(box, unwatched, mocker):
    ws, board = unwatched, unwatched.board
    box.commit({"shop/cart.py": CART})

    def context(used):
        return {"used": used, "context_window": 200_000}

    card(ws, "Translate the shop", State.TODO)
    size = {"files": 1, "added": 48, "removed": 2}
    busy = card(ws, "Add discount codes", status=Status.WORKING, run=context(130_000), **size)
    asks = {"status": Status.WAITING, "reason": "asks to run `pytest -q`"}
    asking = card(ws, "Add sales tax", **asks, run=context(30_000), **size)
    said = {"last_message": "Receipts now print in Japanese, with prices in euros."}
    brief = {"prompt": "Print the receipt in Japanese.", "accept": ["The total is unchanged"]}
    read = worked_on(ws, box, "日本語の領収書を印刷する", WORK, run=said, **brief)
    rival = worked_on(ws, box, "Show prices in pounds", {"shop/cart.py": CART.replace("$", "£")})
    card(ws, "Show prices in euros", State.DONE, files=1, added=3, removed=2)
    gone = card(ws, "Old idea", State.TODO)

    then = time.time() - THEN
    board.operations.update(discards.discard(ws, USER, gone).id, created_at=then)
    board.tasks.update(gone, state_at=then)
    radar.scan(ws)
    for task in (busy, asking):
        board.tasks.update(task, worktree="/work")
    board.verdicts.give(read, board.tasks.get(read).tree, CheckStatus.PASSED, None)
    row = {"actor": "user", "target": "main", "fork": "", "snapshot": "", "message": ""}
    board.landings.insert(task_id=rival, created_at=then, time_limit=1, **row)
    line = Line("+", 0, 1, "def total(items, rate=0.2):")
    comment(Context(ws, USER), read, "shop/cart.py", line, "Say why the rate is needed.")

    for run in board.runs.all():
        ws.run_dir(run.task_id, run.id).mkdir(parents=True)
        (ws.run_dir(run.task_id, run.id) / LAST_SCREEN).write_text(SCREEN, encoding="utf-8")
    tags = [run.token for run in board.runs.live()]
    pane = Pane("", "%0", 0, "", False, None, False, 0, (120, 40))
    mocker.patch.object(Panes, "all", return_value=dict.fromkeys(tags, pane))
    mocker.patch.object(Panes, "find", side_effect=dict.fromkeys(tags, pane).get)
    screens = dict.fromkeys(tags, Screen(SCREEN.split("\n"), None, 120))
    mocker.patch.object(Panes, "screens", return_value=screens)
    ran = trace.Ran(time.mktime((2020, 1, 1, 9, 30, 0, 0, 0, -1)), "starting 2", "git worktree add")
    mocker.patch.object(trace, "recent", return_value=[ran])
    return ws


def once_showing(*steps):
    """Each step is a text to wait for, or a list of keys to press."""

    async def play(pilot):
        board = pilot.app.board

        async def wait(condition):
            async with asyncio.timeout(DEADLINE):
                while not condition():
                    await pilot.pause(0.05)

        def shows(text):
            return any(text in s.text for s in pilot.app.screen._compositor.render_strips())

        await wait(lambda: board.reading.is_read)
        for step in steps:
            if isinstance(step, list):
                await pilot.pause()  # A screen that a dialog covers is laid out no further.
                await pilot.press(*step)
                await pilot.app.keyboard.settled()
            else:
                await wait(lambda step=step: shows(step))
        await wait(lambda: not board.preview._subject or board.preview._reading is not None)
        await pilot.pause()

    return play


def test_the_empty_board(ws, snap_compare):
    assert snap_compare(
        MuxApp(Context(ws)), terminal_size=(80, 24), run_before=once_showing("No tasks yet")
    )


@SIZES
@pytest.mark.parametrize("screen", SCREENS)
def test_a_screen(busy, snap_compare, screen, size):
    assert snap_compare(
        MuxApp(Context(busy)), terminal_size=size, run_before=once_showing(*SCREENS[screen])
    )


def test_the_light_theme(box, busy, snap_compare):
    box.config('theme = "light"')
    steps = once_showing(*SCREENS["review"])
    assert snap_compare(MuxApp(Context(busy)), terminal_size=(80, 24), run_before=steps)


def test_the_form_for_a_new_task(box, ws, snap_compare):
    box.agent()
    steps = once_showing("No tasks yet", ["n", *"Fix"], "Base        main")
    assert snap_compare(MuxApp(Context(ws)), terminal_size=(80, 24), run_before=steps)
