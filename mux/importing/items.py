"""What every reader returns: the items of a list, with their status and their order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mux.errors import BadInput
from mux.model import Spec

MAX_TASKS = 10_000


class Status(NamedTuple):
    """Why an item makes no card, or why its card is put in the backlog. An open one has neither."""

    skipped: str = ""
    parked: str = ""


OPEN, DONE, CANCELLED = Status(), Status("done"), Status("cancelled")
GROUP = Status("only a heading for other tasks")


@dataclass(eq=False)
class Item:
    """One entry of a list. `origin` is its place in the file, and `name` its id there."""

    spec: Spec
    origin: str
    name: str = ""
    status: Status = OPEN
    after: Sequence["Item"] = ()
    """The items that it follows by its place in the list."""
    needs: list[str] = field(default_factory=list)
    """The names of the items that it says it depends on."""
    parent: str = ""
    is_group: bool = False
    """Whether it is no work of its own once it has children, as with an epic."""
    after_tasks: list[int] = field(default_factory=list)


@dataclass
class TaskList:
    """A file's items, in the order in which they are to be done."""

    items: list[Item]
    format: str
    left_out: list[int] = field(default_factory=list)
    """The numbers of the lines that belong to no item."""
    has_global_ids: bool = False
    """Whether a name means the same item in every file, as a Jira key does."""
    documents: Sequence[str] = ()
    """The files that the format keeps beside the list, and that an agent should read."""
    feature: str = ""
    """What the list is about, in a format that has one list for each feature."""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, (part.strip() for part in parts)))


def captioned(caption: str, text: str) -> str:
    return f"{caption}:\n{text.strip()}" if text.strip() else ""


def criteria(text: str) -> list[str]:
    """One criterion for each line, if all are items of a list. Otherwise the text is one."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not all(line[:2] in ("- ", "* ", "• ") for line in lines):
        return [text.strip()]
    return [line[2:].removeprefix("[ ]").strip() for line in lines]


def in_stages(stages: Iterable[Sequence[Item]], blocks: Callable[[Item], bool] = bool) -> None:
    """Put each stage after the open items of the one before, of those for which `blocks` holds."""
    before: Sequence[Item] = ()
    for stage in stages:
        for item in stage:
            item.after = before
        before = [item for item in stage if not item.status.skipped and blocks(item)] or before


def require_within_limit(number: int, source: str) -> None:
    if number > MAX_TASKS:
        raise BadInput(f"{source} holds more than {MAX_TASKS:,} tasks", "Split it.")


def unknown_format(source: str, cause: str) -> BadInput:
    return BadInput(
        f"{source} is no task list that mux can read: {cause}",
        "`mux plan -f FILE` has an agent make cards of any document. `mux import --help` names"
        " the formats.",
    )
