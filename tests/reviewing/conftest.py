from tests.tui.conftest import unwatched, ws

__all__ = ["unwatched", "ws"]
