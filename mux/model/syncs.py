"""What a sync has done, and what was then sent to the agent."""

from dataclasses import dataclass, field

from mux.model.landing import Fault
from mux.util.text import listing


@dataclass(frozen=True)
class Synced:
    base: str
    moved: bool
    conflicts: list[str] = field(default_factory=list)
    with_pull: bool = False
    needs_staging: bool = False
    """Whether a git command in the worktree left the conflicts, so that they need `git add`."""
    is_behind: bool = False
    """Whether earlier conflicts kept the base from being taken in."""


@dataclass(frozen=True)
class SendBackResult:
    """The result of a send-back. `sent` is the fault reported; `again` means it will requeue."""

    synced: Synced | None
    sent: Fault | None = None
    again: bool = False

    @property
    def conflicts(self) -> list[str]:
        return self.synced.conflicts if self.synced else []

    def __str__(self) -> str:
        parts = []
        if self.synced and self.synced.moved:
            parts.append(f"took in {self.synced.base}")
        elif self.synced and self.synced.is_behind:
            parts.append(f"has not taken in {self.synced.base} yet")
        elif self.synced:
            parts.append(f"is up to date with {self.synced.base}")
        if self.synced and self.synced.with_pull:
            parts.append("took in what others pushed to its pull request")
        if self.conflicts:
            parts.append(f"it has conflicts in {listing(self.conflicts)}")
        if self.sent is Fault.MESSAGE:
            parts.append("its agent was asked for a commit message")
        elif self.sent:
            what = "them" if self.sent is Fault.CONFLICT else f"the failed {self.sent}"
            parts.append(f"its agent was asked to see to {what}")
        if self.again:
            parts.append("it re-enters the merge queue when that turn completes")
        return "; ".join(parts)
