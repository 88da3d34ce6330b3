"""Reads spec-kit's `tasks.md`: `- [ ] T001 [P] [US1] Text`, under a heading for each phase.

The tasks are in the order of work. Those marked `[P]` may run beside their neighbours.
"""

import re
from itertools import groupby

from mux.importing.items import OPEN, Item, TaskList, in_stages, paragraphs
from mux.importing.markdown import Document, ListItem, open_boxes_below_done
from mux.model import Spec

ID = r"(?:T-?\d{2,4}|[A-Z]-?0\d\d|(?<![\w-])[A-Z]-?\d{3})[a-z]?"
_HEAD = re.compile(
    rf"(?P<before>(?:\[P\] *)?)\**(?P<id>{ID})\b[.:]?(?P<tags>(?:[ *]*\[\w+\](?!\())*)\**[ :–—-]*",
    re.I,
)
_DEPENDS = re.compile(
    r" *\((?:depends(?: on)?|after|requires|blocked by):? (?P<ids>T[^)]*)\)"
    r"|^[ *-]*(?:depends(?: on)?|dependencies)\**:(?P<listed>.*)",
    re.IGNORECASE | re.MULTILINE,
)
_RANGE = re.compile(rf"\b({ID})\b(?: *[-–] *({ID})\b)?", re.IGNORECASE)
_PHASE_FACT = re.compile(r"\**(goal|purpose|independent test)\**:\**\s*(.+)", re.IGNORECASE)


def matches(document: Document) -> bool:
    """Whether enough boxes have an id. A file often ends in a checklist that has none."""
    boxes = [item for item in document.items if item.status]
    ids = [head["id"] for item in boxes if (head := _HEAD.match(item.text))]
    return 3 * len(ids) >= len(boxes) and any(name[0] in "Tt" or "0" in name[:3] for name in ids)


def read(document: Document) -> TaskList:
    with_ids = {item for item in document.all_items if item.status and _HEAD.match(item.text)}
    phases = {item.section for item in with_ids}
    tasks = with_ids | {
        item
        for item in document.items
        if item.section in phases and (item.status or _HEAD.match(item.text))
    }
    tasks |= open_boxes_below_done(tasks)
    listed = [item for item in document.all_items if item in tasks]
    facts = _phase_facts(document)
    items = {entry: _item(document, entry, tasks, facts) for entry in listed}
    names = [item.name for item in items.values() if item.name]
    for entry, item in items.items():
        item.needs = _named(f"{entry.text}\n{document.details(entry, tasks)}", names)
    stages = []
    for (_, is_parallel), entries in groupby(listed, lambda it: (it.section, _is_parallel(it))):
        run = [items[entry] for entry in entries]
        stages += [run] if is_parallel else [[item] for item in run]
    in_stages(stages)
    # A story's test is a criterion of the task that completes the story, if one task does.
    alone = {stage[0] for stage in stages if len(stage) == 1}
    still_open = {it.headings[:1]: items[it] for it in listed if not items[it].status.skipped}
    for phase, last in still_open.items():
        if last in alone and (test := facts.get((phase, "independent test"))):
            last.spec.accept = [test]
    documents = ("spec.md", "plan.md")
    return TaskList(
        [*items.values()],
        "spec-kit",
        document.left_out(listed),
        documents=documents,
        feature=document.title,
    )


_Facts = dict[tuple[tuple[str, ...], str], str]


def _item(document: Document, entry: ListItem, tasks: set[ListItem], facts: _Facts) -> Item:
    head = _HEAD.match(entry.text)
    name, tags = (head["id"].upper(), re.findall(r"\w+", head["tags"])) if head else ("", [])
    text = _DEPENDS.sub("", entry.text[head.end() if head else 0 :]).replace(" [P]", "")
    text = text.replace("**", "", 1) if text.count("**") % 2 else text  # The id began the bold.
    place = " > ".join(entry.headings)
    goal = facts.get((entry.headings[:1], "goal")) or facts.get((entry.headings[:1], "purpose"))
    context = f"This is {f'task {name}' if name else 'one task'} of a longer list"
    context += f", under “{place}”." if place else "."
    context += f" The goal of that phase: {goal}" if goal else ""
    prompt = paragraphs(f"{text}\n{document.details(entry, tasks)}", context)
    labels = [tag.upper() for tag in tags if tag.upper() != "P"]
    return Item(
        Spec(prompt=prompt, labels=labels), document.origin(entry), name, entry.status or OPEN
    )


def _is_parallel(entry: ListItem) -> bool:
    return "[P]" in entry.text.upper()


def _named(text: str, names: list[str]) -> list[str]:
    """The ids in a task's statements of what it depends on. `T003-T006` is a range."""
    found: list[str] = []
    for statement in _DEPENDS.finditer(text):
        for first, last in _RANGE.findall((statement["ids"] or statement["listed"]).upper()):
            is_range = first in names and last in names
            found += names[names.index(first) : names.index(last) + 1] if is_range else [first]
    return found


def _phase_facts(document: Document) -> _Facts:
    """The goal and the test of each phase, by its heading."""
    facts: _Facts = {}
    phase: tuple[str, ...] = ()
    for token, span in document.blocks:
        if token.tag == "h2":
            phase = (document.lines[span.start].strip("# "),)
        elif token.type == "paragraph_open":
            for fact in filter(None, (_PHASE_FACT.match(document.lines[n]) for n in span)):
                facts[phase, fact[1].lower()] = fact[2]
    return facts
