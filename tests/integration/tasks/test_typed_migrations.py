"""Sentences and columns that an older mux stored get their types, on both databases."""

import json
from itertools import takewhile
from unittest.mock import patch

import pytest

from mux.db.migrations import MIGRATIONS
from mux.model import Cause, Drift, FeedbackKind, Flag, FlagKind, RecoveryAction, RecoveryAttempt
from mux.model.runs import DRIFT_TEXTS
from mux.review import drop
from mux.util.text import one_line
from mux.workspace import Workspace

pytestmark = pytest.mark.usefixtures("each_database")
SENTENCES = {
    'asks: Is "a\\b" right?': FlagKind.QUESTION,
    "finished with no changes": FlagKind.AGENT,
    "the compaction has not ended after 5m": FlagKind.COMPACTION_HUNG,
    "a message may not have arrived: tmux\nfailed": FlagKind.MESSAGE,
    "the start failed: no": FlagKind.START_FAILED,
    "the start was interrupted": FlagKind.START_INTERRUPTED,
    "cannot finish an interrupted operation: no": FlagKind.RECOVERY,
    "its last changes were never pushed, and have stayed": FlagKind.UNPUSHED,
    "not merged unattended: no": FlagKind.NOT_MERGED,
    "the review could not go on: no": FlagKind.NOT_REVIEWED,
    "not taken in: no": FlagKind.NOT_COLLECTED,
    "has conflicts in a": FlagKind.CONFLICTS,
    "the review needs you: split": FlagKind.REVIEW_STOPPED,
    "it was closed and brought back, so it waits for `mux merge`": FlagKind.UNDONE,
    "u was merged into b, but the task has changed since: `mux pr 1`": FlagKind.PULL_OUTDATED,
    "u was closed: `mux pr 1` opens another": FlagKind.PULL_CLOSED,
    "your checkout does not follow: no": FlagKind.TRY_STUCK,
}


class OldBoard:
    """A board from before the migration `typed_flags`."""

    def __init__(self, repo, later):
        self._repo, self._later = repo, later
        self.board = Workspace.open(repo).board

    def insert(self, table, **columns):
        marks = ", ".join("?" * len(columns))
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks}) RETURNING id"
        return self.board._db.query(sql, [*columns.values()])[0][0]

    def task(self, **columns):
        numbers = dict.fromkeys(("priority", "created_at", "state_at", "yolo", "read_only"), 0)
        lists = dict.fromkeys(("agent_args", "labels", "paths", "accept"), "[]")
        texts = {"state": "review", "title": "", "prompt": ""}
        return self.insert("tasks", **numbers, **lists, **texts, **columns)

    def landing(self, task, **columns):
        texts = dict.fromkeys(("actor", "target", "fork", "snapshot", "message"), "")
        return self.insert("landings", task_id=task, created_at=0, time_limit=0, **texts, **columns)

    def run(self, **columns):
        texts = dict.fromkeys(("agent", "host", "token"), "")
        return self.insert(
            "runs", task_id=self.task(), started_at=0, status_at=0, **texts, **columns
        )

    def upgrade(self):
        self.board.close()
        MIGRATIONS.update(self._later)
        self.board = Workspace.open(self._repo).board
        return self.board


@pytest.fixture
def old(box, each_database):
    earlier = dict(takewhile(lambda item: item[0] != "typed_flags", MIGRATIONS.items()))
    later = {name: sql for name, sql in MIGRATIONS.items() if name not in earlier}
    with patch.dict(MIGRATIONS, earlier, clear=True):
        yield (made := OldBoard(box.repo, later))
        made.board.close()


def test_a_sentence_becomes_a_flag_of_its_kind(old):
    tasks, plain = {old.task(attention=text): text for text in SENTENCES}, old.task()
    result = "the check failed\n" + "with  many words " * 30
    failed, overwritten = (
        old.task(attention=one_line(result)),
        old.task(attention="was interrupted"),
    )
    row = old.landing(failed, exit_code=5, result=result)
    old.landing(overwritten, exit_code=5, result=result)
    get = old.upgrade().tasks.get
    for task, text in tasks.items():
        assert get(task).flags == [Flag(SENTENCES[text], text)]
    assert get(plain).flags == []
    assert get(failed).flags == [Flag(FlagKind.LANDING_FAILED, one_line(result), row)]
    assert get(overwritten).flags == [Flag(FlagKind.AGENT, "was interrupted")]


def test_a_landing_gets_its_state_and_its_task_the_count_of_rounds(old):
    columns = {
        "queued": {},
        "landed": {"exit_code": 0},
        "checked": {"exit_code": 0, "lands": 0},
        "failed": {"exit_code": 4},
        "cancelled": {"exit_code": 1, "result": "the landing was cancelled"},
        "sent back": {"exit_code": 5, "returned_at": 1, "rounds": 1},
    }
    rows = {state: old.landing(task := old.task(), **own) for state, own in columns.items()}
    subtask = old.task(parent=task)
    for each in (task, task, subtask):
        old.insert("events", task_id=each, at=0, actor="", kind="sent back", text="")
    board = old.upgrade()
    assert [board.landings.get(row).state for row in rows.values()] == [*rows]
    assert board.tasks.get(task).rounds[FeedbackKind.LANDING] == 2
    assert board.tasks.get(subtask).rounds[FeedbackKind.CONFLICT] == 1


def test_reasons_and_recovery_attempts_get_their_types(old):
    reasons = {
        "waits for its background work": Cause.BACKGROUND,
        "stalled: no output": Cause.STALLED,
        "retries by itself: its screen shows a rate limit": Cause.LIMIT_ON_SCREEN,
        "stopped by `mux down`": Cause.SHUT_DOWN,
        "stopped": None,
    }
    runs = [old.run(status="idle", reason=reason) for reason in reasons]
    drifting = old.run(status="idle", drift=json.dumps([*DRIFT_TEXTS.values()]))
    task = old.task(remedies='["restart claude", "failover claude", "fresh codex"]')
    board = old.upgrade()
    assert [board.runs.get(run).cause for run in runs] == [*reasons.values()]
    assert board.runs.get(drifting).drift == [*Drift]
    assert board.tasks.remedies(task) == [
        RecoveryAttempt(RecoveryAction.RESTART, "claude"),
        RecoveryAttempt(RecoveryAction.FAILOVER, "claude"),
        RecoveryAttempt(RecoveryAction.FRESH, "codex"),
    ]


def test_a_comment_that_mux_wrote_gets_its_source(old):
    task = old.task()
    texts = dict.fromkeys(("tree", "fork", "snapshot", "asked"), "")
    review = old.insert(
        "reviews", task_id=task, reviewers="[]", quorum=1, binding=1, started_at=0, **texts
    )
    said = {"kind": "bug", "severity": "major", "line": 0, "reviewers": "[]", "messages": "[]"}
    for number in (1, 12):
        old.insert("findings", review_id=review, number=number, **said)
    for text in (drop.NOTE, "A reviewer's finding, F1 major bug:", "Mine"):
        old.insert("comments", task_id=task, path="", line=0, removed=0, quote="", text=text)
    found = [(c.is_drop_note, c.review, c.finding) for c in old.upgrade().comments.of_task(task)]
    assert found == [(True, None, None), (False, review, 1), (False, None, None)]
