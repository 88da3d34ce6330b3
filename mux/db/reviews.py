"""Reviews by agents, each with its votes and its findings."""

import time
from collections.abc import Sequence
from dataclasses import fields

from mux.db.database import Database
from mux.db.table import Table, decode
from mux.model import Finding, Review, Vote

_COLUMNS = "*, '[]' AS votes, '[]' AS findings"


def read_reviews(db: Database, where: str, values: Sequence[object]) -> list[Review]:
    """The matching reviews with their votes and findings, oldest first."""
    chosen = f"FROM reviews WHERE {where}"
    with db.transaction(write=False):
        rows = db.query(f"SELECT {_COLUMNS} {chosen}", values)
        if not rows:
            return []
        of_these = f"WHERE review_id IN (SELECT id {chosen})"
        votes = db.query(f"SELECT {Votes.selection} FROM votes {of_these} ORDER BY rowid", values)
        findings = db.query(f"SELECT * FROM findings {of_these} ORDER BY id", values)
    reviews = {review.id: review for review in decode(db, Review, rows)}
    for vote in decode(db, Vote, votes):
        reviews[vote.review_id].votes.append(vote)
    for finding in decode(db, Finding, findings):
        reviews[finding.review_id].findings.append(finding)
    return [reviews[review_id] for review_id in sorted(reviews)]


class Votes(Table[Vote]):
    name, record, selection = "votes", Vote, ", ".join(column.name for column in fields(Vote))


class Findings(Table[Finding]):
    name, record = "findings", Finding


class Reviews(Table[Review]):
    name, record, selection = "reviews", Review, _COLUMNS

    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self._votes, self.findings = Votes(db), Findings(db)

    def _select(self, where: str, *values: object) -> list[Review]:
        return read_reviews(self._db, where, values)

    def unfinished(self) -> list[int]:
        """The tasks whose review is running, or was interrupted by a kill."""
        where = f"ended_at IS NULL AND {self._db.task_is_here}"
        return [row[0] for row in self._db.query(f"SELECT task_id FROM reviews WHERE {where}")]

    def driven(self) -> list[int]:
        """The tasks in review whose review loop continues without a standing order."""
        rows = self._db.query(
            "SELECT task_id FROM reviews JOIN tasks ON tasks.id = task_id"
            f" WHERE driven = 1 AND state = 'review' AND flags = '[]' AND {self._db.here}"
        )
        return [row[0] for row in rows]

    def stop_driving(self, task_id: int | None = None) -> None:
        """Stop that task's review loop, or every loop on this machine."""
        where = f"driven = 1 AND coalesce(task_id = ?, {self._db.task_is_here})"
        self._db.query(f"UPDATE reviews SET driven = 0 WHERE {where}", (task_id,))

    def reopen(self, review_id: int) -> None:
        """Delete a review's votes. Its findings stay until replaced, to keep their numbers."""
        with self._db.transaction():
            self._db.query("DELETE FROM votes WHERE review_id = ?", (review_id,))
            self.update(review_id, ended_at=None)

    def cast(self, vote: Vote) -> None:
        """Record a vote. It counts only after `conclude`, which stores the findings."""
        with self._db.transaction():
            self._votes.insert(**vars(vote))
            self.update(vote.review_id, ended_at=None)

    def conclude(self, review_id: int, votes: Sequence[Vote], findings: Sequence[Finding]) -> None:
        with self._db.transaction():
            self.reopen(review_id)
            self._db.query("DELETE FROM findings WHERE review_id = ?", (review_id,))
            for vote in votes:
                self._votes.insert(**vars(vote) | {"review_id": review_id})
            for finding in findings:
                columns = {key: value for key, value in vars(finding).items() if key != "id"}
                self.findings.insert(**columns | {"review_id": review_id})
            self.update(review_id, ended_at=time.time())

    def call_off(self, task_id: int | None = None) -> None:
        """End unfinished reviews with no votes. Answers already received stay in the cache."""
        with self._db.transaction():
            whose = f"coalesce(task_id = ?, {self._db.task_is_here})"
            for review in self._select(f"ended_at IS NULL AND {whose}", task_id):
                self.conclude(review.id, [], review.findings)
