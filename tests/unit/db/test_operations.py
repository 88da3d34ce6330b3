from mux.db import Board
from tests.support.old_operations import assert_they_get_their_kinds


def test_stored_operations_get_their_kinds(tmp_path, monkeypatch):
    assert_they_get_their_kinds(monkeypatch, lambda: Board(tmp_path / "board.db"))
