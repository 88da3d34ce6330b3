"""Rows that time one command, or one screen coming up."""

import contextlib
import functools
import json
import re
import sqlite3
import time

from benchmarks.figures import Figure, in_turns
from benchmarks.programs import PEERS, Lazyagent, Mux
from benchmarks.stage import Screen, stage

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static("An empty app")

Empty().run()
"""
_OPEN, _CARDS, _EVENTS = 100, 10_000, 1_000_000


def first_frame(box, wanted, *command):
    with contextlib.closing(Screen(box, *command)) as screen:
        return screen.shows(wanted) - screen.opened_at


def ls(size):
    with stage(files=100) as box:
        Mux(box).fleet(number := size(100)).close()
        time.sleep(5)
        timed = (box.python, "-c", "pass"), ("mux", "ls"), ("mux", "ls", "--json")
        bare, *ours = in_turns(40, *(functools.partial(box.timed, *words) for words in timed))
        for words, taken in zip(timed[1:], ours, strict=True):
            what = f"`{' '.join(words)}`, {number} live tasks"
            yield Figure(what, taken, 10, "`python -c pass`", bare)


def frame(size):
    number = size(30)
    with stage(size(2000)) as box, stage(size(2000)) as other:
        Mux(box).fleet(number).close()
        measures = [
            lambda: first_frame(box, "Task 0", "mux"),
            lambda: first_frame(box, "An empty app", box.python, "-c", _EMPTY_APP),
        ]
        if Lazyagent in PEERS:
            Lazyagent(other).worktrees(number)
            measures.append(lambda: first_frame(other, "t000", Lazyagent.command))
        ours, empty, *peer = in_turns(15, *measures)
        what = f"First usable frame, {number} live tasks"
        yield Figure(what, ours, None, "an empty Textual app", empty)
        yield from (Figure(what, ours, 1, "lazyagent", theirs) for theirs in peer)


def hook(_):
    with stage(files=0) as box:
        box.new("--title", "Task")
        (settings,) = box.state.glob("tasks/1/run-1/*settings*.json")
        (group,) = json.loads(settings.read_text())["hooks"]["PostToolBatch"]
        payload = json.dumps({"hook_event_name": "PostToolBatch", "text": "x" * 2000})
        ours, bare = in_turns(
            200,
            lambda: box.timed("sh", "-c", group["hooks"][0]["command"], input=payload),
            lambda: box.timed("sh", "-c", "cat >/dev/null", input=payload),
        )
        yield Figure("A hook", ours, 2, "`sh -c 'cat >/dev/null'`", bare)


def cards(size):
    with stage(files=0) as small, stage(files=0) as large:
        for box in (small, large):
            Mux(box).fleet(1).close()
            box.mux("merge", 1)
            box.mux("down")
        _add_history(large, size(_CARDS) - _OPEN, size(_EVENTS))
        for box in (small, large):
            box.cards(_OPEN)
        history = f"{size(_CARDS):,} cards and {size(_EVENTS):,} events"

        def compare(what, rounds, measure):
            few, many = in_turns(rounds, lambda: measure(small), lambda: measure(large))
            return Figure(what, many, 2, f"with {_OPEN} cards", few)

        def claim(box):
            return box.timed("mux", "claim", "--as", "me")

        def opening(box):
            return first_frame(box, re.compile(r"Task \d").search, "mux")

        yield compare(f"`mux ls`, {history}", 20, lambda box: box.timed("mux", "ls"))
        yield compare(f"First frame, {history}", 5, opening)
        yield compare(f"`mux claim`, {history}", 20, claim)
        with _board(large) as board:
            board.execute("UPDATE tasks SET state = 'todo' WHERE state = 'done'")
        yield compare("`mux claim`, all of them open", 20, claim)
        for figure in (
            compare("`mux ls`, all of them open", 3, lambda box: box.timed("mux", "ls")),
            compare("First frame, all open", 3, opening),
        ):
            yield Figure(figure.what, figure.value, None, figure.against, figure.baseline)


@contextlib.contextmanager
def _board(box):
    with contextlib.closing(sqlite3.connect(box.state / "board.db")) as board, board:
        yield board


def _add_history(box, tasks, events):
    """Copies of the one task that was run and merged, with its rows in the other tables."""
    with _board(box) as board:

        def copy(table, times, **changed):
            columns = [row[1] for row in board.execute(f"PRAGMA table_info({table})")][1:]
            values = ", ".join(changed.get(column, column) for column in columns)
            board.execute(
                "WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies LIMIT ?)"
                f" INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM copies, {table}",
                (times,),
            )

        copy("tasks", tasks - 1, run_id="n")
        for table in ("runs", "turns", "operations", "landings"):
            copy(table, tasks - 1, task_id="n", run_id="n")
        (each,) = board.execute("SELECT count(*) FROM events").fetchone()
        copy("events", events // each, task_id=f"1 + n % {tasks}")
