"""Works out which open items each item of a list must wait for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from mux.errors import BadInput
from mux.importing.items import GROUP, Item, TaskList
from mux.util.text import one_line

MAX_DEPENDENCIES = 100_000


def resolve(found: TaskList, source: str) -> dict[Item, list[Item]]:
    """Each open item's open dependencies. Afterwards `needs` holds only names that the list lacks.

    A parent waits for its children, and they wait for what it depends on. An epic with children
    makes no card, so to depend on it is to depend on them.
    """
    if sum(len(item.after) for item in found.items if not item.status.skipped) > MAX_DEPENDENCIES:
        raise BadInput(f"{source} has more than {MAX_DEPENDENCIES:,} dependencies", "Split it.")
    by_name = {item.name: item for item in reversed(found.items) if item.name}
    children: dict[Item, list[Item]] = defaultdict(list)
    for item in found.items:
        if (parent := by_name.get(item.parent)) and parent is not item:
            children[parent].append(item)
    _refuse_cycle(children, source)
    for parent in children:
        if parent.is_group and not parent.status.skipped:
            parent.status = GROUP

    def line_of(item: Item) -> Iterator[Item]:
        yield item
        while (parent := by_name.get(item.parent)) and parent is not item:
            yield (item := parent)

    def as_work(items: Iterable[Item]) -> Iterator[Item]:
        waiting = list(items)
        for item in waiting:
            if item.status == GROUP:
                waiting += children[item]
            elif not item.status.skipped:
                yield item

    def stated(item: Item) -> list[Item]:
        return [*item.after, *(by_name[name] for name in item.needs if name in by_name)]

    waits: dict[Item, list[Item]] = {}
    for item in (item for item in found.items if not item.status.skipped):
        _, *above = line = list(line_of(item))
        # An epic is often said to be blocked by its own children, and a child by its epic.
        inherited = (it for up in above for it in stated(up) if up not in line_of(it))
        own = (it for it in stated(item) if not (it in line and it.status == GROUP))
        earlier = dict.fromkeys(as_work([*own, *inherited]))
        later = (child for child in children[item] if item not in stated(child))
        waits[item] = [it for it in earlier | dict.fromkeys(as_work(later)) if it is not item]
    for item in waits:
        item.needs = [name for name in item.needs if name not in by_name]
    _refuse_cycle(waits, source)
    return waits


def _refuse_cycle(graph: dict[Item, list[Item]], source: str) -> None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        names = (it.name or it.origin.removeprefix(f"{source}, ") for it in reversed(error.args[1]))
        raise BadInput(
            f"{source} has a cycle: {one_line(' after '.join(names))}",
            "Drop one of these dependencies.",
        ) from error
