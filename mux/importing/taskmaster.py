"""Reads Taskmaster's `tasks.json`: `{"TAG": {"tasks": [...]}}`, or the older form with no tag."""

from collections.abc import Iterator
from typing import Any

from mux.importing import json_files
from mux.importing.items import DONE, Item, Status, TaskList, captioned, criteria, paragraphs
from mux.importing.vocabulary import priority_of, status_of
from mux.model import Spec

_DEFAULT_TAG = "master"
_OWN_KEYS = {"teststrategy", "subtasks", "dependencies", "details"}
_LEFT_OPEN = Status(parked="left open below a finished task")


class _Task(json_files.Foreign):
    id: str
    title: str
    description: str = ""
    details: str = ""
    teststrategy: str = ""
    status: str = ""
    priority: str = ""
    dependencies: list[str] = []
    subtasks: list["_Task"] = []


def _tags(data: Any) -> dict[str, list[object]]:
    if isinstance(data, list):
        return {_DEFAULT_TAG: data}
    tags = {_DEFAULT_TAG: data} if isinstance(data.get("tasks"), list) else data
    return {
        tag: value["tasks"]
        for tag, value in tags.items()
        if isinstance(value, dict) and isinstance(value.get("tasks"), list)
    }


def matches(data: Any) -> bool:
    tagged = isinstance(data, dict) and not isinstance(data.get("tasks"), list)
    return any(
        (tagged and not tasks) or ({"id", "title"} <= keys and bool(tagged or keys & _OWN_KEYS))
        for tasks in _tags(data).values()
        for keys in [json_files.keys_of(tasks)]
    )


def read(data: Any, source: str) -> TaskList:
    """Make a card of each task, with its open subtasks as steps. Other tags become labels."""
    found: list[Item] = []
    for tag, tasks in _tags(data).items():
        place = source if tag == _DEFAULT_TAG else f"{source}, tag {tag}"
        for origin, task in json_files.records(_Task, tasks, place):
            found += _items(task, tag, origin)
    return TaskList(found, "Taskmaster")


def _items(task: _Task, tag: str, origin: str) -> Iterator[Item]:
    prefix, labels = ("", []) if tag == _DEFAULT_TAG else (f"{tag}:", [tag])
    status = status_of(task.status)
    steps = [step for step in task.subtasks if not status_of(step.status).skipped]
    done = [step.title for step in task.subtasks if status_of(step.status) == DONE]
    prompt = paragraphs(
        _text(task),
        captioned("Already done", "\n".join(f"- {title}" for title in done)),
        *(f"Step {number}: {_text(step)}" for number, step in enumerate(steps, 1)),
    )
    accept = [line for each in (task, *steps) for line in criteria(each.teststrategy)]
    priority = priority_of(task.priority)
    spec = Spec(title=task.title, prompt=prompt, accept=accept, priority=priority, labels=labels)
    # A subtask names a sibling by its number, and another task's subtask as "3.1".
    outside = [other for step in steps for other in step.dependencies if "." in other]
    others = (other.partition(".")[0] for other in (*task.dependencies, *outside))
    needs = [prefix + other for other in others if other != task.id]
    yield Item(spec, origin, prefix + task.id, status, needs=needs)
    for step in steps if status == DONE else ():
        prompt = paragraphs(_text(step), f"This is a part of: {task.title}")
        spec = Spec(
            title=step.title, prompt=prompt, accept=criteria(step.teststrategy), labels=labels
        )
        yield Item(spec, origin, f"{prefix}{task.id}.{step.id}", _LEFT_OPEN)


def _text(task: _Task) -> str:
    return paragraphs(task.title, task.description, task.details)
