"""A screen is woken by each write to the board, and by nothing else."""

import os
from contextlib import closing

import pytest

from mux.db import Board
from mux.model import USER


@pytest.fixture
def boards(tmp_path):
    with closing(Board(tmp_path / "board.db")) as one, closing(Board(tmp_path / "board.db")) as two:
        yield one, two


def test_a_listener_hears_of_a_write_once_it_can_be_read(boards):
    screen, writer = boards
    with closing(screen.listen()) as listener:
        writer.cards()
        with writer.transaction():
            writer.events.add(None, USER, "note", "inside")
            assert not listener.wait(0)
        assert listener.wait(0)
        listener.clear()
        writer.cards()
        assert not listener.wait(0)
        writer.events.add(None, USER, "note", "outside a transaction")
        assert listener.wait(0)


def test_the_fifo_of_a_killed_screen_is_cleared_away(boards, tmp_path):
    screen, writer = boards
    with closing(screen.listen()):
        (alive,) = (tmp_path / "listeners").iterdir()
        os.mkfifo(tmp_path / "listeners/dead")
        writer.events.add(None, USER, "note", "")
        assert [*(tmp_path / "listeners").iterdir()] == [alive]
