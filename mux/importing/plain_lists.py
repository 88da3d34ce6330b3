"""Reads a Markdown list with no task ids, or one task a line."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mux.importing.items import DONE, OPEN, Item, Status, TaskList
from mux.importing.markdown import Document, ListItem, read_line
from mux.importing.vocabulary import known_status
from mux.model import Spec

_CAPTION = re.compile(
    r".*:|(?:\w+ ){0,2}(?:tasks|to[- ]?dos?|to[- ]?do list|task list|backlog)|sprint \d+"
    r"|task|title|summary",
    re.IGNORECASE,
)
_IS_A_TASK = re.compile(r"(?:add|fix|list|sort|show|remove|delete|run|test|clean|groom)\b", re.I)
_NOTES = re.compile(r"\W*(?:notes?|legend|conventions|references|links|see also)\W*", re.I)
_DASHED = Status(parked="marked `[-]`, which means in progress or cancelled")
_UNTICKED = Status(parked="not ticked, under a heading that says done")


def read_list(document: Document) -> TaskList:
    """Make a card of each item, except in a section of notes.

    If the sections that have checkboxes have one for every item, all other sections are notes.
    """
    captions = _captions(document)
    with_boxes = {item.section for item in document.all_items if item.status}
    listed = [item for item in document.items if item.section in with_boxes]
    if not (listed and all(item.status for item in listed)):
        listed = [
            item
            for item in document.items
            if item.section in with_boxes or not any(map(_NOTES.fullmatch, captions[item]))
        ] or document.items
    items = [each for item in listed for each in _items(document, item, captions[item])]
    return TaskList(items, "a Markdown list", document.left_out(listed))


def _captions(document: Document) -> dict[ListItem, tuple[str, ...]]:
    """The headings above each top-level item, and a line such as `Done:` above its list."""
    labels = {
        n: document.lines[before.stop - 1]
        for (token, before), (_, span) in pairwise(document.blocks)
        if token.type == "paragraph_open"
        for n in span
    }
    captions = {}
    for item in document.items:
        # With no blank line above it, Markdown takes such a line for a part of the last item.
        if _is_label(last := document.lines[item.span.stop - 1]) and len(item.span) > 1:
            later = range(item.span.stop, _end_of_list(document, item))
            labels |= dict.fromkeys(later, last)
            item.span = item.span[:-1]
        label = labels.get(item.span.start)
        captions[item] = (*item.headings, label) if label else item.headings
    return captions


def _end_of_list(document: Document, item: ListItem) -> int:
    return next(span.stop for _, span in document.blocks if item.span.start in span)


def _is_label(line: str) -> bool:
    """Whether the line names a status or notes, as `Done:` does."""
    is_known = _NOTES.fullmatch(line) or known_status(line)
    return bool(is_known and re.fullmatch(r"[*_]*\w.*:[*_]*", line))


def _items(document: Document, item: ListItem, captions: Sequence[str] = ()) -> Iterator[Item]:
    """The item and, if it is ticked, the boxes below it that are not."""
    if prompt := f"{item.text}\n{document.details(item)}".strip():
        status = _DASHED if item.mark == "-" else _status(item, captions)
        yield Item(Spec(prompt=prompt), document.origin(item), status=status)
        if status.skipped == "done":
            for child in (child for child in item.children if child.status):
                yield from _items(document, child)


def _status(item: ListItem, captions: Sequence[str]) -> Status:
    """A tick decides, then a caption such as "Done", then the boxes below an item that has none."""
    if item.status and item.status.skipped:
        return item.status
    named = next(filter(None, map(known_status, reversed(captions))), OPEN)
    if item.status:
        return _UNTICKED if named == DONE else named
    if item.children and all(child.status == DONE for child in item.children):
        return DONE
    return named


def read_lines(document: Document) -> TaskList:
    """Make a card of each line, except for captions, and for what stands under `Notes:`."""
    lines = [read_line(range(n, n + 1), document.lines[n]) for n in document.written()]
    items: list[Item] = []
    left_out, caption = [], ""
    for number, line in enumerate(lines):
        is_top = not number and len(lines) > 1 and _is_caption(line, lines[1:])
        if is_top or (_is_label(line.text) and not line.status):
            caption = line.text
            left_out.append(line.span.stop)
        elif items and _NOTES.fullmatch(caption):
            left_out.append(line.span.stop)
        else:
            items += _items(document, line, [caption])
    return TaskList(items, "plain lines", left_out)


def _is_caption(first: ListItem, rest: list[ListItem]) -> bool:
    if first.status:
        return False
    is_named_so = _CAPTION.fullmatch(first.text) and not _IS_A_TASK.match(first.text)
    return bool(is_named_so or first.text.endswith(":") or all(line.status for line in rest))
