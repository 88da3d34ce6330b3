"""What agents say of a task's work: their votes, their findings, and what these add up to."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from mux.model.tasks import Comment, Spec
from mux.util.text import quoted


class VoteResult(StrEnum):
    """A reviewer's vote. `failed` means that it gave none, which does not count as approval."""

    APPROVE = "approve"
    REQUEST_CHANGES = "request_changes"
    FAILED = "failed"


class Severity(StrEnum):
    """The worst comes first."""

    CRITICAL = "critical"
    MAJOR = "major"
    MINOR = "minor"

    @property
    def rank(self) -> int:
        return [*Severity].index(self)


@dataclass(frozen=True, kw_only=True)
class Vote:
    """One reviewer's vote. `reason` explains a failure; `reported` has its raw findings."""

    review_id: int
    reviewer: str
    verdict: VoteResult
    cached: bool = False
    reason: str = ""
    reported: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        if self.verdict is VoteResult.FAILED:
            return f"failed: {self.reason}"
        said = "approves" if self.verdict is VoteResult.APPROVE else "requests changes"
        return said + " (cached)" * self.cached


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One problem in the work, with each reviewer's message about it. Line 0 is the whole file.

    It keeps its `number` and the coder's `disputes` from one review of the task to the next.
    """

    id: int = 0
    review_id: int = 0
    number: int = 0
    kind: str
    severity: Severity
    path: str | None
    line: int
    reviewers: list[str]
    messages: list[str]
    dismissed: bool = False
    forwarded: bool = False
    disputes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"F{self.number}"

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""

    @property
    def state(self) -> str:
        return "dismissed" if self.dismissed else "forwarded" if self.forwarded else "open"

    def is_forwarded_by(self, comment: Comment) -> bool:
        return (comment.review, comment.finding) == (self.review_id, self.number)

    @property
    def heading(self) -> str:
        return f"{self.name} {self.severity} {self.kind}"

    @property
    def wordings(self) -> list[str]:
        return list(dict.fromkeys(self.messages))

    @property
    def as_comment(self) -> str:
        return "\n".join([f"A reviewer's finding, {self.heading}:", *map(quoted, self.wordings)])


@dataclass(kw_only=True)
class Review:
    """A review of the change from `fork` to `tree`. `asked` hashes the task's requirements.

    It is only advice unless `binding`. `rounds` counts how often findings were sent to the coder
    before this review. Its own were sent at `returned_at`, and `reply` is the coder's answer. A
    `driven` review continues the loop without a standing order. `stop` says why the loop ended.
    """

    id: int
    task_id: int
    tree: str
    fork: str
    snapshot: str
    asked: str
    reviewers: list[str]
    quorum: float
    binding: bool
    started_at: float
    ended_at: float | None = None
    rounds: int = 0
    driven: bool = False
    returned_at: float | None = None
    reply: str | None = None
    stop: str | None = None
    overridden_by: str | None = None
    votes: list[Vote] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def is_of(self, task: Spec, tree: str | None, fork: str | None) -> bool:
        """Whether it covers this work. The same tree on another fork is a different change."""
        return (self.tree, self.fork) == (tree, fork) and self.asked == requirements_digest(task)

    def who(self, stance: VoteResult) -> list[str]:
        said = {vote.reviewer: vote.verdict for vote in self.votes}
        return [name for name in self.reviewers if said.get(name) is stance]

    @property
    def unheard(self) -> list[str]:
        heard = {vote.reviewer for vote in self.votes}
        return [name for name in self.reviewers if name not in heard]

    @property
    def needed(self) -> int:
        total = len(self.reviewers)
        return next(number for number in range(1, total + 1) if number / total >= self.quorum)

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.dismissed]

    @property
    def critical(self) -> list[Finding]:
        return [found for found in self.open_findings if found.severity is Severity.CRITICAL]

    @property
    def is_approved(self) -> bool:
        has_quorum = len(self.who(VoteResult.APPROVE)) >= self.needed
        return bool(self.ended_at and has_quorum and not self.critical)

    @property
    def passes(self) -> bool:
        return self.is_approved or not self.binding

    @property
    def is_split(self) -> bool:
        return bool(self.who(VoteResult.APPROVE) and self.who(VoteResult.REQUEST_CHANGES))

    @property
    def tally(self) -> str:
        """A short summary for a card, such as "approved 3/4"."""
        total = len(self.reviewers)
        if not self.ended_at:
            return f"reviewing {total - len(self.unheard)}/{total}"
        word = "approved" if self.is_approved else "not approved"
        return f"{word} {len(self.who(VoteResult.APPROVE))}/{total}"

    @property
    def standing(self) -> str:
        """A summary such as "not approved: 2 of 4 approve, 3 needed, 2 failed"."""
        total, approvals = len(self.reviewers), len(self.who(VoteResult.APPROVE))
        if not self.ended_at:
            return f"under way: {total - len(self.unheard)} of {total} have voted"
        failed, critical = self.who(VoteResult.FAILED), [found.name for found in self.critical]
        parts = (
            f"{approvals} of {total} approve",
            approvals < self.needed and f"{self.needed} needed",
            failed and f"{len(failed)} failed",
            self.unheard and f"{len(self.unheard)} not heard",
            critical and f"{' '.join(critical[:5])} critical",
        )
        word = "approved" if self.is_approved else "not approved"
        advice = "" if self.binding else " (advice only)"
        return f"{word}{advice}: {', '.join(part for part in parts if isinstance(part, str))}"


def requirements_digest(task: Spec) -> str:
    """A digest of the task's prompt and criteria. The title counts only if there is no prompt."""
    from hashlib import sha256  # Loads OpenSSL, which a board with no reviews can do without.

    return sha256(json.dumps([task.prompt or task.title, task.accept]).encode()).hexdigest()
