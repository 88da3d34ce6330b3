"""What the API returns, for its description. Fields may be added, never changed.

The values come from the same `as_json` methods as the command line's. A test holds each route's
real answer to its shape.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from mux.model import Action, BlockerKind, Delivery, State, Status, Strategy
from mux.views.inbox import Need
from mux.views.merge_preview import Route


class Shape(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class Problem(Shape):
    error: str
    hint: str
    output: str
    code: int
    """The exit code that the command would have: 4 for a conflict, 5 for a failed check."""


class Context(Shape):
    used: int | None
    window: int | None
    percent: float | None


class Usage(Shape):
    input: int
    output: int
    cost: float | None


class Size(Shape):
    files: int
    added: int
    removed: int


class MergeBlocker(Shape):
    kind: BlockerKind
    text: str
    paths: list[str]


class LeftOut(Shape):
    path: str
    reason: str


class Task(Shape):
    """As `mux show --json` prints it."""

    id: int
    title: str
    prompt: str
    state: State
    status: Status | None
    reason: str | None
    attention: str | None
    blocked: str | None
    agent: str | None
    model: str | None
    priority: int
    accept: list[str]
    labels: list[str]
    base: str | None
    branch: str | None
    worktree: str | None
    machine: str | None
    after: list[int]
    parent: int | None
    children: list[int]
    claimed_by: str | None
    context: Context | None
    compactions: int
    usage: Usage | None
    changes: Size | None
    check: dict[str, Any] | None
    review: dict[str, Any] | None
    conflicts: list[dict[str, Any]]
    merge_blockers: list[MergeBlocker]
    left_out: list[LeftOut]
    commit_message: str
    """What a merge would use, unless a summariser writes another or a hook refuses it."""
    queued: int
    last_message: str | None
    merge_commit: str | None
    created_at: float


class Outcome(Task):
    result: str


class Discarded(Task):
    operation: int | None


class Entry(Shape):
    id: int
    title: str
    need: Need
    why: str
    since: float


class Event(Shape):
    id: int
    task: int | None
    at: float
    actor: str
    kind: str
    text: str


class Operation(Shape):
    id: int
    action: Action
    task: int
    at: float


class Receipt(Shape):
    task: int
    message: int
    state: Delivery
    why: str | None


class Message(Shape):
    id: int
    sender: str
    from_: int | None = Field(alias="from")
    to: int | None
    at: float
    text: str
    state: Delivery
    why: str | None
    question: bool
    open: bool


class Thread(Shape):
    tasks: list[int]
    paused: bool
    messages: list[Message]


class Screen(Shape):
    id: int
    screen: str


class Question(Screen):
    dialog: str | None
    """The mark to answer with, or null if the agent shows no dialog."""


class Work(Shape):
    id: int
    from_: str = Field(alias="from")
    to: str
    left_out: list[str]


class Diff(Work):
    files: list[str]
    diff: str


class File(Shape):
    path: str
    name: str
    """The path, made safe to show."""
    digest: str
    added: int
    removed: int
    remarks: list[str]
    lines: list[tuple[str, int, int, str, list[tuple[int, int, str]]]] | None
    """A sign, the old and the new number, the text, and the start, end and kind of each stretch
    to colour. Null while the file is folded."""


class Review(Work):
    files: list[File]


class PathRow(Shape):
    path: str | None
    """For `include` or `exclude`. Null if the name is not valid UTF-8."""
    name: str
    """The path, made safe to show. That of a folder ends in `/`."""
    lands: bool
    status: str
    note: str
    flagged: bool
    """Whether a blocker names it."""


class MergePreview(Shape):
    id: int
    mark: str
    """Pass it to the merge as `preview`."""
    route: Route
    target: str
    strategies: dict[Strategy, str]
    message: str | None
    """Null for a subtask, which makes no commit."""
    summariser: str | None
    check: str | None
    checking: str
    size: str
    paths: list[PathRow]
    left_out: list[LeftOut]
    merge_blockers: list[MergeBlocker]
    unapproved: bool
    has_changed: bool
    """Whether the work differs from the diff that was read."""
    doubts: list[str]
    """The blockers and all else that the user should pass knowingly, in words."""
    refusal: Problem | None
    """What a hook said of the message of the last merge."""
    refused_message: str | None


class Comment(Shape):
    id: int
    path: str
    line: int
    removed: bool
    quote: str
    text: str


class Reading(Shape):
    at: float
    used: int
    window: int | None


class Span(Shape):
    status: Status
    agent: str
    from_: float = Field(alias="from")
    to: float


class Mark(Shape):
    action: Action
    at: float


class Lane(Shape):
    id: int
    title: str
    spans: list[Span]
    marks: list[Mark]


class Timeline(Shape):
    from_: float = Field(alias="from")
    to: float
    tasks: list[Lane]


class Spent(Usage):
    at: float
    agent: str


class Spending(Shape):
    from_: float = Field(alias="from")
    to: float
    step: float
    periods: list[Spent]


class Tally(Usage):
    worked: float
    waiting: float
    idle: float
    compactions: int
    merges: int


class Stats(Shape):
    tasks: list[Tally]
    agents: list[Tally]
    total: Tally
    today: Usage


class Session(Shape):
    repository: str
    read_only: bool
    time: float


class Choices(Shape):
    agents: list[str]
    agent: str | None
    base: str
    reviewers: list[str]
    gate: bool
    """Whether a merge needs their approval."""
    land: str
