"""Reads what `gh issue list --json` prints. Anyone can write an issue, so its text is quoted."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from mux.importing import json_files
from mux.importing.items import DONE, OPEN, Item, Status, TaskList
from mux.importing.vocabulary import status_of
from mux.model import Spec
from mux.tasks import issues


class _Link(json_files.Foreign):
    number: int
    url: str = ""
    state: str = ""


class _Label(json_files.Foreign):
    name: str


class _Issue(json_files.Foreign):
    title: str
    body: str = ""
    number: int | None = None
    url: str = Field("", validation_alias=AliasChoices("html_url", "url"))
    state: str = ""
    closed: bool = False
    closedat: str = ""
    labels: list[_Label | str] = []
    parent: _Link | None = None
    blockers: list[_Link] = Field([], validation_alias=AliasPath("blockedby", "nodes"))
    pull_request: Any = Field(None, validation_alias=AliasChoices("pull_request", "headrefname"))


def _entries(data: Any) -> list[Any]:
    return data if isinstance(data, list) else [data]


def matches(data: Any) -> bool:
    keys = json_files.keys_of(_entries(data))
    return "number" in keys or (
        "title" in keys and bool(keys & {"body", "url"}) and not keys & {"status", "prompt"}
    )


def read(data: Any, source: str) -> TaskList:
    found = json_files.records(_Issue, _entries(data), source)
    names = {issue.url: _name(issue) for _, issue in found if issue.url}

    def name_of(link: _Link) -> str:
        """With addresses in the file, an issue of another repository is told from its namesake."""
        return names.get(link.url, link.url) if names and link.url else f"#{link.number}"

    items = []
    for origin, issue in found:
        labels = [label if isinstance(label, str) else label.name for label in issue.labels]
        spec = issues.quoting(
            Spec(labels=labels), issue.url or _name(issue), issue.title, issue.body
        )
        needs = [name_of(link) for link in issue.blockers if not status_of(link.state).skipped]
        parent = name_of(issue.parent) if issue.parent else ""
        items.append(Item(spec, origin, _name(issue), _status(issue), needs=needs, parent=parent))
    return TaskList(items, "GitHub issues", has_global_ids=True)


def _name(issue: _Issue) -> str:
    number = issue.number or issue.url.rpartition("/")[2]
    return f"#{number}" if number else ""


def _status(issue: _Issue) -> Status:
    if issue.pull_request or "/pull/" in issue.url:
        return Status("not an issue")
    if issue.state:
        return status_of(issue.state)
    return DONE if issue.closed or issue.closedat[:4] > "0001" else OPEN
