"""Lays tasks out as trees, each subtask below its parent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeVar


class _Sortable(Protocol):
    def __lt__(self, other: Any, /) -> bool: ...


Key = TypeVar("Key", bound=_Sortable)


def as_trees(parents: Mapping[Key, Key | None]) -> dict[Key, str]:
    """Map the tasks, in tree order, to their prefixes, such as "│ └ ".

    Each tree takes the position of its first task. A task whose parent is absent is a root.
    """
    below: dict[Key | None, dict[Key, None]] = defaultdict(dict)
    for task in parents:
        member = task
        while (parent := parents[member]) is not None and parent in parents:
            below[parent][member] = None
            member = parent
        below[None][member] = None

    def walk(task: Key, lead: str, indent: str) -> Iterator[tuple[Key, str]]:
        yield task, lead
        children = sorted(below[task])
        for child in children:
            fork, line = ("└ ", "  ") if child == children[-1] else ("├ ", "│ ")
            yield from walk(child, indent + fork, indent + line)

    return dict(pair for root in below[None] for pair in walk(root, "", ""))
