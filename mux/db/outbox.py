"""Messages on their way to agents and to the user, and the threads that they form."""

import time

from mux.db.database import Database
from mux.db.journal import Events
from mux.db.runs import Runs
from mux.db.table import Table
from mux.db.texts import Texts
from mux.model import SUPERVISOR, Actor, Delivery, Kind, Message, NoteKind, Purpose
from mux.util.text import one_line

PENDING = "state IN ('queued', 'sending')"
_IS_CHAT = "purpose IN ('text', 'to user')"
_BETWEEN = "(task_id = ? AND peer = ? OR task_id = ? AND peer = ?)"
_REACHED_AGENT = "state IN ('sending', 'delivered', 'in doubt')"


class Outbox(Table[Message]):
    name, record = "messages", Message

    def __init__(self, db: Database, events: Events, texts: Texts) -> None:
        super().__init__(db)
        self._events, self._texts = events, texts

    def add(
        self, task_id: int, sender: Actor, purpose: Purpose, text: str, **columns: object
    ) -> Message:
        peer = sender.task if purpose is Purpose.TEXT else None
        with self._db.transaction():
            message = self.insert(
                task_id=task_id,
                sender=sender.name,
                purpose=purpose,
                text=text,
                created_at=time.time(),
                **{"state": Delivery.QUEUED, "peer": peer} | columns,
            )
            self._log(message, sender)
            if purpose in (Purpose.TEXT, Purpose.TO_USER) and message.state is not Delivery.DROPPED:
                self._texts.put(Kind.MESSAGE, message.id, message.body, peer or task_id)
        return message

    def pending(self, task_id: int) -> list[Message]:
        """Undelivered messages, in order: the one being sent, mux's own, urgent ones, the rest."""
        order = "state = 'queued', purpose = 'text', urgent = 0, id"
        return self._select(f"{PENDING} AND task_id = ? ORDER BY {order}", task_id)

    def tasks_with_pending(self) -> set[int]:
        return {row[0] for row in self._db.query(f"SELECT task_id FROM messages WHERE {PENDING}")}

    def advance(
        self, message: Message, state: Delivery, note: str = "", *, actor: Actor = SUPERVISOR
    ) -> bool:
        """Set a message's state. Returns False if the state has changed since it was read."""
        with self._db.transaction():
            if not self._db.query(
                "UPDATE messages SET state = ?, note = ?, note_kind = NULL"
                " WHERE id = ? AND state = ? RETURNING id",
                (state, note, message.id, message.state),
            ):
                return False
            message.state, message.note, message.note_kind = state, note, None
            if state in (Delivery.DROPPED, Delivery.IN_DOUBT):
                self.update(message.id, open=False)
            if state is not Delivery.SENDING:
                self._log(message, actor)
        return True

    def hold(
        self, task_id: int, why: str, kind: NoteKind | None = None, *, urgent: bool | None = None
    ) -> None:
        """Record why the task's queued messages are waiting: all, or by whether `urgent`."""
        queued = "state = 'queued' AND task_id = ? AND note != ?"
        queued += "" if urgent is None else f" AND urgent = {int(urgent)}"
        if first := self._first(queued, task_id, why):  # Most calls change nothing: take no lock.
            with self._db.transaction():
                self._update({"note": why, "note_kind": kind}, queued, task_id, why)
                self._log(self.get(first.id), SUPERVISOR)

    def drop(self, task_id: int, note: str, *purposes: Purpose) -> None:
        """Drop the task's queued and paused messages that have those purposes.

        Including `TO_USER` means that the task has ended, so questions from it and to it are
        closed.
        """
        for message in self._select("state IN ('queued', 'paused') AND task_id = ?", task_id):
            if message.purpose in purposes:
                self.advance(message, Delivery.DROPPED, note)
        if Purpose.TO_USER in purposes:
            for question in self._select("open = 1 AND task_id = ?", task_id):
                self.settle(question, f"no answer: {note}")

    def _log(self, message: Message, actor: Actor) -> None:
        why = f" ({message.note})" if message.note else ""
        what = "to the user, " if message.purpose is Purpose.TO_USER else ""
        text = f"{what}{message.state}{why}: {one_line(message.text, 80)}"
        self._events.add(message.task_id, actor, "message", text)

    # Questions

    def delivered_questions(self, task_id: int) -> list[Message]:
        """The questions that the task's agent has received and not yet answered."""
        return self._select(f"open = 1 AND {_REACHED_AGENT} AND task_id = ? ORDER BY id", task_id)

    def awaited(self) -> list[Message]:
        """The open questions between agents whose asker is still waiting."""
        return self._select("open = 1 AND peer IS NOT NULL AND awaited_until > ?", time.time())

    def await_until(self, question: Message, moment: float | None) -> None:
        """Record for how long the asker waits for the answer, or that it no longer does."""
        with self._db.transaction():
            self._count_time(question)
            self.update(question.id, awaited_until=moment)

    def _count_time(self, question: Message) -> None:
        """Count the asker's time so far, since a question to the user changes how it counts."""
        if question.purpose is Purpose.TO_USER:
            for run in (runs := Runs(self._db)).of_task(question.task_id)[-1:]:
                runs.count_time(run.id)

    def reply_to(self, question: Message) -> Message | None:
        return self._first("reply_to = ?", question.id)

    def settle(self, question: Message, note: str = "") -> None:
        """Close a question. The `note` says why no message answers it."""
        with self._db.transaction():
            self._count_time(question)
            self.update(question.id, open=False, **({"note": note} if note else {}))
            if question.state is Delivery.UNREAD:
                self.advance(question, Delivery.DELIVERED, note)
            elif note:
                self._events.add(question.task_id, SUPERVISOR, "message", note)

    def reopen(self, question: Message) -> None:
        """Open a question again, because its answer was taken back."""
        unread = {"state": Delivery.UNREAD} if question.purpose is Purpose.TO_USER else {}
        with self._db.transaction():
            self._count_time(question)
            self.update(question.id, open=True, **unread)

    def is_reachable(self, task_id: int) -> bool:
        started = "SELECT 1 FROM tasks WHERE id = ? AND state IN ('doing', 'review')"
        return bool(self._db.query(started, (task_id,)))

    # Threads

    def thread(self, task_id: int, other: int | None, limit: int) -> list[Message]:
        """The newest messages between two tasks, or a task and the user, oldest first."""
        where, values = _BETWEEN, [task_id, other, other, task_id]
        if other is None:
            where, values = f"{_IS_CHAT} AND task_id = ? AND peer IS NULL", [task_id]
        kept = "state != 'dropped' ORDER BY id DESC LIMIT ?"
        return self._select(f"{where} AND {kept}", *values, limit)[::-1]

    def latest(self, limit: int, *task_ids: int | None) -> list[Message]:
        """The newest messages that involve all these tasks, plus any awaiting the user."""
        values = [task_id for task_id in task_ids if task_id for _ in range(2)]
        whose = " AND ".join(["TRUE", *["(task_id = ? OR peer = ?)"] * (len(values) // 2)])
        newest = self._select(f"{_IS_CHAT} AND {whose} ORDER BY id DESC LIMIT ?", *values, limit)
        waiting = self._select(f"state IN ('unread', 'paused') AND {whose}", *values)
        by_id = {message.id: message for message in (*newest, *waiting)}
        return [by_id[key] for key in sorted(by_id)]

    def for_user(self, task_id: int | None = None) -> list[Message]:
        where = "state = 'unread' AND task_id = coalesce(?, task_id) ORDER BY id"
        return self._select(where, task_id)

    def paused(self, task_id: int) -> list[Message]:
        return self._select("state = 'paused' AND ? IN (task_id, peer) ORDER BY id", task_id)

    def is_paused(self, one: int, other: int) -> bool:
        return bool(self._first(f"state = 'paused' AND {_BETWEEN}", one, other, other, one))

    def first_sender(self, one: int, other: int) -> int | None:
        """The id of the task that sent the first message between the two."""
        first = self._first(f"{_BETWEEN} ORDER BY id", one, other, other, one)
        return first.peer if first else None

    def last_delivered(self, task_id: int, peer: int | None = None) -> Message | None:
        """The last message that reached the task's agent from that agent, or from any."""
        where = f"{_REACHED_AGENT} AND task_id = ? AND peer = coalesce(?, peer) ORDER BY id DESC"
        return self._first(where, task_id, peer)

    def reset_hops(self, task_id: int) -> None:
        """Reset the hop counts in all threads connected to this task, once the user joins in."""
        self._db.query(
            """WITH RECURSIVE pairs AS (SELECT DISTINCT task_id, peer FROM messages WHERE hops > 0),
            tied(id) AS (
                SELECT ? UNION
                SELECT task_id + peer - id FROM pairs JOIN tied ON id IN (task_id, peer))
            UPDATE messages SET hops = 0 WHERE hops > 0 AND task_id IN (SELECT id FROM tied)""",
            (task_id,),
        )
