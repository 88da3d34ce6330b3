"""Reads Ralph's `prd.json`. Its stories are done one at a time, lowest priority number first."""

from typing import Any

from mux.importing import json_files
from mux.importing.items import DONE, OPEN, Item, TaskList, captioned, in_stages, paragraphs
from mux.model import Spec


class _Story(json_files.Foreign):
    id: str = ""
    title: str
    description: str = ""
    acceptancecriteria: list[str] = []
    priority: float = float("inf")
    passes: bool = False
    notes: str = ""


def matches(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("userstories"), list)


def read(data: Any, source: str) -> TaskList:
    stories = json_files.records(_Story, data["userstories"], source)
    feature = data.get("description")
    context = f"This is one story of: {feature}" if feature and isinstance(feature, str) else ""
    items = []
    for origin, story in sorted(stories, key=lambda pair: pair[1].priority):
        prompt = paragraphs(
            story.title, story.description, captioned("Notes", story.notes), context
        )
        spec = Spec(title=story.title, prompt=prompt, accept=story.acceptancecriteria)
        items.append(Item(spec, origin, story.id, DONE if story.passes else OPEN))
    in_stages([item] for item in items)  # A story may build on any earlier one.
    return TaskList(items, "Ralph", feature=str(data.get("branchname") or ""))
