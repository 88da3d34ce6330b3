"""Reads a list of tasks: a Markdown list, one task a line, or JSON."""

import json
import re
import textwrap
from typing import Any

from markdown_it import MarkdownIt
from pydantic import BaseModel, ConfigDict, field_validator

from mux.config.validation import validate
from mux.errors import BadInput
from mux.model import Spec
from mux.tasks.cards import Draft

MAX_TASKS = 10_000
MAX_BYTES = 32 * 2**20
_BULLET = re.compile(r"^\s*(?:[-*+]|\d{1,9}[.)])(?:\s+|$)")
_OTHER_BULLET = re.compile(r"^([ \t]*)[•◦▪–—][ \t]*", re.MULTILINE)
_CHECKBOX = re.compile(r"\[([ xX]?)\](?:\s+|$)")
_TOP_ITEM = re.compile(r"^(?:[-*+]|\d{1,9}[.)])[ \t]+(?!\[[xX]\])\S", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.DOTALL)
_LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{"]|\[\s*\]\s*\Z)')


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: int | str | None = None
    title: str = ""
    prompt: str = ""
    accept: list[str] = []
    after: list[int | str] = []
    priority: int = 0
    labels: list[str] = []
    paths: list[str] = []
    agent: str | None = None
    model: str | None = None
    base: str | None = None
    backlog: bool = False

    @field_validator("accept", "after", "labels", "paths", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]


_SYNONYMS = {"description": "prompt", "acceptance": "accept"}


def parse(text: str, name: str) -> list[Draft]:
    is_json = name.lower().endswith(".json") or _LOOKS_LIKE_JSON.match(text)
    drafts = _from_json(text, name) if is_json else _from_text(text, name)
    if not drafts:
        raise BadInput(f"{name} holds no open tasks", "Write one a line, or a Markdown list.")
    return drafts


def _limit(number: int, name: str) -> None:
    if number > MAX_TASKS:
        raise BadInput(f"{name} holds more than {MAX_TASKS:,} tasks", "Split it.")


def _from_text(text: str, name: str) -> list[Draft]:
    """Each item of a list, with what is indented below it. With no list, each line."""
    text = _OTHER_BULLET.sub(r"\1- ", textwrap.dedent(_FRONT_MATTER.sub("", text)))
    lines = text.split("\n")
    marked = len(_TOP_ITEM.findall(text))
    if marked or any(map(_BULLET.match, lines)):
        _limit(marked, name)
    else:
        _limit(sum(bool(line.strip(" \t-=")) and line[0] != "#" for line in lines) - 1, name)
    tokens = MarkdownIt("commonmark").disable("inline").parse(text)
    items = [t.map for t in tokens if t.type == "list_item_open" and t.level == 1 and t.map]
    if items:
        prompts = [_item(lines[start:end]) for start, end in items]
    else:
        decoration = ("heading_open", "hr")
        skipped = {n for t in tokens if t.type in decoration and t.map for n in _heading(t.map)}
        prompts = [_open(line.strip()) for n, line in enumerate(lines) if n not in skipped]
    drafts = [Draft(Spec(prompt=prompt)) for prompt in prompts if prompt]
    _limit(len(drafts), name)
    return drafts


def _heading(span: list[int]) -> range:
    """An underline makes a heading of the one line above it, not of every line before that."""
    return range(max(span[0], span[1] - 2), span[1])


def _item(lines: list[str]) -> str:
    rest = textwrap.dedent("\n".join(line.rstrip() for line in lines[1:]))
    return _open(f"{_BULLET.sub('', lines[0]).rstrip()}\n{rest}".strip())


def _open(prompt: str) -> str:
    """The text after a checkbox; nothing if it is ticked."""
    if box := _CHECKBOX.match(prompt):
        return "" if box[1].strip() else prompt[box.end() :]
    return prompt


def _from_json(text: str, name: str) -> list[Draft]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}", "Correct that line.") from error
    if isinstance(data, dict):
        data = _tidy(data).get("tasks", [data])
    if not isinstance(data, list):
        raise BadInput(f"{name} holds no array of tasks", 'Write [{"prompt": "..."}, ...].')
    _limit(len(data), name)
    entries = []
    for number, item in enumerate(data, 1):
        where = f"{name}, entry {number}"
        if not isinstance(item, str | dict):
            raise BadInput(f"{where} is neither a text nor an object", 'Write {"prompt": "..."}.')
        entry = validate(_Entry, {"prompt": item} if isinstance(item, str) else _tidy(item), where)
        if not (entry.prompt.strip() or entry.title.strip()):
            raise BadInput(f"{where} has neither a prompt nor a title", "Give it one.")
        entries.append(entry)
    positions: dict[str, int] = {}
    for position, entry in enumerate(entries):
        if entry.id is not None and positions.setdefault(str(entry.id), position) != position:
            raise BadInput(f"{name} has two entries with the id {entry.id!r}", "Rename one.")
    return [_draft(entry, positions, name) for entry in entries]


def _tidy(item: dict[str, Any]) -> dict[str, Any]:
    keys = {key: key.strip().lower() for key in item if item[key] is not None}
    tidy = {low: item[key] for key, low in keys.items()}
    for other, own in _SYNONYMS.items():
        if other in tidy and own not in tidy:
            tidy[own] = tidy.pop(other)
    return tidy


def _draft(entry: _Entry, positions: dict[str, int], name: str) -> Draft:
    """`after` names an entry of the list by its `id`, or else a task on the board."""
    others = [str(other) for other in entry.after]
    on_board = [other for other in others if other not in positions]
    for other in on_board:
        if not (other.isdecimal() and len(other) < 18):
            raise BadInput(
                f"{name}: `after` names {other!r}, which is no entry's id", "Correct it."
            )
    return Draft(
        Spec(**entry.model_dump(exclude={"id", "after", "backlog"})),
        after=[int(other) for other in on_board],
        follows=[positions[other] for other in others if other in positions],
        backlog=entry.backlog,
    )
