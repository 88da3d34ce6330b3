"""The user's notes on work under review: comments not yet sent, and the files seen."""

from collections.abc import Iterable

from mux.db.database import Database
from mux.db.journal import Events
from mux.db.table import Table
from mux.model import USER, Comment


class Comments(Table[Comment]):
    name, record = "comments", Comment
    selection = "*, 0 AS outdated"  # That is known only beside a diff.

    def __init__(self, db: Database, events: Events) -> None:
        super().__init__(db)
        self._events = events

    def of_task(self, task_id: int) -> list[Comment]:
        return self._select("task_id = ? ORDER BY path, line, id", task_id)

    def add(self, task_id: int, text: str, **columns: object) -> None:
        with self._db.transaction():
            self._log(self.insert(task_id=task_id, text=text, **columns), "added")

    def reword(self, comment: Comment, text: str) -> None:
        with self._db.transaction():
            self.update(comment.id, text=text, is_drop_note=False, finding=None)
            self._log(comment, "changed")

    def delete(self, comments: Iterable[Comment]) -> None:
        with self._db.transaction():
            for comment in comments:
                self._db.query("DELETE FROM comments WHERE id = ?", (comment.id,))
                self._log(comment, "removed")

    def _log(self, comment: Comment, what: str) -> None:
        """The event tells other screens to read the comments again."""
        self._events.add(comment.task_id, USER, "comments", f"one on {comment.path} was {what}")


class SeenFiles:
    """Files marked as read, by a digest of name and diff, so a new edit makes a file unread."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of_task(self, task_id: int) -> frozenset[str]:
        rows = self._db.query("SELECT digest FROM seen_files WHERE task_id = ?", (task_id,))
        return frozenset(row[0] for row in rows)

    def mark(self, task_id: int, digest: str, *, seen: bool) -> None:
        add = "INSERT INTO seen_files VALUES (?, ?) ON CONFLICT DO NOTHING"
        remove = "DELETE FROM seen_files WHERE task_id = ? AND digest = ?"
        self._db.query(add if seen else remove, (task_id, digest))
