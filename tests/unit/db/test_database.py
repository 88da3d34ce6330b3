"""The board's file: making it, upgrading it, and refusing one that cannot be trusted."""

import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mux.db import Board
from mux.db.migrations import MIGRATIONS
from mux.errors import BadBoard, MuxError
from mux.model import USER, Spec, State
from mux.tasks import transitions


@pytest.fixture
def path(tmp_path):
    """A closed board with some cards."""
    with closing(Board(tmp_path / "board.db")) as board:
        for number in range(30):
            board.tasks.add(Spec(title=f"Task {number}", prompt="x" * 500), State.TODO, USER)
    return tmp_path / "board.db"


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_a_board_is_private_and_in_wal_mode(path):
    assert path.stat().st_mode & 0o077 == 0
    assert sql(path, "PRAGMA journal_mode") == [("wal",)]


def test_many_can_make_the_same_board_at_once(tmp_path):
    def add(number):
        with closing(Board(tmp_path / "board.db")) as board:
            return board.tasks.add(Spec(title=str(number)), State.TODO, USER).id

    with ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(add, range(16))) == list(range(1, 17))
    assert not list(tmp_path.glob(".new-*"))


def test_a_new_migration_is_applied_once_and_keeps_the_cards(path, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, "9000_notes", "CREATE TABLE test_notes (text TEXT)")
    for _ in range(2):
        with closing(Board(path)) as board:
            assert len(board.cards()) == 30
    assert [name for name, _ in sql(path, "SELECT * FROM migrations")] == list(MIGRATIONS)


def test_a_process_that_was_running_before_a_migration_can_write_no_more(path, monkeypatch):
    with closing(Board(path)) as older:
        monkeypatch.setitem(MIGRATIONS, "9000_notes", "CREATE TABLE test_notes (text TEXT)")
        with closing(Board(path)) as newer:
            with pytest.raises(MuxError, match="Upgrade mux"):
                older.tasks.update(1, title="Older")
            newer.tasks.update(2, title="Newer")
            sql(path, "UPDATE tasks SET title = 'By hand' WHERE id = 3")
            assert [card.task.title for card in newer.cards()[:3]] == ["Task 0", "Newer", "By hand"]


def test_a_failed_migration_leaves_no_trace(path, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, "9000_broken", "CREATE TABLE half (x); NONSENSE")
    with pytest.raises(MuxError):
        Board(path)
    assert sql(path, "SELECT * FROM sqlite_master WHERE name = 'half'") == []
    assert sql(path, "SELECT * FROM migrations WHERE name = '9000_broken'") == []


def test_a_change_and_its_event_are_written_together_or_not_at_all(path):
    def change_and_fail():
        with board.transaction():
            board.tasks.change(1, USER, "edited", "title", title="New")
            raise KeyboardInterrupt

    with closing(Board(path)) as board:
        cursor = board.events.cursor()
        with pytest.raises(KeyboardInterrupt):
            change_and_fail()
        assert (board.tasks.get(1).title, board.events.since(cursor)) == ("Task 0", [])
        board.tasks.change(1, USER, "edited", "title", title="New")
        assert [(e.task_id, e.kind) for e in board.events.since(cursor)] == [(1, "edited")]


def test_a_reader_is_not_held_up_by_a_writer(path):
    with closing(Board(path)) as writer, writer.transaction():
        writer.tasks.update(1, title="Not committed")
        with closing(Board(path)) as reader:
            transitions.expire_leases(reader)
            assert reader.cards()[0].task.title == "Task 0"


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE tasks SET labels = '[oops'",
        "UPDATE tasks SET state = 'elsewhere'",
        "UPDATE tasks SET title = CAST(x'ff' AS TEXT)",
        "ALTER TABLE tasks DROP COLUMN accept",
        "DROP TABLE runs",
    ],
)
def test_rows_that_make_no_sense_are_reported_as_damage(path, damage):
    sql(path, damage)
    with closing(Board(path)) as board, pytest.raises(BadBoard, match="is damaged"):
        board.card(1)


def test_random_damage_is_never_anything_but_an_error_of_mux(path):
    whole, dice, refused = path.read_bytes(), random.Random(1), 0
    for number in range(150):
        start = dice.randrange(len(whole) // 4096) * 4096 + dice.choice([0, dice.randrange(4000)])
        copy = path.with_name(f"copy-{number}.db")
        copy.write_bytes(whole[:start] + dice.randbytes(64) + whole[start + 64 :])
        try:
            with closing(Board(copy)) as board:
                board.cards()
                board.events.since()
                board.check()
        except MuxError:
            refused += 1
    assert refused > 50


def test_the_log_of_a_removed_board_is_not_replayed_into_a_new_one(path, tmp_path):
    new = tmp_path / "new.db"
    with closing(Board(path)) as board:
        board.tasks.update(1, title="Only in the log")
        shutil.copy(f"{path}-wal", f"{new}-wal")
    with pytest.raises(BadBoard, match=r"new\.db-wal is still there"):
        Board(new)
    assert not new.exists()
