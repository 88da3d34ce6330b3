"""What a request may hold. The commands check the values."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from mux.model import Strategy

Id = Annotated[int, Field(ge=1, le=2**62)]
Cursor = Annotated[int, Field(ge=0, le=2**62)]
LastEvent = Annotated[Cursor | None, BeforeValidator(lambda header: header or None)]
Commit = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
_TASK = "([^,]+:)?[0-9]{1,18}"


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Body(RequestModel):
    """JSON has types of its own, so "3" is no number here, as it is in a query."""

    model_config = ConfigDict(strict=True)


class Listing(RequestModel):
    all: bool = False
    """Include done and discarded tasks."""


class Log(RequestModel):
    task: Id | None = None
    n: Annotated[int, Field(ge=1, le=2**31)] | None = None
    """The last N only."""
    all: bool = False
    """Include each change of usage and size."""


class Following(RequestModel):
    after: Cursor | None = None
    """The id of the last event seen. `Last-Event-ID` overrides it. Default: from now on."""
    board: bool = False
    """Also send `card` and `board` events, as the page shows them."""
    terminals: str = Field("", pattern=f"^({_TASK}(,{_TASK}){{0,199}})?$")
    """Also send `terminal` events for these tasks: up to 200 ids, with commas between."""


class Peek(RequestModel):
    n: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Lines of history."""


class Reviewing(RequestModel):
    file: str | None = None
    """The digest of one file, to get its lines even though it is folded."""
    context: Annotated[int, Field(ge=0, le=1_000_000)] = 3
    """How many unchanged lines that file shows round each hunk."""


class Sides(RequestModel):
    old: Commit | None = None
    """The `from` of the diff that is shown. Default: that of the work as it is."""
    new: Commit | None = None
    """Its `to`."""

    @property
    def sides(self) -> tuple[str, str] | None:
        return (self.old, self.new) if self.old and self.new else None


class Period(RequestModel):
    hours: Annotated[float, Field(ge=0.01, le=24 * 366)] = 24
    """How far back to look."""


class Periods(RequestModel):
    step: Annotated[int, Field(ge=60, le=31 * 86400)] = 3600
    """The length of a period, in seconds."""
    since: Annotated[float, Field(ge=0, le=2**40)] | None = None
    """When the first one begins, in seconds since 1970. Default: 24 periods ago."""


class NewTask(Body):
    prompt: str = ""
    title: str = ""
    agent: str | None = None
    model: str | None = None
    base: str | None = None
    role: str | None = None
    priority: int = 0
    accept: list[str] = Field(default_factory=list)
    labels: list[str] = Field(default_factory=list)
    paths: list[str] = Field(default_factory=list)
    sandbox: bool | None = None
    """Default: the setting."""
    yolo: bool = False
    read_only: bool = False
    start: bool = False
    """Start it now, as `mux new` does. Otherwise it is a card, as from `mux add`."""
    after: list[Id] = Field(default_factory=list)
    backlog: bool = False
    branch: str | None = None
    key: Annotated[str, Field(max_length=100)] = ""
    """Any unique text. The same request with the same key adds no second task."""


class Text(Body):
    text: str
    now: bool = False
    """Reach a working agent when its current tool call ends."""


class TakingBack(Body):
    message: Id | None = None
    """Default: your newest queued one."""


class Word(Body):
    text: str = ""
    """Goes before the comments."""
    comments: list[Id] | None = None
    """The comments that were shown. Default: all."""
    now: bool = False
    """Reach a working agent when its current tool call ends."""


class Read(Body):
    up_to: Id | None = None
    """The last message that was shown. Default: all."""


class Paused(Body):
    other: Id | None = None
    """Only its thread with that task."""


class Keys(Body):
    dialog: str
    """The mark of the dialog that was shown. In any other, nothing is pressed."""
    keys: Annotated[list[str], Field(min_length=1, max_length=1000)]
    """Each a character, or Enter, Escape, Tab, BTab, BSpace, Up, Down, Left or Right."""


class NewComment(Body, Sides):
    text: str
    path: str
    line: Annotated[int, Field(ge=0)] = 0
    """0 is the whole file."""
    removed: bool = False
    """The number is that of a line in the old file."""
    digest: str | None = None
    """That of the file as it was read. If it has changed since, the comment is refused."""


class Rewording(Body):
    comment: Id
    text: str
    """An empty one deletes the comment."""


class Votes(Body):
    cache: bool = True
    """Reuse what a reviewer has said of this very work."""


class Dismissal(Body):
    finding: Id
    """Its number: 2 for F2."""
    undo: bool = False


class ReadDiff(Body):
    to: Commit
    """The `to` of the diff that was shown. Nothing is noted unless that is the latest snapshot."""


class Selection(Body):
    include: list[str] = Field(default_factory=list)
    """Paths that are left out, to take into the work."""
    exclude: list[str] = Field(default_factory=list)
    """Paths to leave out of the work."""
    strategy: Annotated[Strategy, Field(strict=False)] = Strategy.SQUASH
    into: str | None = None
    keep: bool = False
    check: bool = True


class Previewing(Selection):
    read: Commit | None = None
    """The `to` of the diff that was read. Default: the last that any screen showed."""


class Merge(Selection):
    preview: str | None = None
    """The `mark` of the preview that was shown. If it is out of date, nothing lands."""
    anyway: bool = False
    """Pass the merge blockers. This is recorded."""
    seen: str | None = None
    """The `to` of the diff that was read. Exactly that lands, or nothing."""
    message: str | None = None
    override: bool = False
    """Land it without the reviewers' approval. This is recorded."""


class Undo(Body):
    operation: Id | None = None
    """Default: the last one."""
    check: bool = True
