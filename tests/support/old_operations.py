"""Operations as they were stored before they had a kind, and a check of their migration."""

import json
from contextlib import closing

from mux.db import database
from mux.db.migrations import MIGRATIONS
from mux.model import State
from mux.model import operations as kinds
from mux.model.operations import NewWorktree, Saved

SAVED = vars(Saved(1, "/w", "/g", "mux/1", "tip", "work", "fork"))
HELD = {"was": "review", "holder": None}
MADE = {"branch": "b", "worktree": "/w", "fork": "f"}
START = {"run": 1, "previous": None, "agent": None, "options": {"model": None, "agent_args": []}}
MOVE = {"target": "main", "span": ["a", "b"], "before": "a", "after": "b"}
NO_MOVE = {"target": None, "span": [None, None], "before": None, "after": None}
KILLED = {"failed": "the start was interrupted"}
CARD = {"base": "main", "merge_commit": None}
TRICKY = 'a file named "into": or "pull": or "target": "x"'
PULL = {
    "pull": "url",
    "base": "o/main",
    "commit": "c",
    "whole": True,
    "before": None,
    "after": None,
}
REWRITE = {"fork": "f", "tip": "t", "old": "o", "new": "n", "heads": ["h"], "head": "h", "text": ""}
STORED = [
    (kinds.Start, "start", START | HELD | {"made": MADE, "branched": False} | KILLED),
    (kinds.Merge, "merge", MOVE | HELD | {"landing": 1, "notes": [TRICKY], "card": CARD}),
    (kinds.Discard, "discard", HELD | {"along": 9, "left": True, "saved": SAVED}),
    (kinds.MergeUndo, "undo", {"undoes": 2} | MOVE),
    (kinds.Restore, "undo", {"undoes": 3, "branch": TRICKY} | NO_MOVE),
    (
        kinds.ParentMerge,
        "merge",
        HELD | {"into": None, "unasked": True, "before": None, "after": None},
    ),
    (kinds.ParentMergeUndo, "undo", {"into": 1, "undoes": 6, "span": ["a", "b"]}),
    (kinds.PullMerge, "merge", PULL | HELD),
    (kinds.Sync, "sync", REWRITE | {"own": None, "written": True}),
    (kinds.Rewind, "rewind", REWRITE | {"told": False, "reopened": True}),
    (kinds.Drop, "drop", {"paths": ["a"], "work": "w", "base": "b"}),
    (kinds.Takeover, "adopt", {"home": SAVED, "goes_on": True, "for_review": False}),
    (kinds.Rescue, "rescue", {"run": {"token": "t", "pid": 1, "started": 2.0}, "unbuilt": SAVED}),
]


def assert_they_get_their_kinds(monkeypatch, open_board):
    earlier = list(MIGRATIONS.items())[: list(MIGRATIONS).index("kinds_of_operation")]
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", dict(earlier))
        with closing(open_board()) as board:
            board._db.query(
                "INSERT INTO tasks (id, state, priority, created_at, state_at, yolo, read_only,"
                " agent_args, title, labels, paths, accept, prompt)"
                " VALUES (1, 'done', 0, 0, 0, 0, 0, '[]', '', '[]', '[]', '[]', '')"
            )
            for _, action, facts in STORED:
                board._db.query(
                    "INSERT INTO operations (task_id, action, actor, state, created_at, facts)"
                    " VALUES (1, ?, 'user', 'done', 0, ?)",
                    (action, json.dumps(facts)),
                )
    with closing(open_board()) as board:
        found = board.operations.of_task(1)
        assert [(type(op), op.action) for op in found] == [row[:2] for row in STORED]
        assert set(map(type, found)) == set(kinds.KINDS.values()) - {kinds.Import}
        start, _, discard, *_ = found
        assert (start.made, start.branched, start.interrupted) == (NewWorktree(**MADE), None, True)
        assert (discard.to_restore, discard.along) == (Saved(**SAVED), 9)
        assert discard.was is State.REVIEW
        board.operations.save(*found)
        assert board.operations.of_task(1) == found
        assert board.operations.of_kind(kinds.Move, 1) == [found[1], found[3]]
