"""Draws tasks and what each comes after, as `git log --graph` draws commits."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Node:
    """A task in the graph. The first of `lines` is drawn beside its dot."""

    key: Hashable
    after: Sequence[Hashable]
    lines: Sequence[str]


def in_order(after: Mapping[Key, Sequence[Key]]) -> list[Key]:
    """Sort topologically, otherwise keeping the given order. There must be no cycle."""
    placed: dict[Key, None] = {}
    while len(placed) < len(after):
        free = (key for key in after if key not in placed and placed.keys() >= {*after[key]})
        placed[next(free)] = None
    return list(placed)


def draw(nodes: Sequence[Node]) -> list[str]:
    """Draw sorted nodes, with a line from each down to the last node that depends on it."""
    followers = Counter(key for node in nodes for key in node.after)
    lanes: list[Hashable | None] = []
    rows: list[tuple[str, str]] = []
    for node in nodes:
        joined = [lanes.index(key) for key in node.after]
        followers.subtract(node.after)
        ended = [lane for lane in joined if not followers[lanes[lane]]]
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
        lanes[own] = node.key if followers[node.key] else None
        below = "".join("  " if key is None else "│ " for key in lanes)
        rows += [("".join(cells), node.lines[0]), *((below, line) for line in node.lines[1:])]
    return [f"{art:<{2 * len(lanes)}} {text}".rstrip() for art, text in rows]
