"""A task's work, what is left out of it, and what keeps the work from being merged."""

from dataclasses import dataclass, field
from enum import StrEnum


class BlockerKind(StrEnum):
    UNFINISHED = "unfinished"
    SECRET = "secret"
    LEFT_OUT = "left_out"
    BULK = "bulk"
    GIT_STATE = "git_state"
    TESTS = "tests"
    """It stops only unattended merges."""


_HINTS = {
    BlockerKind.UNFINISHED: "`mux wait {id} --for idle` waits for the agent; one that is stopped"
    " needs `mux resume {id}`. `--keep` lands what is there and lets it go on.",
    BlockerKind.SECRET: "`--exclude PATH` leaves a file out.",
    BlockerKind.LEFT_OUT: "`--include PATH` takes an ignored file in.",
    BlockerKind.BULK: "`--exclude PATH` leaves it out, and `--include PATH` takes it in.",
}


@dataclass(frozen=True)
class MergeBlocker:
    """A problem that stops a merge unless the user overrides it. It never quotes a secret.

    `fix` is what removes the cause in the worktree. With `for_agent`, the task's agent may be asked
    to do that.
    """

    kind: BlockerKind
    text: str
    paths: list[str] = field(default_factory=list)
    fix: str = ""
    for_agent: bool = False

    def cure(self, task_id: int) -> str:
        """What the user can do about it."""
        return f"{self.fix} {_HINTS.get(self.kind, '').format(id=task_id)}".strip()


@dataclass(frozen=True)
class LeftOut:
    """A path in the worktree that is excluded from the work. A folder's path ends in `/`."""

    path: str
    reason: str


@dataclass(frozen=True)
class Changes:
    """A task's work, as the diff from `old` to `new`. `notes` say what the diff leaves out."""

    old: str
    new: str
    notes: list[str] = field(default_factory=list)
    blockers: list[MergeBlocker] = field(default_factory=list)


def is_below(path: str, place: str) -> bool:
    """Whether `path` is that file, or is in that folder."""
    return f"{path}/".startswith(f"{place.rstrip('/')}/")


@dataclass(frozen=True)
class Point:
    """Where a task stood at the end of a turn: the change from `fork` to `commit`.

    Number 0 is the start, with no work but what the user brought along.
    """

    number: int
    at: float
    said: str
    fork: str
    commit: str


@dataclass(frozen=True)
class Size:
    files: int = 0
    added: int = 0
    removed: int = 0
