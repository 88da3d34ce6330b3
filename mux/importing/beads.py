"""Reads beads' `issues.jsonl`, or what `bd list --json` prints."""

import time
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field

from mux.importing import json_files
from mux.importing.items import Item, Status, TaskList, captioned, criteria, paragraphs
from mux.importing.vocabulary import priority_of, status_of
from mux.model import Spec

_BLOCKING = ("blocks", "conditional-blocks", "waits-for")
_GROUPS = ("epic", "milestone", "molecule")
_NO_WORK = ("message", "event", "gate", "agent", "role", "rig")


class _Dependency(json_files.Foreign):
    other: str = Field(validation_alias=AliasChoices("depends_on_id", "id"))
    type: str = Field("blocks", validation_alias=AliasChoices("type", "dependency_type"))


class _Issue(json_files.Foreign):
    id: str
    title: str
    description: str = ""
    design: str = ""
    notes: str = ""
    acceptance_criteria: str = ""
    status: str = ""
    priority: str = ""
    issue_type: str = ""
    labels: list[str] = []
    dependencies: list[_Dependency] = []
    defer_until: datetime | None = None
    pinned: bool = False
    is_template: bool = False
    ephemeral: bool = False


def _entries(data: Any) -> list[Any]:
    return data if isinstance(data, list) else [data]


def matches(data: Any) -> bool:
    return {"id", "title", "issue_type"} <= json_files.keys_of(_entries(data))


def read(data: Any, source: str) -> TaskList:
    memories = [entry for entry in _entries(data) if _is_other_record(entry)]
    issues = [entry for entry in _entries(data) if not _is_other_record(entry)]
    # The file may hold several versions of an issue. The last is the current one.
    items = {it.id: _item(it, origin) for origin, it in json_files.records(_Issue, issues, source)}
    others = [Item(Spec(), source, status=Status("not an issue")) for _ in memories]
    return TaskList([*items.values(), *others], "beads", has_global_ids=True)


def _is_other_record(entry: object) -> bool:
    return isinstance(entry, dict) and entry.get("_type", "issue") != "issue"


def _item(issue: _Issue, origin: str) -> Item:
    parts = captioned("Design", issue.design), captioned("Notes", issue.notes)
    spec = Spec(
        title=issue.title,
        prompt=paragraphs(issue.title, issue.description, *parts),
        accept=criteria(issue.acceptance_criteria),
        priority=priority_of(issue.priority),
        labels=issue.labels,
    )
    links = [(link.type.lower(), link.other) for link in issue.dependencies]
    return Item(
        spec,
        origin,
        issue.id,
        _status(issue),
        needs=[other for kind, other in links if kind in _BLOCKING],
        parent=next((other for kind, other in links if kind == "parent-child"), ""),
        is_group=issue.issue_type.lower() in _GROUPS,
    )


def _status(issue: _Issue) -> Status:
    if (status := status_of(issue.status)).skipped:
        return status
    is_marker = issue.pinned or issue.is_template or issue.status.lower() == "pinned"
    if is_marker or issue.ephemeral or issue.issue_type.lower() in _NO_WORK:
        return Status("not a piece of work")
    is_deferred = issue.defer_until and issue.defer_until.timestamp() > time.time()
    return status_of("deferred") if is_deferred else status
