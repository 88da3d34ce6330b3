"""A damaged board, its backups and `mux doctor --repair`."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from mux.db import backups
from mux.model import USER, Purpose, State
from mux.model.operations import Discard
from mux.scheduler import dispatch
from mux.views import notifications, recap
from mux.workspace import Workspace
from tests.support import live
from tests.support.steps import write
from tests.support.waiting import until

NONSENSE = b"not a database" * 1000


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def titles(box):
    return [card["title"] for card in box.json("ls", "--all")]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(NONSENSE),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
        lambda path: run_sql(path, "UPDATE tasks SET labels = '[oops'"),
    ],
    ids=["overwritten", "emptied", "deleted", "senseless"],
)
def test_the_hint_leads_to_the_board_as_the_last_command_left_it(box, spoil):
    box.add("A")
    box.add("B")
    spoil(path := box.state / "board.db")
    damaged = path.exists() and path.read_bytes()
    assert "`mux doctor --repair`" in box.mux("ls", code=2).stderr
    assert "restored the board" in box.mux("doctor", "--repair").stdout
    assert titles(box) == ["A", "B"]
    (aside,) = (kept / "board.db" for kept in box.state.glob("damaged-*"))
    assert (aside.exists() and aside.read_bytes()) == damaged


def test_a_sound_board_and_a_newer_one_are_left_alone_and_no_agent_repairs(box):
    box.add("A")
    assert "nothing was changed" in box.mux("doctor", "--repair").stdout
    run_sql(path := box.state / "board.db", "INSERT INTO migrations VALUES ('future', 0)")
    assert "newer mux" in box.mux("doctor", "--repair", code=2).stderr
    path.write_bytes(NONSENSE)
    assert "may not" in box.mux("doctor", "--repair", env={"MUX_TASK": 1}, code=1).stderr
    assert not [*box.state.glob("damaged-*")]


@pytest.mark.parametrize(("spoilt", "left"), [(1, ["A"]), (2, [])])
def test_a_spoilt_backup_gives_way_to_the_older_one_or_to_an_empty_board(box, spoilt, left):
    box.add("A")
    box.add("B")
    for path in (board := box.state / "board.db", *backups.existing_backups(board)[:spoilt]):
        path.write_bytes(NONSENSE)
    box.mux("doctor", "--repair")
    assert titles(box) == left


def test_an_old_backup_overwrites_nothing_and_repeats_nothing(box, desk):
    ws, path = desk.ws, box.state / "board.db"
    merged, waiting = desk.task({"a": "1"}), desk.task({"b": "2"})
    started = box.add("Started later")
    desk.request(waiting)
    ws.board.outbox.add(waiting, USER, Purpose.TEXT, "Delete it all")
    ws.board.backups.make()
    old = shutil.copy(backups.existing_backups(path)[0], box.root / "old.db")
    ws.board.landings.cancel(ws.board.landings.queued()[0].id, "")
    desk.merge(merged)
    box.agent("custom")
    box.mux("start", started)
    unknown = desk.task({"only-copy": "3"})
    folders, refs = map(desk.folder, (started, unknown)), box.git("for-each-ref", "refs/mux")
    folders, last = [*folders], ws.board.operations.of_task(merged)[-1].id
    box.mux("down")
    ws.board.close()
    shutil.copy(old, backups.existing_backups(path)[0])
    path.write_bytes(NONSENSE)

    said = box.mux("doctor", "--repair").stdout
    assert all(f"not on the board: {folder}\n" in said for folder in folders)
    assert {*refs.split("\n")} >= {*box.git("for-each-ref", "refs/mux/operations").split("\n")}
    board = live.board(box)
    assert "merged or discarded" in board.card(merged).attention
    assert (board.tasks.get(started).state, board.card(waiting).queued) == (State.BACKLOG, 0)
    assert not board.landings.queued()
    assert box.add("New") > unknown
    assert (
        board.operations.begin(
            board.tasks.get(waiting), USER, Discard(was=State.TODO, holder=None)
        ).id
        > last
    )
    assert (folders[1] / "only-copy").read_text() == "3"


def test_records_that_a_power_cut_has_emptied_count_as_absent(box):
    task = box.new(box.agent("claude").on("Work", write("work")))
    live.reach(box, task, state="review")
    ws = Workspace.open(box.repo)
    recap.note_visit(ws)
    ws.board.backups.make()
    ws.board.close()
    socket = Path(ws.panes.server.running().socket)
    box.power_cut()
    socket.unlink()
    for pattern in ("board.db*", "*.json", "supervisor.*", "tasks/*/run-*/env.json"):
        for path in box.state.glob(pattern):
            path.unlink()  # This process has the old board mapped.
            path.touch()

    assert "restored the board" in box.mux("doctor", "--repair").stdout
    assert recap.since_last_visit(ws) is None
    assert notifications.last_notification(ws) == notifications.LastNotification()
    box.mux("resume", task)
    box.wait(task, state="review", status="idle")
    box.mux("merge", task)
    assert (box.repo / "work").exists()


def test_a_repair_keeps_no_environment_of_an_order_and_no_draft_of_a_killed_repair(box, mocker):
    mocker.patch.object(Workspace, "wake_supervisor")
    ws = Workspace.open(box.repo)
    dispatch.give_order(ws, ws.config(), USER, 1, {"A_KEY": "made-up-secret"}, standing=True)
    ws.board.close()
    draft = box.write(box.state / ".repair-killed/latest/board.db")
    (box.state / "board.db").write_bytes(NONSENSE)
    assert box.files_with("made-up-secret")
    box.mux("doctor", "--repair")
    assert not box.files_with("made-up-secret")
    assert not draft.exists()


def test_no_backup_is_made_in_the_middle_of_an_operation(box, desk):
    board = desk.ws.board
    board.operations.begin(board.tasks.get(desk.task()), USER, Discard(was=State.TODO, holder=None))
    board.backups.make()
    assert backups.existing_backups(box.state / "board.db") == []


def test_the_supervisor_backs_up_and_an_agent_comes_back_after_a_repair(box):
    agent, gate = box.agent("claude"), box.gate()
    task = box.new(agent.on("Work", write("work"), gate))
    gate.open()
    live.reach(box, task, state="review")
    latest, long_ago = box.state / "backups/latest.db", time.time() - 3600
    latest.touch()
    os.utime(latest, (long_ago, long_ago))
    live.kill(box.supervisor_pid())  # Its successor has made no copy yet.
    ws = Workspace.open(box.repo)
    # For a moment after the kill, the old one's threads still hold the bell open.
    successor = until(lambda: ws.wake_supervisor() or box.supervisor_pid())
    until(lambda: latest.stat().st_mtime > long_ago + 1)
    live.kill(successor)
    for path in box.state.glob("board.db*"):
        path.unlink()

    box.mux("doctor", "--repair")
    box.mux("resume", task)
    box.wait(task, state="review", status="idle")
    assert "--resume" in agent.launches()[-1]["argv"]
    box.mux("merge", task)
    assert (box.repo / "work").exists()
