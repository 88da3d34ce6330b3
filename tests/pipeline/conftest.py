import pytest

from tests.cli.conftest import mux
from tests.landing.conftest import desk
from tests.pipeline.crew import Crew
from tests.remote.conftest import hub
from tests.tui.conftest import tui

__all__ = ["desk", "hub", "mux", "tui"]


@pytest.fixture
def crew(box):
    return Crew(box)
