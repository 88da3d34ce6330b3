import pytest

from tests.landing.desk import Desk


@pytest.fixture
def desk(box):
    made = Desk(box)
    yield made
    made.ws.board.close()
