"""A task's work as the user reviews it: all of it, or what has changed since their last look."""

from collections.abc import Callable
from dataclasses import dataclass

from mux.merge.preflight import Options
from mux.model import Comment
from mux.model.diffs import FileChange
from mux.review.patch import files_between
from mux.views.merge_preview import Terms, terms_of
from mux.workspace import Workspace
from mux.worktrees import forks
from mux.worktrees.changes import Changes

Read = Callable[[int, bool], Changes]
"""`changes_of` by task and `watching`, for a task on any machine. A command supplies it."""


@dataclass(frozen=True)
class TaskDiff:
    """A task's diff. `fresh` is the change since the user last read it; None if they never did."""

    task_id: int
    changes: Changes
    files: list[FileChange]
    fresh: list[FileChange] | None = None


@dataclass(frozen=True)
class Notes:
    """The digests of the files that the user has marked as seen, and their unsent comments."""

    seen: frozenset[str] = frozenset()
    comments: tuple[Comment, ...] = ()


class Reader:
    """Reads one task's diff on each call. `fresh` compares with what was read before opening."""

    def __init__(self, ws: Workspace, task_id: int, read: Read, *, with_fresh: bool = True) -> None:
        self._ws, self._task_id, self._read, self._with_fresh = ws, task_id, read, with_fresh
        self._last: TaskDiff | None = None
        self._looked_at: str | None = None

    def __call__(self) -> TaskDiff:
        ws, task_id, last = self._ws, self._task_id, self._last
        if last is None:
            self._looked_at = ws.board.tasks.get(task_id).seen
        changes = self._read(task_id, last is not None)
        if last is None or changes != last.changes:
            if last and (self._looked_at is None or changes.old != last.changes.old):
                # After a sync, the difference from an earlier look would hold the base's changes.
                self._looked_at = last.changes.new if changes.old == last.changes.old else None
            files = files_between(ws.git, changes.old, changes.new)
            fresh = self._fresh(changes, files) if self._with_fresh else None
            self._last = last = TaskDiff(task_id, changes, files, fresh)
        return last

    def for_review(self) -> tuple[TaskDiff, Notes, Terms | None]:
        """The diff, the user's notes on it, and how it would be merged."""
        ws, diff = self._ws, self()
        card = ws.board.card(diff.task_id)
        terms = terms_of(ws.settings(), card, Options()) if card.task.worktree else None
        return diff, notes_on(ws, diff.task_id), terms

    def _fresh(self, changes: Changes, files: list[FileChange]) -> list[FileChange] | None:
        """The changes since the last read, without files that only a merge of the base changed."""
        git, then = self._ws.git, self._looked_at
        task = self._ws.board.tasks.get(self._task_id)
        if then is None or not task.worktree or git.missing([then]):
            return None
        touched = {file.path for file in files} | {
            *git.changed(forks.fork_at(self._ws, task, [then]), then)
        }
        since = files_between(git, then, changes.new)
        return [file for file in since if {file.path, file.old_path} & touched]


def notes_on(ws: Workspace, task_id: int) -> Notes:
    return Notes(ws.board.seen_files.of_task(task_id), tuple(ws.board.comments.of_task(task_id)))
