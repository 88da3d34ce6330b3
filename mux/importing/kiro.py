"""Reads Kiro's `tasks.md`: `- [ ] 1. Text`, with `- [ ] 1.1 Text` below it.

The tasks are done in order, unless the file has a graph of waves. A star marks an optional task.
"""

import json
import re
from contextlib import suppress
from itertools import groupby

from mux.importing.items import GROUP, OPEN, Item, TaskList, in_stages, paragraphs
from mux.importing.markdown import Document, ListItem, open_boxes_below_done
from mux.model import Spec

_NUMBER = r"\**(?P<number>\d+(?:\.\d+[a-z]?)+\.?|\d+\\?\.)(?P<star>\*(?= ))?\**"
_HEAD = re.compile(rf"{_NUMBER} +(?P<parallel>\([Pp]\) *)?")
_REQUIREMENTS = re.compile(
    r"^[ *_-]*((?:validates: )?requirements:?[ *]+\d.*?)[*_]*$\n?", re.I | re.M
)
_OPTIONAL = "optional"


def matches(document: Document) -> bool:
    boxes = [item for item in document.items if item.status]
    return 2 * sum(bool(_HEAD.match(item.text)) for item in boxes) > len(boxes)


def read(document: Document) -> TaskList:
    """Make a card of each task that has none below it. A parent's tick does not close those."""
    heads = {item: _HEAD.match(item.text) for item in document.all_items if item.status}
    sections = {item.section for item, head in heads.items() if head}
    top = set(document.items)
    listed = [it for it, head in heads.items() if head or (it in top and it.section in sections)]
    tasks = set(listed)
    # A box with no number is a step of its parent, unless that gets no card.
    parents = [it for it in listed if any(child in tasks for child in it.children)]
    tasks |= {child for parent in parents for child in parent.children if child.status}
    tasks |= open_boxes_below_done(tasks)
    above = {child: entry for entry in tasks for child in entry.children}
    listed = [entry for entry in heads if entry in tasks]
    items: dict[ListItem, Item] = {}
    by_name: dict[str, tuple[Item, str]] = {}
    for entry in listed:
        head = heads[entry]
        name = head["number"].rstrip("\\.") if head else ""
        title = entry.text[head.end() if head else 0 :].removesuffix(
            "**" * entry.text.startswith("**")
        )
        text = f"{title}\n{document.details(entry, tasks)}".strip()
        context = f"This is {f'task {name}' if name else 'one task'} of a longer list"
        outer = items[above[entry]].name if entry in above and not name else name.rpartition(".")[0]
        parent, parent_text = by_name.get(outer or "none", (None, ""))
        context += f", and a part of: {parent_text}" if parent else "."
        is_optional = entry.has_star or (head and head["star"]) or (parent and parent.spec.labels)
        spec = Spec(
            prompt=paragraphs(_REQUIREMENTS.sub("", text), context),
            accept=_REQUIREMENTS.findall(text),
            labels=[_OPTIONAL] if is_optional else [],
        )
        items[entry] = Item(spec, document.origin(entry), name, entry.status or OPEN)
        by_name[name] = items[entry], text
        if parent and not parent.status.skipped:
            parent.status = GROUP
    work = {entry: item for entry, item in items.items() if item.status != GROUP}
    parallel = {work[entry] for entry in work if (head := heads[entry]) and head["parallel"]}
    stages = _waves(document, [*work.values()]) or _in_order([*work.values()], parallel)
    in_stages(stages, blocks=lambda item: _OPTIONAL not in item.spec.labels)
    documents = ("requirements.md", "design.md")
    return TaskList(
        [*items.values()],
        "Kiro",
        document.left_out(listed),
        documents=documents,
        feature=document.title,
    )


def _in_order(items: list[Item], parallel: set[Item]) -> list[list[Item]]:
    """A stage for each task. Neighbours of one parent that are marked `(P)` share one."""
    runs = groupby(items, lambda it: it.name.rpartition(".")[0] if it in parallel else it)
    return [list(run) for _, run in runs]


def _waves(document: Document, items: list[Item]) -> list[list[Item]]:
    """The stages of the file's graph. A task that it omits follows all that stands above it."""
    wave_of: dict[str, int] = {}
    for token, _ in document.blocks:
        with suppress(ValueError, LookupError, TypeError, RecursionError):  # It is another block.
            waves = json.loads(token.content)["waves"]
            wave_of = {str(name): n for n, wave in enumerate(waves) for name in wave["tasks"]}
    stages: dict[tuple[int, int], list[Item]] = {}
    highest = -1
    for position, item in enumerate(items if wave_of else [], 1):
        wave = wave_of.get(item.name)
        highest = max(highest, -1 if wave is None else wave)
        stages.setdefault((highest, position) if wave is None else (wave, 0), []).append(item)
    return [stages[place] for place in sorted(stages)]
