"""A task's work as the user reviews it: all of it, or what has changed since their last look."""

from collections.abc import Callable
from dataclasses import dataclass

from mux.model import Comment
from mux.model.diffs import FileChange
from mux.model.merge_options import Options
from mux.model.work import Changes
from mux.util.text import one_line
from mux.views.merge_preview import Terms, terms_of
from mux.workspace import Workspace

Read = Callable[[int, bool], Changes]
"""`changes_of` by task and `watching`, for a task on any machine. A command supplies it."""


@dataclass(frozen=True)
class TaskDiff:
    """A task's diff. `fresh` is the change since the user last read it; None if they never did.

    `looked_at` is the commit that they read then.
    """

    task_id: int
    changes: Changes
    files: list[FileChange]
    fresh: list[FileChange] | None = None
    looked_at: str | None = None


@dataclass(frozen=True)
class Notes:
    """The digests of the files that the user has marked as seen, and their unsent comments."""

    seen: frozenset[str] = frozenset()
    comments: tuple[Comment, ...] = ()


class Reader:
    """Reads one task's diff on each call. `fresh` compares with what was read before opening.

    `contexts` has, by path, the unchanged lines round a hunk where the user has asked for more.
    """

    def __init__(self, ws: Workspace, task_id: int, read: Read, *, with_fresh: bool = True) -> None:
        self._ws, self._task_id, self._read, self._with_fresh = ws, task_id, read, with_fresh
        self._last: TaskDiff | None = None
        self._looked_at: str | None = None
        self.contexts: dict[str, int] = {}

    def __call__(self) -> TaskDiff:
        from mux.merge import seen_work

        ws, task_id, last = self._ws, self._task_id, self._last
        if last is None:
            self._looked_at = ws.board.tasks.get(task_id).seen
        changes = self._read(task_id, last is not None)
        if last is None or changes != last.changes:
            if last:
                then = self._looked_at = self._looked_at or last.changes.new
                if changes.old != last.changes.old:  # Or the base's changes would count as new.
                    self._looked_at = seen_work.on_new_fork(ws, then, last.changes.old, changes.old)
            files = self._files(changes.old, changes.new)
            fresh = self._fresh(changes, files) if self._with_fresh else None
            self._last = last = TaskDiff(task_id, changes, files, fresh, self._looked_at)
        return last

    def for_review(self) -> tuple[TaskDiff, Notes, Terms | None]:
        """The diff, the user's notes on it, and how it would be merged."""
        ws, diff = self._ws, self()
        card = ws.board.card(diff.task_id)
        terms = terms_of(ws.settings(), card, Options()) if card.task.worktree else None
        return diff, notes_on(ws, diff), terms

    def _files(self, old: str, new: str) -> list[FileChange]:
        from mux.git.patch import with_context

        git, contexts = self._ws.git, dict(self.contexts)
        return [
            with_context(git, old, new, file, contexts[file.path])
            if file.path in contexts
            else file
            for file in in_reading_order(self._ws, self._task_id, old, new)
        ]

    def _fresh(self, changes: Changes, files: list[FileChange]) -> list[FileChange] | None:
        """The changes since the last read, without files that only a merge of the base changed."""
        from mux.worktrees import forks

        git, then = self._ws.git, self._looked_at
        task = self._ws.board.tasks.get(self._task_id)
        if then is None or not task.worktree or git.missing([then]):
            return None
        touched = {file.path for file in files} | {
            *git.changed(forks.fork_at(self._ws, task, [then]), then)
        }
        since = self._files(then, changes.new)
        return [file for file in since if {file.path, file.old_path} & touched]


def in_reading_order(ws: Workspace, task_id: int, old: str, new: str) -> list[FileChange]:
    from mux.evidence import reading_order

    blocked = [path for row in ws.board.card(task_id).merge_blockers for path in row.paths]
    return reading_order.arranged(ws, ws.settings(), old, new, blocked)


def text_in_reading_order(ws: Workspace, task_id: int, changes: Changes, text: str) -> str:
    from mux.git.patch import in_order

    old, new = changes.old, changes.new
    return in_order(ws.git, old, new, text, in_reading_order(ws, task_id, old, new))


def warnings_on(ws: Workspace, changes: Changes) -> list[str]:
    """A line for each file that may weaken a test. Without one, the diff is not even parsed."""
    from mux.evidence.suite import SuiteChange

    config = ws.settings()
    signs = SuiteChange(ws.git, changes.old, changes.new, config.test_paths, config.check).signs
    return [f"{one_line(path)}: {', '.join(signs.remarks_on(path))}" for path in signs.paths]


def notes_on(ws: Workspace, diff: TaskDiff) -> Notes:
    from mux.review import comment_places

    unsent, work = ws.board.comments.of_task(diff.task_id), diff.changes
    placed = comment_places.followed(ws.git, unsent, work.old, work.new)
    return Notes(ws.board.seen_files.of_task(diff.task_id), tuple(placed))


def widened(ws: Workspace, sides: tuple[str, str], file: FileChange, lines: int) -> FileChange:
    """A file of the diff of those commits, with that many unchanged lines round each hunk."""
    from mux.git.patch import with_context

    return with_context(ws.git, *sides, file, lines)
