"""What each board has cost today. It still counts after its supervisor has ended, or a purge."""

import time

from mux.user_state import folder

_KIND = "spending"


def note(board: str, cost: float) -> None:
    if cost and folder.read(_KIND, board) != (record := [_today(), cost]):
        folder.write(_KIND, board, record)


def of_others(board: str) -> float:
    records = folder.read_all(_KIND)
    return float(
        sum(cost for key, (day, cost) in records.items() if key != board and day == _today())
    )


def _today() -> str:
    return time.strftime("%Y-%m-%d")
