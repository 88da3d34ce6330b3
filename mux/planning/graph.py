"""Draws tasks and what each comes after, as `git log --graph` draws commits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")
_JOINTS = {  # By whether the line goes on to the left, to the right and downwards.
    (False, True, True): "├",
    (False, True, False): "╰",
    (True, False, True): "┤",
    (True, False, False): "╯",
    (True, True, True): "┼",
    (True, True, False): "┴",
}


def in_order(after: Mapping[Key, Sequence[Key]]) -> list[Key]:
    """Sort topologically, otherwise keeping the given order. There must be no cycle."""
    placed: dict[Key, None] = {}
    while len(placed) < len(after):
        free = (key for key in after if key not in placed and placed.keys() >= {*after[key]})
        placed[next(free)] = None
    return list(placed)


def draw(after: Mapping[Key, Sequence[Key]], lines: Mapping[Key, Sequence[str]]) -> list[str]:
    """Draw each task as a dot beside its `lines`, joined to the tasks that it comes after."""
    followers = Counter(key for keys in after.values() for key in keys)
    lanes: list[Key | None] = []
    rows: list[tuple[str, str]] = []
    for task in in_order(after):
        joined = [lanes.index(key) for key in after[task]]
        followers.subtract(after[task])
        ended = [lanes.index(key) for key in after[task] if not followers[key]]
        own = min(ended) if ended else [*lanes, None].index(None)
        lanes += [None] * (own + 1 - len(lanes))
        left, right = min([own, *joined]), max([own, *joined])
        cells = []
        for lane, key in enumerate(lanes):
            if lane == own:
                sign = "●"
            elif lane in joined:
                sign = _JOINTS[lane > left, lane < right, lane not in ended]
            else:
                sign = "│" if key is not None else "─" if left < lane < right else " "
            cells.append(sign + ("─" if left <= lane < right else " "))
        for lane in ended:
            lanes[lane] = None
        lanes[own] = task if followers[task] else None
        below = "".join("  " if key is None else "│ " for key in lanes)
        rows += [("".join(cells), lines[task][0]), *((below, line) for line in lines[task][1:])]
    return [f"{art:<{2 * len(lanes)}} {text}".rstrip() for art, text in rows]
