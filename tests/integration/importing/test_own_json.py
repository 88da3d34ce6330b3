"""Importing mux's own JSON."""

import json

import pytest

from mux.errors import BadInput
from mux.importing import importer
from mux.model import USER, State
from mux.views import schema

pytestmark = pytest.mark.usefixtures("each_database")


def load(ws, entries):
    proposal = importer.propose(ws, USER, json.dumps(entries), None)
    added = importer.accept(ws, ws.config(), USER, proposal)
    by_id = {card.task.id: card for card in ws.board.cards()}
    return [by_id[task.id] for task in added]


def test_json_gives_every_field_and_orders_entries_by_their_ids(ws, add):
    on_board = add()
    fields = {"title": "T", "prompt": "P", "priority": 2, "labels": ["ui"], "paths": ["*.py"]}
    fields |= {"accept": ["It works"], "role": "coder", "agent": "claude", "model": "m"}
    first, second = load(
        ws,
        [
            {**fields, "after": ["later", on_board]},
            {"id": "later", "description": "Q", "acceptance": "One", "backlog": True},
        ],
    )
    assert schema.Task.of(first).items() >= fields.items()
    assert list(first.after) == [on_board, second.task.id]
    assert (second.task.accept, second.task.state) == (["One"], State.BACKLOG)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"agent": "nobody"}, "entry 2: there is no agent named `nobody`"),
        ({"base": "nowhere"}, "entry 2: there is no branch `nowhere`"),
        ({"after": [2]}, "entry 2: there is no task 2"),
        ({"prompt": "a\0b"}, "entry 2: the prompt holds a NUL"),
        ({"prompt": "a\ud800"}, "entry 2: .*(UTF-8|string)"),
        ({"prompt": "x" * (2**20 + 1)}, "entry 2: the prompt is larger than 1 MB"),
        ({"priority": 10**30}, "entry 2: that priority is too large"),
        ({"id": "b", "after": ["a"]}, "cycle: (a after b after a|b after a after b)"),
    ],
)
def test_one_bad_entry_adds_nothing(ws, bad, message):
    first = {"id": "a", "prompt": "A", "after": ["b"] if "id" in bad else []}
    with pytest.raises(BadInput, match=message):
        load(ws, [first, {"prompt": "B"} | bad])
    assert (ws.board.cards(), ws.board.events.since()) == ([], [])


@pytest.mark.timeout(600)  # On PostgreSQL it takes some 100,000 round trips.
@pytest.mark.e2e  # A load test.
def test_a_chain_of_10000_tasks_is_imported(ws):
    entries = [{"id": n, "prompt": f"Task {n}", "after": [n - 1][:n]} for n in range(10_000)]
    assert list(load(ws, entries)[-1].after) == [9_999]
    assert list(dict(ws.board.tasks.ready())) == [1]
