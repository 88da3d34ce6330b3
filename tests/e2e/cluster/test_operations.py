from mux.db import connect
from tests.support.old_operations import assert_they_get_their_kinds


def test_stored_operations_get_their_kinds(database, tmp_path, monkeypatch):
    address = connect.parse(database, "it")
    assert_they_get_their_kinds(monkeypatch, lambda: connect.connect(tmp_path, address))
