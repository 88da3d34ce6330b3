from tests.landing.conftest import desk

__all__ = ["desk"]
