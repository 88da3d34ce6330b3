"""Messages on their way to agents."""

import time

from mux.board.database import Database
from mux.board.journal import Events
from mux.board.table import Table
from mux.model import SUPERVISOR, Actor, Delivery, Message, Purpose
from mux.text import one_line

PENDING = "state IN ('queued', 'sending')"


class Outbox(Table[Message]):
    name, record = "messages", Message

    def __init__(self, db: Database, events: Events) -> None:
        super().__init__(db)
        self._events = events

    def add(self, task_id: int, sender: Actor, purpose: Purpose, text: str) -> Message:
        with self._db.transaction():
            self._events.add(task_id, sender, "message", f"queued: {one_line(text, 80)}")
            return self.insert(
                task_id=task_id,
                sender=sender.name,
                purpose=purpose,
                text=text,
                state=Delivery.QUEUED,
                created_at=time.time(),
            )

    def pending(self, task_id: int) -> list[Message]:
        """In the order of delivery: one under way, then mux's own, then the oldest."""
        order = "state = 'queued', purpose = 'text', id"
        return self._select(f"{PENDING} AND task_id = ? ORDER BY {order}", task_id)

    def tasks_with_pending(self) -> set[int]:
        return {row[0] for row in self._db.query(f"SELECT task_id FROM messages WHERE {PENDING}")}

    def of_task(self, task_id: int) -> list[Message]:
        return self._select("task_id = ? ORDER BY id", task_id)

    def advance(self, message: Message, state: Delivery, note: str = "") -> bool:
        """Move a message on, unless someone else has since it was read."""
        with self._db.transaction():
            if not self._db.query(
                "UPDATE messages SET state = ?, note = ? WHERE id = ? AND state = ? RETURNING id",
                (state, note, message.id, message.state),
            ):
                return False
            if state is not Delivery.SENDING:
                why = f" ({note})" if note else ""
                text = f"{state}{why}: {one_line(message.text, 80)}"
                self._events.add(message.task_id, SUPERVISOR, "message", text)
        message.state, message.note = state, note
        return True

    def hold(self, task_id: int, why: str) -> None:
        """Say why the queued messages wait."""
        for message in self.pending(task_id):
            if message.state is Delivery.QUEUED and message.note != why:
                self.update(message.id, note=why)

    def drop(self, task_id: int, note: str, *purposes: Purpose) -> None:
        """Give up on the queued messages with those purposes."""
        for message in self.pending(task_id):
            if message.state is Delivery.QUEUED and message.purpose in purposes:
                self.advance(message, Delivery.DROPPED, note)
