"""Reads CSV with a row of column names, as Jira, Linear and spreadsheets save it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from mux.errors import BadInput
from mux.importing import items
from mux.importing.items import CANCELLED, DONE, OPEN, Item, Status, TaskList
from mux.importing.vocabulary import is_ticked, known_status, priority_of, status_of, words_of
from mux.model import Spec

_COLUMNS = {
    "title": "summary, title, task, task name, task title, card name, subject, name, issue, item,"
    " to do, todo, tasks",
    "prompt": "description, prompt, body, details, task description, card description",
    "notes": "notes, note",
    "key": "issue key, key, identifier, id, task id, work item key, number, no",
    "number": "issue id, work item id",
    "status": "status, state, stage, list name, section column, progress",
    "category": "status category",
    "resolution": "resolution",
    "done": "done, completed, complete, finished, resolved, closed, completed at, closed at,"
    " completed date, date completed, completed on, completion date, percent complete",
    "cancelled": "canceled, cancelled, archived, duplicate of",
    "priority": "priority, prio",
    "labels": "labels, label, tags",
    "accept": "acceptance criteria, acceptance, accept, criteria",
    "needs": "inward issue link blocks, blocked by, blocked by dependencies, depends on,"
    " dependencies, after, predecessors",
    "blocks": "outward issue link blocks, blocks, blocking",
    "parent": "parent key, parent, parent id, parent issue, epic link",
    "type": "issue type, type, work type",
}
"""For each field, the names of its column. Of several that a file has, the first is read."""
_KNOWN = {name: field for field, names in _COLUMNS.items() for name in names.split(", ")}
_SUMMED = ("done", "cancelled", "needs", "blocks", "parent")
_NOTHING = ("", "no", "false", "0", "none", "n a")
_TRACKER_KEY = re.compile(r"[A-Za-z][A-Za-z0-9]+-\d+")
_ROWS_ABOVE = 20

Row = dict[str, list[str]]


class Header(NamedTuple):
    """The row of column names: how many of them mux knows, its last line and its cells."""

    known: int
    line: int
    cells: list[str]
    separator: str


def find_header(text: str, *, is_csv: bool) -> Header | None:
    """The best row of column names near the top. Unless `is_csv`, it must have several."""
    found = []
    for separator in ",;\t|" if is_csv else ",;\t":
        with suppress(BadInput):  # Quotes make no sense with this separator.
            for line, cells in islice(_rows(text, separator, ""), _ROWS_ABOVE):
                fields = {_KNOWN[name] for name in map(_column_name, cells) if name in _KNOWN}
                is_markdown = re.match(r"[-*+#]+ ", separator.join(cells).lstrip() + " ")
                is_enough = len(fields) > 1 or (is_csv and "name" not in map(words_of, cells))
                if (
                    fields & {"title", "prompt", "notes"}
                    and is_enough
                    and (is_csv or not is_markdown)
                ):
                    found.append(Header(len(fields), line, cells, separator))
    return max(
        found, key=lambda it: (it.known, sum(map(bool, it.cells)), len(it.cells)), default=None
    )


def single_column(text: str, source: str) -> TaskList | None:
    """The tasks of a file with one column and no name for it. None if it has more columns."""
    for separator in ";\t,":
        with suppress(BadInput):
            rows = list(islice(_rows(text, separator, source), _ROWS_ABOVE))
            if any(sum(map(bool, cells)) > 1 for _, cells in rows):
                return None
    return read(text, source, Header(1, 0, ["Task"], ","))


def read(text: str, source: str, header: Header) -> TaskList:
    names = [_column_name(cell) for cell in header.cells]
    chosen = {
        field: [n for n in wanted.split(", ") if n in names] for field, wanted in _COLUMNS.items()
    }
    used = {
        name for field, found in chosen.items() for name in found[: None if field in _SUMMED else 1]
    }
    rows: dict[int, Row] = {}
    above = []
    for line, cells in _rows(text, header.separator, source):
        if line < header.line:
            above.append(line)
        elif any(cells[len(names) :]):
            raise BadInput(
                f"{source}, line {line} has {len(cells)} cells, and the header has {len(names)}",
                "Put a text that holds the separator in double quotes.",
            )
        elif cells != header.cells:  # Exports that were joined repeat the header.
            row = rows[line] = defaultdict(list)
            for name, cell in zip(names, cells, strict=False):  # Jira repeats a column for a list.
                if name in used and cell:
                    row[_KNOWN[name]].append(re.sub(r"^'(?=[-+=@>])", "", cell))
            items.require_within_limit(len(rows), source)
    found = [_item(row, f"{source}, line {line}") for line, row in rows.items()]
    _link(dict(zip(found, rows.values(), strict=True)))
    has_keys = all(_TRACKER_KEY.fullmatch(item.name) for item in found if item.name)
    tracker = "Jira" if "issue key" in names else "Linear" if "team" in names and has_keys else ""
    is_tracker = bool(tracker) or (has_keys and bool({"key", "work item key"} & {*names}))
    return TaskList(found, f"{tracker} CSV".strip(), above, has_global_ids=is_tracker)


def _rows(text: str, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its first line."""
    csv.field_size_limit(len(text) + 1)
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = rows.line_num + 1
    except csv.Error as error:
        hint = "Close each quoted cell, and double a quote that is inside one."
        raise BadInput(f"{source}, line {line} is not valid CSV: {error}", hint) from error


def _column_name(cell: str) -> str:
    name = "id" if cell == "#" else words_of(cell).removeprefix("custom field ")
    return re.sub(r"^(?:task|issue|item|ticket|current|work item) (?=stat(?:us|e)$)", "", name)


def _item(row: Row, origin: str) -> Item:
    title, text, name, kind, priority = (
        "".join(row[field][:1]) for field in ("title", "prompt", "key", "type", "priority")
    )
    text = items.paragraphs(text, *row["notes"][:1])
    is_title = bool(text and title and "\n" not in title)
    spec = Spec(
        title=title if is_title else "",
        prompt=items.paragraphs(title, text),
        accept=[line for cell in row["accept"] for line in items.criteria(cell)],
        priority=priority_of(priority),
        labels=_listed(row["labels"]),
    )
    status = _status(row) if spec.prompt else Status("with no title")
    return Item(spec, origin, name, status, is_group=words_of(kind) in ("epic", "initiative"))


def _status(row: Row) -> Status:
    """Only what clearly says so closes a task. What may say so puts its card in the backlog."""
    said = "".join(row["status"][:1])
    is_share = said.endswith("%")
    named = (DONE if is_ticked(said) else OPEN) if is_share else status_of(said)
    if named.skipped:
        return named
    category, resolution = (known_status("".join(row[it])) for it in ("category", "resolution"))
    if resolution and resolution.skipped:
        return resolution
    if category == DONE or any(map(is_ticked, row["done"])):
        return DONE
    if any(is_ticked(cell) or _TRACKER_KEY.fullmatch(cell) for cell in row["cancelled"]):
        return CANCELLED
    if said and (known_status(said) or is_share):
        return named
    ticks = row["done"] + row["cancelled"] + row["resolution"]
    if unclear := [cell for cell in ticks if is_ticked(cell) is None]:
        return status_of(unclear[0])
    return OPEN if row["category"] and category == OPEN else named


def _link(rows: dict[Item, Row]) -> None:
    """Set the dependencies and parents. A cell names another row by its key, number or title."""
    by_key = {item.name.casefold(): item for item in rows if item.name}
    others = {
        cell.casefold(): item for item, row in rows.items() for cell in row["title"] + row["number"]
    } | by_key

    def named(cells: list[str]) -> Iterator[Item | str]:
        for cell in cells:
            for name in [cell] if cell.casefold() in others else _references(cell):
                if name.strip("-–") and words_of(name) not in _NOTHING:
                    yield others.get(name.casefold()) or others.get(name.lstrip("#")) or name

    for item, row in rows.items():
        needed = list(named(row["needs"]))
        item.after = [*item.after, *(other for other in needed if isinstance(other, Item))]
        item.needs = [other for other in needed if isinstance(other, str)]
        item.parent = next((it.name for it in named(row["parent"]) if isinstance(it, Item)), "")
        for later in (other for other in named(row["blocks"]) if isinstance(other, Item)):
            later.after = [*later.after, item]


def _references(cell: str) -> list[str]:
    """The names in a cell. Numbers are also typed as `2 and 3`, `Task 2` or `1-3`."""
    if not re.fullmatch(r"(?i)(?:\d{1,4}(?!\d)|[\s,;&#]|(?<=\d)-(?=\d)|and|tasks?)+", cell):
        return _listed([cell])
    spans = re.findall(r"(\d+)(?:-(\d+))?", cell)
    ranges = (
        [*map(str, range(int(a), int(b) + 1))] or [f"{a}-{b}"] if b else [a] for a, b in spans
    )
    return [name for names in ranges for name in names]


def _listed(cells: list[str]) -> list[str]:
    return [name.strip() for cell in cells for name in re.split(r"[,;\n]", cell) if name.strip()]
