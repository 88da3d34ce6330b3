"""Boards made without agents, for tests that need many cards, or a picture that never varies."""

import time

from mux.db import task_states
from mux.model import USER, Flag, FlagKind, Spec, State, Status
from mux.worktrees import snapshot

THEN = 3.5 * 3600


def put(board, task, state, **columns):
    """Put a card in any column, whatever the table of transitions allows."""
    task_states.move(board, task, tuple(State), state)
    board.tasks.update(task, **columns)


def flags(text):
    """The flags of a card whose `attention` is this."""
    kind = FlagKind.QUESTION if text and text.startswith("asks: ") else FlagKind.AGENT
    return [Flag(kind, text)] if text else []


def card(ws, title, state=State.DOING, status=None, *, reason="", ago=THEN, run=(), **columns):
    """A card that got there `ago` seconds ago. With a `status`, it has a run without a pane."""
    board, then = ws.board, time.time() - ago
    task = board.tasks.add(Spec(title=title, agent="claude", base="main"), state, USER)
    if status:
        facts = {"task_id": task.id, "agent": "claude", "host": "here", "token": f"t{task.id}"}
        facts |= {"started_at": then, "status": status, "status_at": then, "reason": reason}
        columns["run_id"] = board.runs.insert(**facts, **dict(run)).id
    columns["flags"] = flags(columns.pop("attention", None))
    board.tasks.update(task.id, state_at=then, title_given=True, **columns)
    return task.id


def worked_on(ws, box, title, files, **columns):
    """A card in review with a real worktree that holds `{path: text}`; None deletes a file."""
    task = card(
        ws,
        title,
        State.REVIEW,
        Status.EXITED,
        run={"ended_at": 1, **columns.pop("run", {})},
        **columns,
    )
    folder, fork = ws.area / str(task), ws.git.tip("main")
    box.git("worktree", "add", "-q", "-b", f"mux/{task}", folder, fork)
    git_dir = box.git("rev-parse", "--absolute-git-dir", cwd=folder)
    place = {"worktree": str(folder), "git_dir": git_dir, "branch": f"mux/{task}", "fork": fork}
    for path, text in files.items():
        if text is None:
            (folder / path).unlink()
        else:
            box.write(path, text, cwd=folder)
    ws.board.tasks.change(task, USER, "started", "", **place)
    snapshot.measure(ws, task)
    return task
