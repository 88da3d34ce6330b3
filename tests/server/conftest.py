from tests.teamwork.conftest import kin

__all__ = ["kin"]
