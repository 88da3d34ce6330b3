from tests.landing.conftest import desk
from tests.runs.conftest import core

__all__ = ["core", "desk"]
