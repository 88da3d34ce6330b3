"""Compares tasks side by side, such as those of a race before one is picked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mux.errors import BadInput
from mux.model import CLOSED, OPEN, Card, Review, Severity, State, Task
from mux.tasks import race_pick
from mux.util.text import count, duration, listing, one_line
from mux.workspace import Workspace


@dataclass(frozen=True)
class ComparedTask:
    """A compared task. `seconds` is its agent's working time; `checking` means it is queued."""

    card: Card
    seconds: int
    checking: bool
    files: list[str]

    @property
    def id(self) -> int:
        return self.card.task.id

    @property
    def is_finished(self) -> bool:
        """Whether there is work, and no agent is changing it."""
        task = self.card.task
        return bool(task.state is State.REVIEW and task.worktree and self.card.is_at_rest)

    @property
    def check(self) -> str:
        if self.checking:
            return "running"
        if self.card.verdict:
            return self.card.verdict.result
        return "conflict" if any(clash.other_id is None for clash in self.card.clashes) else ""

    @property
    def review(self) -> Review | None:
        """The review of the current work. A review of earlier work is ignored."""
        return self.card.current_review

    def _severities(self) -> str:
        if not (self.review and self.review.ended_at):
            return ""
        found = Counter(finding.severity for finding in self.review.open_findings)
        return ", ".join(f"{found[each]} {each}" for each in Severity if found[each]) or "none"

    def facts(self) -> dict[str, str]:
        """The compared values as text, by row name. An empty value is unknown."""
        card, task = self.card, self.card.task
        state = card.status if task.state is State.DOING and card.status else task.state
        verdict = None if self.checking else card.verdict
        return {
            "agent": one_line(" ".join(filter(None, [task.agent, task.model])), 40),
            "state": f"{state}, picked" if task.picked else state,
            "check": verdict.result.describe(task.target) if verdict else self.check,
            "review": self.review.tally if self.review else "",
            "findings": self._severities(),
            "changes": f"{count(task.files, 'file')} +{task.added} -{task.removed}"
            if task.snapshot
            else "",
            "time": duration(self.seconds) if card.run else "",
            "tokens": f"{task.usage.tokens:,}" if not task.usage.is_unknown else "",
            "cost": "" if task.cost is None else f"${task.cost:,.2f}",
        }


def tasks_to_compare(ws: Workspace, task_ids: Sequence[int]) -> list[int]:
    """The ids to compare: several as given, for one its race, for none the only open race."""
    if len(task_ids) > 1:
        return list(task_ids)
    if not task_ids:
        tasks = (card.task for card in ws.board.cards(*OPEN))
        races = {task.race: task.id for task in reversed([*tasks]) if task.is_racing}
        if not races:
            raise BadInput("no race is open", "`mux new -n 3 PROMPT` starts one.")
        if len(task_ids := sorted(races.values())) > 1:
            raise BadInput(
                f"{len(races)} races are open", f"Name a task of one: {listing(task_ids)}."
            )
    return [task.id for task in race_pick.race_of(ws, task_ids[0])]


def compare(ws: Workspace, task_ids: Sequence[int]) -> list[ComparedTask]:
    """The tasks as they were last measured."""
    ws.board.runs.count_time()
    entrants = []
    for card in map(ws.board.card, task_ids):
        task, row = card.task, ws.board.landings.queued_for(card.task.id)
        files = [] if task.state in CLOSED else _files_of(ws, task)
        worked = sum(run.worked for run in ws.board.runs.of_task(task.id))
        entrants.append(ComparedTask(card, round(worked), row is not None, files))
    return entrants


def _files_of(ws: Workspace, task: Task) -> list[str]:
    from mux.worktrees import shared_snapshots

    if ws.board.is_elsewhere(task):
        ends = shared_snapshots.fetched(ws, task)
    else:
        ends = (task.measured_from, task.snapshot) if task.measured_from and task.snapshot else None
    return [*ws.git.changed(*ends)] if ends else []


def unreviewed(entrants: Sequence[ComparedTask]) -> list[int]:
    return [e.id for e in entrants if e.is_finished and e.files and not e.review]


def unchecked(entrants: Sequence[ComparedTask]) -> list[int]:
    return [e.id for e in entrants if e.is_finished and not (e.card.verdict or e.checking)]
