import logging

import pytest

from tests.landing.desk import Desk
from tests.tui.conftest import unwatched, ws
from tests.web.client import Served

__all__ = ["unwatched", "ws"]


@pytest.fixture
def site(ws, caplog):
    """A server on the box's repository, with a client's methods."""
    served = Served(ws)
    yield served
    served.close()
    assert not [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]


@pytest.fixture
def desk(box):
    return Desk(box)
