"""Lays tasks out as trees, each subtask below its parent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from mux.model.tasks import Task


def as_trees(tasks: Iterable[Task]) -> dict[int, str]:
    """Map the task ids, in tree order, to their prefixes, such as "│ └ ".

    Each tree takes the position of its first task. A task whose parent is absent is a root.
    """
    given = {task.id: task for task in tasks}
    below: dict[int | None, dict[int, None]] = defaultdict(dict)
    for task in given.values():
        member = task
        while member.parent in given:
            below[member.parent][member.id] = None
            member = given[member.parent or 0]
        below[None][member.id] = None

    def walk(task_id: int, lead: str, indent: str) -> Iterator[tuple[int, str]]:
        yield task_id, lead
        children = sorted(below[task_id])
        for child in children:
            fork, line = ("└ ", "  ") if child == children[-1] else ("├ ", "│ ")
            yield from walk(child, indent + fork, indent + line)

    return dict(pair for root in below[None] for pair in walk(root, "", ""))
