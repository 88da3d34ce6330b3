"""Notes and handoffs."""

import time
from collections.abc import Sequence

from mux.db.database import Database, placeholders
from mux.db.journal import Events
from mux.db.pulls import STACKABLE
from mux.db.table import Table
from mux.db.texts import Texts
from mux.model import USER, Actor, Handoff, Kind, Note
from mux.util.text import one_line


class Notes(Table[Note]):
    name, record = "notes", Note

    def __init__(self, db: Database, events: Events, texts: Texts) -> None:
        super().__init__(db)
        self._events, self._texts = events, texts

    def add(self, scope: str, author: Actor, text: str, *, confined: bool) -> Note:
        """Add a note, or return an identical one in that scope, so that a retry is harmless.

        The user's note is never replaced by an agent's identical one, since a brief only quotes
        those.
        """
        with self._db.transaction():
            same = "scope = ? AND text = ? AND confined <= ? AND (author = ? OR ? = 1)"
            if kept := self._first(same, scope, text, confined, USER.name, author != USER):
                return kept
            self._events.add(author.task, author, "note", f"{scope}: {one_line(text, 80)}")
            note = self.insert(
                scope=scope,
                author=author.name,
                task_id=author.task,
                confined=confined,
                created_at=time.time(),
                text=text,
            )
            self._texts.put(Kind.NOTE, note.id, text, author.task)
        return note

    def within(self, scopes: Sequence[str] | None = None) -> list[Note]:
        """The notes in these scopes, or all notes, oldest first."""
        if scopes is None:
            return self.all()
        return self._select(f"scope IN ({placeholders(scopes)}) ORDER BY id", *scopes)

    def remove(self, note: Note, actor: Actor) -> None:
        with self._db.transaction():
            self._db.query("DELETE FROM notes WHERE id = ?", (note.id,))
            self._texts.remove(Kind.NOTE, note.id)
            self._events.add(note.task_id, actor, "note", f"removed note {note.id}")


class Handoffs(Table[Handoff]):
    name, record = "handoffs", Handoff

    def __init__(self, db: Database, texts: Texts) -> None:
        super().__init__(db)
        self._texts = texts

    def of(self, task_id: int) -> Handoff:
        return self.find(task_id) or Handoff(id=task_id)

    def put(self, task_id: int, **columns: object) -> None:
        with self._db.transaction():
            self._db.query("INSERT INTO handoffs (id) VALUES (?) ON CONFLICT DO NOTHING", [task_id])
            self.update(task_id, **columns)
            left = self.get(task_id)
            lines = [left.summary, *left.assumptions, *left.open_issues]
            lines += sorted({path for paths in left.landed.values() for path in paths})
            self._texts.put(Kind.HANDOFF, task_id, "\n".join(lines), task_id)

    def add_round(self, task_id: int, fork: str, files: Sequence[str]) -> None:
        """Record the files of a landed round. Landing it again after an undo replaces them."""
        with self._db.transaction():
            self.put(task_id, landed=self.of(task_id).landed | {fork: list(files)})

    def before(self, task_id: int) -> list[int]:
        """A task's finished dependencies: direct before indirect, each group newest first."""
        rows = self._db.query(
            "WITH RECURSIVE earlier (id) AS (SELECT after_id FROM dependencies WHERE task_id = ?"
            " UNION SELECT after_id FROM dependencies JOIN earlier ON task_id = earlier.id)"
            " SELECT id FROM tasks WHERE id IN (SELECT id FROM earlier)"
            f" AND (state = 'done' OR id IN {STACKABLE})"
            " ORDER BY id IN (SELECT after_id FROM dependencies WHERE task_id = ?) DESC,"
            " state_at DESC, id DESC",
            (task_id, task_id),
        )
        return [row[0] for row in rows]
