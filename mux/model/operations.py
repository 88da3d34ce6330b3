"""The records of the journal: a class for each kind of operation.

The names of the kinds and of their fields are stored, so changing one needs a migration. These
classes are slow to define, so `mux.model` does not import them, and nor does `mux ls`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from mux.model.journal import Action, OperationState
from mux.model.tasks import State
from mux.util.text import count, one_line


@dataclass(frozen=True)
class Saved:
    """What an operation records about the worktree that it moves to the trash."""

    operation: int
    worktree: str
    git_dir: str
    branch: str
    tip: str | None
    snapshot: str
    fork: str
    adopted: bool = False
    in_place: bool = False
    """The folder has stayed where it is, since mux did not make it."""
    committed: str | None = None
    """The commit on top of `tip` in which a merge has put that folder's uncommitted work."""
    moved_from: str | None = None
    """That folder, if an undo has left it alone and put the work in `worktree` instead."""


@dataclass(frozen=True)
class Replaced:
    """The edits that a move of the target replaces, as two commits on top of where it began.

    `files` has them as they were on disk, and `index` as they were staged. `own` are those of
    the `paths` that one task of the move had taken over.
    """

    files: str
    index: str
    paths: list[str]
    own: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class OpenMerge:
    """A merge that a sync leaves open: what is staged, and the fork that an abort goes back to."""

    tree: str
    message: str
    fork_before: str


@dataclass(frozen=True)
class IndexConflicts:
    """The paths that a sync leaves unmerged, each with the trees of its three sides."""

    sides: dict[str, list[str]]
    unmarked: list[str]


@dataclass(frozen=True)
class AgentOptions:
    model: str | None
    agent_args: list[str]


@dataclass(frozen=True)
class NewWorktree:
    branch: str
    worktree: str
    fork: str


@dataclass(frozen=True)
class CardBeforeMerge:
    base: str | None
    merge_commit: str | None


@dataclass(frozen=True)
class LostRun:
    token: str
    pid: int | None
    started: float | None


@dataclass(frozen=True)
class LostWorktree:
    worktree: str
    git_dir: str | None
    branch: str | None
    fork: str | None
    snapshot: str | None
    adopted: bool
    in_place: bool = False


@dataclass(kw_only=True)
class Operation:
    """A journalled change. The journal sets the fields up to `machine` when it adds one."""

    kind: ClassVar[str]
    action: ClassVar[Action]
    id: int = 0
    task_id: int = 0
    actor: str = ""
    state: OperationState = OperationState.OPEN
    created_at: float = 0
    machine: str | None = None
    saved: Saved | None = None
    """The worktree that it has moved to the trash."""
    result: str = ""
    """What its undo did or, before that, what a merge into a parent did."""

    @property
    def stands(self) -> bool:
        """Whether it was completed and has not been undone."""
        return self.state in (OperationState.DONE, OperationState.EXPIRED)

    @property
    def subject(self) -> str:
        """What it acted on, in a few words, if that is not the whole of its task."""
        return ""

    @property
    def undo_effect(self) -> str:
        """What an undo would do, for the user to confirm."""
        if isinstance(self, Merge):
            return (
                f"`{self.target}` moves: back to before the merge or, if it has newer commits or"
                " was pushed, forward by a revert. The task gets its work back."
            )
        if isinstance(self, ParentMerge):
            return (
                f"Its work is taken out of the worktree of task {self.into}, and is its own again."
            )
        return {
            Action.DROP: f"The change to `{self.subject}` returns to its work.",
            Action.IMPORT: "The cards are taken off the board.",
            Action.REWIND: "The later work returns to its worktree.",
        }.get(self.action, "It comes back as it was, with any tasks that were discarded with it.")


@dataclass(kw_only=True)
class Start(Operation):
    """Launches `run`. The fields from `was` to `options` are the card as it was before."""

    kind, action = "start", Action.START
    run: int
    was: State
    holder: str | None
    previous: int | None
    agent: str | None
    options: AgentOptions
    afresh: bool = False
    """Whether the agent gets a new conversation."""
    news: str = ""
    """The first prompt, kept for an agent that cannot resume a conversation."""
    folder: str | None = None
    """Where the worktree of a reopened task used to be."""
    made: NewWorktree | None = None
    branched: str | None = None
    """The commit at which it has created the branch, if that is new."""
    began: list[str] | None = None
    """The fork and the snapshot of the work that the worktree was given to begin with."""
    failed: str = ""
    """Why it is being rolled back. With `interrupted`, only because its process was killed."""
    interrupted: bool = False

    @property
    def reopens(self) -> bool:
        return self.was is State.DONE


@dataclass(kw_only=True)
class Closing(Operation):
    """An operation that may close its task. An undo gives it back the state `was` and `holder`."""

    was: State
    holder: str | None
    left: bool = False
    """Whether the `pre_remove` hook has been started."""
    reopened: bool = False

    @property
    def to_restore(self) -> Saved | None:
        """The worktree that an undo brings back. A reopened task keeps its new one."""
        return None if self.reopened else self.saved


@dataclass(kw_only=True)
class Undo(Operation):
    """Takes back a `Closing`. `branch` is the name that it has chosen for the restored branch."""

    action = Action.UNDO
    undoes: int
    branch: str | None = None


@dataclass(kw_only=True)
class Move(Operation):
    """One task's share, `before` to `after`, of a move of `target` along the commits in `span`."""

    target: str
    span: list[str]
    before: str
    after: str
    landing: int = 0
    """Its row in the queue. An undo that needs no check has none."""
    notes: list[str] = field(default_factory=list)
    replaced: Replaced | None = None
    permit: str | None = None
    """On a shared target, the remote ref without which the push fails."""
    touched: bool = False
    """Whether a checkout or the ref may have been changed. With `moved`, the ref has been."""
    moved: bool = False


@dataclass(kw_only=True)
class Merge(Move, Closing):
    kind, action = "merge", Action.MERGE
    card: CardBeforeMerge


@dataclass(kw_only=True)
class MergeUndo(Move, Undo):
    kind = "merge_undo"


@dataclass(kw_only=True)
class ParentMerge(Closing):
    """Merges the change from `before` to `after` into the worktree of the task `into`, if any."""

    kind, action = "parent_merge", Action.MERGE
    into: int | None
    before: str | None
    after: str | None
    unasked: bool
    """Whether mux began it by itself, so that a plain `mux undo` skips it."""
    span: list[str] = field(default_factory=list)
    """The parent's tree without the change, and with it."""


@dataclass(kw_only=True)
class ParentMergeUndo(Undo):
    kind = "parent_merge_undo"
    into: int | None


@dataclass(kw_only=True)
class PullMerge(Closing):
    """Closes a task whose pull request, at the URL `pull`, was merged into `base` as `commit`."""

    kind, action = "pull_merge", Action.MERGE
    pull: str
    base: str
    commit: str | None
    whole: bool
    """Whether what was merged had mux's last push."""


@dataclass(kw_only=True)
class Discard(Closing):
    kind, action = "discard", Action.DISCARD
    along: int | None = None
    """The parent's discard, if this is a part of that."""


@dataclass(kw_only=True)
class Restore(Undo):
    """Takes back a discard or a `PullMerge`. No branch moves."""

    kind = "restore"


@dataclass(kw_only=True)
class Rewrite(Operation):
    """Changes a worktree's files from the tree `old` to `new`. `text` is the entry in the log.

    Its HEAD goes from `heads` to `head`, and its fork from `fork` to `tip`.
    """

    new: str
    head: str
    text: str
    tip: str = ""
    old: str = ""
    fork: str = ""
    heads: list[str] = field(default_factory=list)
    own: str | None = None
    """The head of the pull request, if what others have pushed there is taken in."""
    open_merge: OpenMerge | None = None
    index_conflicts: IndexConflicts | None = None
    staged: list[str] = field(default_factory=list)
    """The entries that an adopted worktree's index keeps, as `git update-index` reads them."""
    serves: int | None = None
    """The subtask's merge or undo that this is a part of. Then the branch and the index stay."""
    undoes: int | None = None
    """The rewind that this takes back."""
    written: bool = False


@dataclass(kw_only=True)
class Sync(Rewrite):
    kind, action = "sync", Action.SYNC


@dataclass(kw_only=True)
class Rewind(Rewrite):
    kind, action = "rewind", Action.REWIND
    told: bool
    """Whether the agent gets a message about it, and so about its undo."""


@dataclass(kw_only=True)
class Drop(Operation):
    """Changes a file, under one name or two, from its version in `work` to that in `base`."""

    kind, action = "drop", Action.DROP
    paths: list[str]
    work: str
    base: str

    @property
    def subject(self) -> str:
        return one_line(self.paths[0])


@dataclass(kw_only=True)
class Import(Operation):
    """Has added that many `cards` from a list. Its task is the first of them."""

    kind, action = "import", Action.IMPORT
    file: str
    cards: int

    @property
    def subject(self) -> str:
        return f"{count(self.cards, 'card')} from {one_line(self.file)}"


@dataclass(kw_only=True)
class Takeover(Operation):
    """Builds `home`, the worktree of a lost machine's task. With `goes_on`, an agent follows."""

    kind, action = "takeover", Action.ADOPT
    home: Saved
    goes_on: bool
    for_review: bool
    """Whether the task would have waited for the user on the lost machine."""


@dataclass(kw_only=True)
class Rescue(Operation):
    """What a lost machine has left of a task that was taken over, to clear when it is back."""

    kind, action = "rescue", Action.RESCUE
    run: LostRun | None = None
    card: LostWorktree | None = None
    made: NewWorktree | None = None
    branched: str | None = None
    """With `made`, as in the `Start` that was under way."""
    unbuilt: Saved | None = None
    """A worktree that the machine had yet to build after a takeover of its own."""


def default_undo(newest_first: Iterable[Operation]) -> Operation | None:
    """What a plain undo takes back. It skips parts of other operations, and unasked merges."""
    for operation in newest_first:
        is_part = isinstance(operation, Discard) and operation.along
        if not (is_part or (isinstance(operation, ParentMerge) and operation.unasked)):
            return operation
    return None


Op = TypeVar("Op", bound=Operation)
_ALL: list[type[Operation]] = [
    Start, Merge, MergeUndo, ParentMerge, ParentMergeUndo, PullMerge, Discard, Restore, Sync,
    Rewind, Drop, Import, Takeover, Rescue,
]  # fmt: skip
KINDS = {record.kind: record for record in _ALL}
