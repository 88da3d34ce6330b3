"""A task with the related data that the UIs show."""

import time
from dataclasses import dataclass, field
from enum import StrEnum

from mux.model.commit_messages import candidate_messages
from mux.model.evidence import Checking, Evidence
from mux.model.flags import Flag, FlagKind
from mux.model.landing import CheckStatus, PredictedConflict, Pull, PullState, Verdict
from mux.model.messages import Message
from mux.model.reviews import Review
from mux.model.runs import Cause, Run, Status
from mux.model.tasks import CLOSED, STARTED, UNSTARTED, State, Task
from mux.model.work import BlockerKind, LeftOut, MergeBlocker


class Need(StrEnum):
    """What is wanted of the user, most urgent first."""

    ANSWER = "answer"
    ESCALATION = "escalation"
    FAILURE = "failure"
    MESSAGE = "message"
    REVIEW = "review"


@dataclass
class Card:
    """A task with the related data that the UIs show.

    `overlaps` lists the unmerged tasks whose `paths` keep the dispatcher from starting this one.
    `carrying` lists the dependencies with an open pull request that it can be stacked on. `racers`
    are the other open tasks in its race. `awaited` lists the subtasks whose result has not been
    reported to its agent yet.
    """

    task: Task
    run: Run | None
    after: dict[int, State]
    queued: int
    verdict: Verdict | None = None
    clashes: list[PredictedConflict] = field(default_factory=list)
    overlaps: list[int] = field(default_factory=list)
    pull: Pull | None = None
    carrying: list[int] = field(default_factory=list)
    tried: bool = False
    question: str | None = None
    """Its agent's unanswered question to the user."""
    unread: int = 0
    paused_with: list[int] = field(default_factory=list)
    """The tasks whose messages to it are paused, after too many hops without the user."""
    children: dict[int, State] = field(default_factory=dict)
    awaited: list[int] = field(default_factory=list)
    review: Review | None = None
    """The newest review of the current work, or else the newest review of earlier work."""
    is_lost: bool = False
    """Its machine's lease has expired."""
    racers: list[int] = field(default_factory=list)
    queued_messages: list[Message] = field(default_factory=list)
    """What people and agents have sent it that has not gone out yet, oldest first."""
    repo: str = ""
    """The name of its repository."""
    is_unwatched: bool = False
    """No supervisor keeps its status current, and whoever reads it starts none."""

    @property
    def open_children(self) -> list[int]:
        return [child for child, state in self.children.items() if state not in CLOSED]

    @property
    def lends_slot(self) -> bool:
        return (self.task.lent_until or 0) > time.time()

    @property
    def is_reviewed(self) -> bool:
        """Whether its `review` is of the work as last measured."""
        task = self.task
        return bool(self.review and self.review.is_of(task, task.tree, task.measured_from))

    @property
    def current_review(self) -> Review | None:
        """Its `review`, unless that is of earlier work."""
        return self.review if self.is_reviewed else None

    @property
    def is_under_review(self) -> bool:
        """Whether a review has begun and not ended."""
        return bool(self.review and not self.review.ended_at)

    @property
    def is_published(self) -> bool:
        """Whether the work is finished, and all in an open pull request."""
        pull, task = self.pull, self.task
        is_open = pull and pull.state is PullState.OPEN and pull.tree == task.tree
        return bool(is_open and task.state is State.REVIEW and not self.queued)

    @property
    def waits_for_others(self) -> bool:
        """Whether it is waiting for CI or a pull request's reviewer, so the inbox omits it."""
        return self.is_published and not self.attention

    @property
    def is_mid_turn(self) -> bool:
        """Whether its agent has begun a turn, and may still write in the worktree."""
        run = self.run
        return bool(run and run.live and (run.turn_id or run.cause is Cause.BACKGROUND))

    @property
    def is_running(self) -> bool:
        """Whether it has an agent that is up, and is not being stopped."""
        return bool(self.run and self.run.live and not self.run.stopped)

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing is writing in the worktree, or is about to."""
        if self.run is None or not self.run.live:
            return True
        return self.run.status is Status.IDLE and not (self.is_mid_turn or self.queued)

    @property
    def unfinished(self) -> MergeBlocker | None:
        """The merge blocker that applies while the agent has not finished, if any."""
        if self.is_mid_turn:
            return MergeBlocker(BlockerKind.UNFINISHED, "its agent is in the middle of a turn")
        if self.queued:
            return MergeBlocker(BlockerKind.UNFINISHED, "a message to its agent is still queued")
        return None

    @property
    def merge_blockers(self) -> list[MergeBlocker]:
        """What would stop a merge of the work as last measured, or at least an unattended one."""
        found = (
            self.unfinished,
            *self.task.blockers,
            self.evidence.blocker if self.evidence else None,
        )
        return [*filter(None, found)] if self.task.worktree else []

    @property
    def evidence(self) -> Evidence | None:
        """What is known of the tests of the work as last measured."""
        known = self.task.evidence
        return known if known and known.tree == self.task.tree else None

    @property
    def evidence_line(self) -> str | None:
        """The verdict, what the old and the new tests do, and what may weaken them."""
        task, evidence = self.task, self.evidence
        parts = [f"check {self.verdict.result.describe(task.target)}"] if self.verdict else []
        parts += evidence.parts if evidence else []
        if self.checking:
            doing = "checking" if self.checking is Checking.RUNNING else "waits for its check"
            parts.append("checking its tests" if self.verdict else doing)
        elif evidence and evidence.trouble and not self.verdict:
            parts.append(f"not checked: {evidence.trouble}")
        return "; ".join(parts) or None

    @property
    def has_passed(self) -> bool:
        return bool(self.verdict and self.verdict.result in (CheckStatus.PASSED, CheckStatus.FLAKY))

    @property
    def checking(self) -> Checking | None:
        return self.task.checking if self.task.state is State.REVIEW else None

    @property
    def reading_order(self) -> tuple[int, int]:
        """Work that would land now comes first, then unchecked work; each the smallest first."""
        review = self.current_review
        is_held = self.merge_blockers or self.open_children or (review and not review.passes)
        is_held = is_held or (self.verdict and not self.has_passed)
        rank = 2 if is_held else 0 if self.has_passed and not self.checking else 1
        return rank, self.task.added + self.task.removed

    @property
    def is_unread(self) -> bool:
        """Whether it is finished work whose present diff the user has yet to see."""
        task = self.task
        is_for_user = task.state is State.REVIEW and not (task.parent or self.waits_for_others)
        return bool(is_for_user and task.files and task.seen != task.snapshot)

    @property
    def base_conflict(self) -> str | None:
        """The commits for which a conflict with its base is predicted."""
        return next((clash.inputs for clash in self.clashes if clash.other_id is None), None)

    @property
    def commit_message(self) -> str:
        """The commit message for a merge, unless a summariser writes one or a hook rejects it."""
        task = self.task
        offered = candidate_messages(
            task, from_commits=task.commits_message, from_agent=task.agent_message
        )
        return offered[0].text

    @property
    def left_out(self) -> list[LeftOut]:
        return self.task.left_out if self.task.worktree else []

    @property
    def rivals(self) -> list[str]:
        """For each predicted conflict, the other task's id or the name of the base."""
        others = ([i for i in clash.tasks if i != self.task.id] for clash in self.clashes)
        return [str(other[0]) if other else self.task.target for other in others]

    @property
    def conflicts_with_base(self) -> bool:
        return bool(self.base_conflict or self.task.flag_of(FlagKind.CONFLICTS))

    @property
    def conflicts(self) -> list[str]:
        return [
            f"with {f'task {rival}' if clash.other_id else rival} in {', '.join(clash.files)}"
            for rival, clash in zip(self.rivals, self.clashes, strict=True)
        ]

    @property
    def outlook(self) -> str | None:
        """A short summary of how a merge would go: conflicts, blockers, check and review."""
        parts = [f"conflicts with {', '.join(self.rivals)}"] if self.clashes else []
        if self.task.blockers and self.task.worktree:
            kinds = dict.fromkeys(blocker.kind.replace("_", " ") for blocker in self.task.blockers)
            parts.append(f"merge blocked: {', '.join(kinds)}")
        if self.racers and self.task.is_racing and self.task.state in STARTED:
            parts.append(f"races with {', '.join(map(str, self.racers))}")
        if left := len(self.open_children):
            parts.append(f"{left} open subtask{'s' * (left > 1)}")
        if self.task.state in STARTED and (evidence := self.evidence_line):
            parts.append(evidence)
        if self.review and self.is_reviewed and self.task.state in STARTED:
            parts.append(self.review.tally)
        if self.task.behind and self.task.state in STARTED:
            parts.append(f"{self.task.behind:,} behind")
        if self.pull and self.task.state in STARTED:
            parts.append(f"#{self.pull.number} {self.pull.standing}")
        return "; ".join(parts) or None

    @property
    def held(self) -> str | None:
        """Why the dispatcher skips the card."""
        others = ", ".join(map(str, self.overlaps))
        return f"its paths overlap those of task {others}, not merged yet" if others else None

    @property
    def status(self) -> Status | None:
        if not (self.run and self.task.state in STARTED):
            return None
        is_at_work = self.run.live and self.task.state is State.DOING
        is_doubtful = is_at_work and (self.is_lost or self.is_unwatched)
        return Status.UNKNOWN if is_doubtful else self.run.status

    @property
    def shows_dialog(self) -> bool:
        return bool(self.run and self.status is self.run.status and self.run.shows_dialog)

    @property
    def waits_for(self) -> list[int]:
        """The tasks that must be done before this one can be claimed."""
        if self.task.state not in UNSTARTED:
            return []
        unmerged = [other for other, state in self.after.items() if state is not State.DONE]
        if self.task.plan:
            return [other for other in unmerged if other not in self.carrying]
        return [] if len(unmerged) == 1 and unmerged == self.carrying else unmerged

    @property
    def blocked(self) -> str | None:
        """Why the card cannot be claimed yet."""
        for other in self.waits_for:
            if self.after[other] is State.DISCARDED:
                return f"comes after task {other}, which was discarded"
        if self.waits_for:
            tasks = "tasks" if len(self.waits_for) > 1 else "task"
            return f"comes after {tasks} {', '.join(map(str, self.waits_for))}, not done yet"
        return None

    @property
    def attention(self) -> str | None:
        """Why the card needs the user, other than for a review."""
        return self._present_trouble or self.task.attention

    @property
    def shown_flag(self) -> Flag | None:
        """The flag whose text is the card's `attention`."""
        return self.task.flags[-1] if self.task.flags and not self._present_trouble else None

    @property
    def _present_trouble(self) -> str | None:
        """The reason for attention that follows from the run, messages or other tasks."""
        if (task := self.task).stranger and task.state not in CLOSED:
            return f"by {task.stranger}, a stranger: nothing of it runs until `mux trust {task.id}`"
        if self.is_lost and self.task.state is State.DOING:
            return f"its machine {self.task.machine} does not answer"
        if self.run and self.status is Status.LIMITED:
            parts = (self.run.reason or "limited", self.run.healing, self.task.attention)
            return "; ".join(filter(None, parts))
        if self.run and self.status and (self.status is Status.WAITING or self.run.stalled):
            return self.run.reason or str(self.status)
        if self.question:
            return f"asks: {self.question}"
        if self.paused_with:
            others = ", ".join(map(str, self.paused_with))
            return f"its thread with task {others} is paused: too many hops without you"
        if any(self.after[other] is State.DISCARDED for other in self.waits_for):
            return self.blocked
        if self.pull and self.pull.news and self.is_published and not self.task.flags:
            return f"pull request: {', '.join(self.pull.news)}"
        return None
