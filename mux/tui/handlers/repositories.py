"""Switching between one repository and all of them."""

from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState


def switch(board: BoardScreen, now: UiState) -> None:
    """From all, go back to the one that was shown alone, or else to that of the selected task."""
    if not board.boards.with_others:
        board.show_status("An agent's terminal shows only its own repository.")
    elif board.boards.alone:
        board.show_repository(None)
    elif one := board.last_alone or now.repository:
        board.show_repository(one)
