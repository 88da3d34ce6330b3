"""The state that decides whether an action can run, and guards that say why one cannot."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from mux.errors import MuxError, Untrusted
from mux.model import CLOSED, Comment, Finding, Spec, State, Status, Strategy
from mux.model.diffs import FileChange, Line
from mux.model.operations import Operation
from mux.views import availability
from mux.views.boards import Joined
from mux.views.diff_reader import TaskDiff
from mux.views.overview import Item, TaskRef
from mux.views.repositories import Repository


class View(StrEnum):
    BOARD = "Board"
    INBOX = "Inbox"
    LIST = "List"
    GRID = "Grid"
    QUEUE = "Merges"
    RADAR = "Radar"
    HISTORY = "History"
    COMMANDS = "Commands"
    REVIEW = "Diff"

    @property
    def action(self) -> str:
        """The name of the action that shows it."""
        return f"view_{self.name.lower()}"


OVERVIEWS = tuple(view for view in View if view is not View.REVIEW)


@dataclass(frozen=True)
class ReviewCursor:
    """What is under the cursor in a review. `comments` and `findings` cover the whole task."""

    review: TaskDiff
    comments: tuple[Comment, ...]
    file: FileChange | None = None
    line: Line | None = None
    comment: Comment | None = None
    findings: tuple[Finding, ...] = ()
    finding: Finding | None = None
    sides: tuple[str, str] = ("", "")
    """The two commits whose diff is on screen."""
    is_searching: bool = False


@dataclass(frozen=True)
class UiState:
    """What is on screen and selected. `chosen` are the tasks that the running action applies to.

    `undo` is what undo would revert. `just_ran` names an action whose key was only just pressed.
    """

    item: Item | None = None
    view: View = View.BOARD
    problem: MuxError | None = None
    undo: tuple[TaskRef, Operation] | None = None
    cursor: ReviewCursor | None = None
    marked: tuple[Item, ...] = ()
    chosen: tuple[Item, ...] = ()
    lost: tuple[Item, ...] = ()
    waiting: int = 0
    can_go_back: bool = False
    just_ran: str | None = None
    repository: Repository | None = None
    """That of the selected task, or else of the last one that was selected."""
    is_all: bool = False
    elsewhere: int = 0

    @property
    def ws(self) -> Repository:
        assert self.repository, "the action's guard rules this out"
        return self.repository


@dataclass
class Drafts:
    """What the user has written or chosen in dialogs, and not sent or merged yet."""

    tasks: dict[Repository, tuple[Spec, str, Repository]] = field(default_factory=dict)
    """By the repository for which the form was opened: the card, After, and the one chosen."""
    messages: dict[tuple[TaskRef, ...], str] = field(default_factory=dict)
    merges: dict[TaskRef, tuple[str | None, Strategy]] = field(default_factory=dict)


Guard = Callable[[UiState], str | None]


def to_undo(
    reading: Joined, item: Item | None, view: View, at_cursor: tuple[TaskRef, Operation] | None
) -> tuple[TaskRef, Operation] | None:
    if view is View.HISTORY:
        board = reading.boards.get(at_cursor[0].ws) if at_cursor else None
        return at_cursor if at_cursor and board and at_cursor[1] in board.undoable else None
    if item and item.card.task.state in CLOSED:
        found = reading.boards[item.ref.ws].undoable
        return next(((item.ref, each) for each in found if each.task_id == item.id), None)
    return reading.default_undo()


def asks_for_trust(now: UiState) -> str | None:
    is_untrusted = (
        now.item and now.item.card.task.stranger and now.item.card.task.state not in CLOSED
    )
    return (
        None if is_untrusted or isinstance(now.problem, Untrusted) else "nothing asks for approval"
    )


def has_repository(now: UiState) -> str | None:
    return None if now.repository else "no repository can be read"


def selected(now: UiState) -> str | None:
    return None if now.item else "no task is selected"


def on_task(
    check: Callable[[Item], str | None], then: Guard = selected, *, while_starting: bool = False
) -> Guard:
    """Check the selected task, and `then` the screen. Busy tasks fail, unless `while_starting`."""

    def guard(now: UiState) -> str | None:
        if now.item is None:
            return selected(now)
        if while_starting and now.item.busy == "starting" and now.item.running:
            return None
        why = f"is busy {now.item.busy}" if now.item.busy else check(now.item)
        return f"task {now.item.name} {why}" if why else then(now)

    return guard


def has_changes(now: UiState) -> str | None:
    task = now.item.card.task if now.item else None
    if task and not task.worktree and task.state not in CLOSED:
        return f"task {now.item and now.item.name} has no worktree yet"
    return selected(now)


def undoable(now: UiState) -> str | None:
    if now.item and now.item.busy:
        return f"task {now.item.name} is busy {now.item.busy}"
    return None if now.undo else "there is nothing to undo"


def loaded(now: UiState) -> str | None:
    return None if now.cursor else "the diff is not there yet"


def on_file(now: UiState) -> str | None:
    return loaded(now) or (None if now.cursor and now.cursor.file else "the cursor is on no file")


def on_file_or_comment(now: UiState) -> str | None:
    return None if now.cursor and now.cursor.comment else on_file(now)


def has_findings(now: UiState) -> str | None:
    return loaded(now) or (None if now.cursor and now.cursor.findings else "there are no findings")


def on_finding(now: UiState) -> str | None:
    is_on_one = now.cursor and now.cursor.finding
    return has_findings(now) or (None if is_on_one else "the cursor is on no finding")


def lacks_approval(now: UiState) -> bool:
    card = now.item.card if now.item else None
    review = card.current_review if card else None
    return bool(review and review.ended_at and not review.passes)


def looked_before(now: UiState) -> str | None:
    is_first = now.cursor and now.cursor.review.fresh is None
    return loaded(now) or ("this is your first look" if is_first else None)


def is_finished(now: UiState) -> bool:
    """Whether it has work to read, and its agent is not in the middle of a turn."""
    card = now.item.card if now.item else None
    has_work = card and (card.task.files or card.task.state is State.REVIEW)
    return bool(card and has_work and not card.is_mid_turn)


def needs(command: str) -> Callable[[UiState], bool]:
    """Whether that command is the one to offer for the selected task's failure."""
    return lambda now: bool(now.item and availability.remedy_for(now.item) == command)


def has_searched(now: UiState) -> str | None:
    return loaded(now) or (None if now.cursor and now.cursor.is_searching else "there is no search")


def is_working(now: UiState) -> bool:
    return bool(now.item and now.item.card.status is Status.WORKING)
