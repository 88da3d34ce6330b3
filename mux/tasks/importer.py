"""Reads a list of tasks: a Markdown list, one task a line, or JSON."""

import json
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pydantic import BaseModel, ConfigDict, field_validator

from mux.config.validation import validate
from mux.errors import BadInput
from mux.model import Spec
from mux.tasks.cards import Draft
from mux.util.text import one_line

MAX_TASKS = 10_000
MAX_LINES = 200_000
_BULLET = re.compile(r"^\s*(?:[-*+]|\d{1,9}[.)])(?:\s+|$)")
_OTHER_BULLET = re.compile(r"^([ \t]*)[•◦▪–—][ \t]*", re.MULTILINE)
_CHECKBOX = re.compile(r"\[([ xX]?)\](?:\s+|$)")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.DOTALL)
_FENCED = re.compile(r"```\w*\n(?P<body>.*)\n```", re.DOTALL)
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: ]+")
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
    role: str | None = None
    agent: str | None = None
    model: str | None = None
    base: str | None = None
    backlog: bool = False

    @field_validator("accept", "after", "labels", "paths", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]


_SYNONYMS = {"description": "prompt", "acceptance": "accept"}


@dataclass
class Parsed:
    """A parsed list. `left_out` has the line numbers of surrounding prose, which made no card."""

    drafts: list[Draft]
    left_out: list[int] = field(default_factory=list)


def parse(text: str, name: str) -> Parsed:
    if (fenced := _FENCED.fullmatch(text.strip())) and "\n```" not in fenced["body"]:
        text = "\n" + fenced["body"]
    if name.lower().endswith(".json") or _LOOKS_LIKE_JSON.match(text):
        parsed = Parsed(_from_json(text, name) if text.strip() else [])
    else:
        parsed = _from_text(text, name)
    if not parsed.drafts:
        raise BadInput(f"{name} holds no open tasks", "Write one a line, or a Markdown list.")
    return parsed


def _limit(number: int, name: str) -> None:
    if number > MAX_TASKS:
        raise BadInput(f"{name} holds more than {MAX_TASKS:,} tasks", "Split it.")


def _from_text(text: str, name: str) -> Parsed:
    """Make a card of each list item with its indented lines or, with no list, of each line."""
    # The limits come before the Markdown parser, which takes seconds for a megabyte.
    if text.count("\n") > MAX_LINES:
        raise BadInput(f"{name} has more than {MAX_LINES:,} lines", "Split it.")
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = _OTHER_BULLET.sub(r"\1- ", textwrap.dedent(text))
    lines = text.split("\n")
    if bullets := [line for line in lines if _BULLET.match(line)]:
        margin = min(len(line) - len(line.lstrip()) for line in bullets)
        _limit(sum(not line[margin].isspace() for line in bullets), name)
        # Markdown would take a list that is indented below its title for code.
        lines = [line[margin:] if line[:margin].isspace() else line for line in lines]
    else:  # Half of the lines could be underlined headings.
        _limit(sum(line[:1].isalnum() for line in lines) // 2, name)
    tokens = (
        MarkdownIt("commonmark").disable(["inline", "code", "reference"]).parse("\n".join(lines))
    )
    blocks = [(token, range(*token.map)) for token in tokens if token.map]
    decoration = {n for token, span in blocks for n in _decoration(token, span)}
    written = [n for n, line in enumerate(lines) if line.strip() and n not in decoration]
    items = [span for token, span in blocks if token.type == "list_item_open" and token.level == 1]
    if items:
        prompts = {span.start: _item(lines[span.start : span.stop]) for span in items}
        listed = {n for span in items for n in span}
        left_out = [n + 1 for n in written if n not in listed]
    else:
        for token, span in blocks:
            if token.type == "fence" or (token.type == "paragraph_open" and _is_table(lines, span)):
                raise BadInput(
                    f"{name}, line {span.start + 1}: a code block or table is no list of tasks",
                    "Write a Markdown list, with each task's details indented below its item.",
                )
        left_out = [n + 1 for n in written[:1] if lines[n].rstrip().endswith(":")]  # A caption.
        prompts = {n: _open(lines[n].strip()) for n in written[len(left_out) :]}
    drafts = [
        Draft(Spec(prompt=prompt), origin=f"{name}, line {n + 1}")
        for n, prompt in prompts.items()
        if prompt
    ]
    _limit(len(drafts), name)
    return Parsed(drafts, left_out)


def _decoration(token: Token, span: range) -> range:
    """The lines of a heading, a rule or a comment."""
    if token.type == "heading_open" and len(span) > 2:
        return span[-1:]  # Below several lines, dashes are meant as a rule and not as an underline.
    is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
    return span if is_comment or token.type in ("heading_open", "hr") else range(0)


def _is_table(lines: list[str], span: range) -> bool:
    return any(_TABLE_RULE.fullmatch(lines[n].strip()) for n in span)


def _item(lines: list[str]) -> str:
    rest = textwrap.dedent("\n".join(line.rstrip() for line in lines[1:]))
    return _open(f"{_BULLET.sub('', lines[0]).rstrip()}\n{rest}".strip())


def _open(prompt: str) -> str:
    """Strip a leading checkbox. Returns "" if the box is ticked."""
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
    return [_draft(entry, positions, f"{name}, entry {n}") for n, entry in enumerate(entries, 1)]


def _tidy(item: dict[str, Any]) -> dict[str, Any]:
    keys = {key: key.strip().lower() for key in item if item[key] is not None}
    tidy = {low: item[key] for key, low in keys.items()}
    for other, own in _SYNONYMS.items():
        if other in tidy and own not in tidy:
            tidy[own] = tidy.pop(other)
    return tidy


def _draft(entry: _Entry, positions: dict[str, int], origin: str) -> Draft:
    """Build an entry's draft. Its `after` names other entries by `id`, or else existing tasks."""
    others = [str(other) for other in entry.after]
    on_board = [other for other in others if other not in positions]
    for other in on_board:
        if not (other.isdecimal() and len(other) < 18):
            raise BadInput(
                f"{origin}: `after` names {one_line(other)!r}, which is no entry's id",
                "Correct it.",
            )
    return Draft(
        Spec(**entry.model_dump(exclude={"id", "after", "backlog"})),
        after=[int(other) for other in on_board],
        follows=[positions[other] for other in others if other in positions],
        backlog=entry.backlog,
        origin=origin,
    )
