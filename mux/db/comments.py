"""The user's notes on work under review: comments not yet sent, and the files seen."""

from collections.abc import Iterable

from mux.db.database import Database
from mux.db.table import Table
from mux.model import Comment


class Comments(Table[Comment]):
    name, record = "comments", Comment

    def of_task(self, task_id: int) -> list[Comment]:
        return self._select("task_id = ? ORDER BY path, line, id", task_id)

    def delete(self, comments: Iterable[Comment]) -> None:
        with self._db.transaction():
            for comment in comments:
                self._db.query("DELETE FROM comments WHERE id = ?", (comment.id,))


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
