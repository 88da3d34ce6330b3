"""Reads mux's own JSON: an array of prompts, or of objects with a card's fields."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from mux.errors import BadInput
from mux.importing import json_files
from mux.importing.items import OPEN, Item, Status, TaskList, unknown_format
from mux.model import Spec
from mux.util.text import listing, one_line

_SYNONYMS = {"description": "prompt", "acceptance": "accept"}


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


def read(data: Any, source: str) -> TaskList:
    listed = data.get("tasks", [data]) if isinstance(data, dict) else data
    if not isinstance(listed, list):
        raise BadInput(f"{source} holds no array of tasks", 'Write [{"prompt": "..."}, ...].')
    _refuse_other_format(json_files.keys_of(listed), source)
    objects = [_as_object(entry, f"{source}, entry {n}") for n, entry in enumerate(listed, 1)]
    entries = json_files.records(_Entry, objects, source)
    ids: set[str] = set()
    for origin, entry in entries:
        if not (entry.prompt.strip() or entry.title.strip()):
            raise BadInput(f"{origin} has neither a prompt nor a title", "Give it one.")
        if entry.id is not None and str(entry.id) in ids:
            raise BadInput(f"{source} has two entries with the id {entry.id!r}", "Rename one.")
        ids.update([] if entry.id is None else [str(entry.id)])
    return TaskList([_item(entry, origin, ids) for origin, entry in entries], "JSON")


def _refuse_other_format(keys: set[str], source: str) -> None:
    """Refuse keys that are not mux's. For a typing error, the validation has a better message."""
    own = [*_Entry.model_fields, *_SYNONYMS]
    unknown = sorted(keys.difference(own))
    if any(not difflib.get_close_matches(key, own, cutoff=0.75) for key in unknown[:50]):
        raise unknown_format(source, f"it is JSON with the unknown keys {listing(unknown, 5)}")


def _as_object(entry: object, origin: str) -> dict[str, Any]:
    if isinstance(entry, str):
        return {"prompt": entry}
    if not isinstance(entry, dict):
        raise BadInput(f"{origin} is neither a text nor an object", 'Write {"prompt": "..."}.')
    renamed = {other: own for other, own in _SYNONYMS.items() if own not in entry}
    return {renamed.get(key) or key: value for key, value in entry.items()}


def _item(entry: _Entry, origin: str, ids: set[str]) -> Item:
    """The entry's `after` names other entries by `id`, or else tasks on the board."""
    others = [str(other) for other in entry.after]
    for other in others:
        if other not in ids and not (other.isdecimal() and len(other) < 18):
            raise BadInput(
                f"{origin}: `after` names {one_line(other)!r}, which is no entry's id",
                "Correct it.",
            )
    return Item(
        Spec(**entry.model_dump(exclude={"id", "after", "backlog"})),
        origin,
        name="" if entry.id is None else str(entry.id),
        status=Status(parked="as the file says") if entry.backlog else OPEN,
        needs=[other for other in others if other in ids],
        after_tasks=[int(other) for other in others if other not in ids],
    )
