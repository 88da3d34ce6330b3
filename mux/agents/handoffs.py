"""Builds a task's handoff for later tasks. There is one even if its agent reported nothing."""

from dataclasses import dataclass

from mux.model import Outcome, Task
from mux.util.text import count, listing, one_line
from mux.workspace import Workspace

_MAX_MESSAGE_LENGTH, _FILES_NAMED = 4000, 40


@dataclass(frozen=True)
class Report:
    task_id: int
    title: str
    files: list[str]
    why: str
    assumptions: list[str]
    open_issues: list[str]

    @property
    def text(self) -> str:
        parts = [self.why, f"Files changed: {listing(self.files, _FILES_NAMED) or 'none'}"]
        for heading, items in ("Assumptions", self.assumptions), ("Open issues", self.open_issues):
            parts += [f"{heading}:", *(f"- {item}" for item in items)] if items else []
        return "\n".join(filter(None, parts))

    @property
    def line(self) -> str:
        facts = [count(len(self.files), "file")]
        facts += [count(len(self.open_issues), "open issue")] if self.open_issues else []
        return f"({', '.join(facts)}) {one_line(self.why, 100)}".rstrip()


def of(ws: Workspace, task: Task) -> Report:
    """The task's handoff. This may run git, so call it outside a transaction."""
    left = ws.board.handoffs.of(task.id)
    rounds = dict(left.landed)
    is_unfetched = ws.board.is_elsewhere(task) and not ws.git.commit_at(task.snapshot or "")
    if task.worktree and task.snapshot and task.measured_from and not is_unfetched:
        rounds[task.measured_from] = list(ws.git.changed(task.measured_from, task.snapshot))
    files = sorted({path for paths in rounds.values() for path in paths})
    why = "\n\n".join(filter(None, [left.summary, _said_after(ws, task, left.stated_at)]))
    return Report(task.id, task.title, files, why, left.assumptions, left.open_issues)


def keep_files(ws: Workspace, task_id: int, fork: str, snapshot: str) -> None:
    """Record a round's changed files before its worktree goes: the commits get pruned later."""
    ws.board.handoffs.add_round(task_id, fork, list(ws.git.changed(fork, snapshot)))


def _said_after(ws: Workspace, task: Task, moment: float) -> str:
    """The agent's last message from a completed turn that began after `moment`."""
    for turn in reversed(ws.board.turns.of_task(task.id)):
        if turn.started_at > moment and turn.outcome is Outcome.COMPLETED and turn.last_message:
            said = turn.last_message.strip()
            return said if len(said) <= _MAX_MESSAGE_LENGTH else f"{said[:_MAX_MESSAGE_LENGTH]}…"
    return ""
