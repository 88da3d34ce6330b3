"""Reads a Markdown list with no task ids, or one task a line."""

import re
from collections.abc import Iterator

from mux.importing.items import OPEN, Item, Status, TaskList
from mux.importing.markdown import Document, ListItem, read_line
from mux.model import Spec

_CAPTION = re.compile(
    r".*:|(?:\w+ ){0,2}(?:tasks|to[- ]?dos?|to[- ]?do list|task list|backlog)|sprint \d+"
    r"|task|title|summary",
    re.IGNORECASE,
)
_IS_A_TASK = re.compile(r"(?:add|fix|list|sort|show|remove|delete|run|test|clean|groom)\b", re.I)
_NOTES = re.compile(r"\W*(?:notes?|legend|conventions|references|links|see also)\W*", re.I)
_DASHED = Status(parked="marked `[-]`, which means in progress or cancelled")


def read_list(document: Document) -> TaskList:
    """Make a card of each item, except in a section of notes.

    If the sections that have checkboxes have one for every item, all other sections are notes.
    """
    with_boxes = {item.section for item in document.all_items if item.status}
    listed = [item for item in document.items if item.section in with_boxes]
    if not (listed and all(item.status for item in listed)):
        listed = [
            item
            for item in document.items
            if item.section in with_boxes or not any(map(_NOTES.fullmatch, item.headings))
        ] or document.items
    items = [each for item in listed for each in _items(document, item)]
    return TaskList(items, "a Markdown list", document.left_out(listed))


def _items(document: Document, item: ListItem) -> Iterator[Item]:
    """The item and, if it is ticked, the boxes below it that are not."""
    if prompt := f"{item.text}\n{document.details(item)}".strip():
        status = _DASHED if item.mark == "-" else item.status or OPEN
        yield Item(Spec(prompt=prompt), document.origin(item), status=status)
        if status.skipped == "done":
            for child in (child for child in item.children if child.status):
                yield from _items(document, child)


def read_lines(document: Document) -> TaskList:
    """Make a card of each line, except for a caption on top."""
    lines = [read_line(range(n, n + 1), document.lines[n]) for n in document.written()]
    captions = [line for line in lines[:1] if len(lines) > 1 and _is_caption(line, lines[1:])]
    items = [each for line in lines[len(captions) :] for each in _items(document, line)]
    return TaskList(items, "plain lines", [line.span.stop for line in captions])


def _is_caption(first: ListItem, rest: list[ListItem]) -> bool:
    if first.status:
        return False
    is_named_so = _CAPTION.fullmatch(first.text) and not _IS_A_TASK.match(first.text)
    return bool(is_named_so or first.text.endswith(":") or all(line.status for line in rest))
