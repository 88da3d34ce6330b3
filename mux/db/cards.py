"""Reads cards with a fixed number of queries, however many there are."""

import json
from collections.abc import Sequence

from mux.db.database import Database
from mux.db.journal import order_key
from mux.db.leases import LOST
from mux.db.outbox import PENDING
from mux.db.pulls import STACKABLE
from mux.db.reviews import read_reviews
from mux.db.table import decode
from mux.model import (
    Card,
    Delivery,
    Message,
    PredictedConflict,
    Pull,
    Purpose,
    Run,
    State,
    Task,
    TryOrder,
    Verdict,
)
from mux.util import globs

_LIVE = "(SELECT id FROM tasks WHERE worktree IS NOT NULL)"
_NEWEST = "SELECT max(id) FROM reviews WHERE task_id = tasks.id"
_REVIEW = f"coalesce(({_NEWEST} AND tree = tasks.tree AND fork = measured_from), ({_NEWEST}))"


def read_cards(db: Database, where: str, values: Sequence[object]) -> list[Card]:
    chosen = f"FROM tasks WHERE {where}"
    with db.transaction(write=False):
        tasks = db.query(f"SELECT * {chosen}", values)
        runs = db.query(f"SELECT * FROM runs WHERE id IN (SELECT run_id {chosen})", values)
        edges = db.query(
            "SELECT task_id, after_id, state FROM dependencies JOIN tasks ON id = after_id"
            f" WHERE task_id IN (SELECT id {chosen}) ORDER BY after_id",
            values,
        )
        queued = db.query(f"SELECT * FROM messages WHERE {PENDING} ORDER BY id")
        for_user = db.query(
            "SELECT task_id, state, open, peer, CASE WHEN open = 1 THEN text END FROM messages"
            " WHERE state IN ('unread', 'paused') ORDER BY id"
        )
        verdicts = db.query(
            f"SELECT * FROM verdicts WHERE (task_id, tree) IN (SELECT id, tree {chosen})"
            " ORDER BY id",
            values,
        )
        reviews = read_reviews(db, f"id IN (SELECT {_REVIEW} {chosen})", values)
        clashes = db.query(
            f"SELECT * FROM clashes WHERE files != '[]' AND task_id IN {_LIVE}"
            f" AND coalesce(other_id, task_id) IN {_LIVE} ORDER BY task_id, other_id NULLS FIRST"
        )
        unmerged = db.query(
            "SELECT id, parent, paths FROM tasks WHERE state IN ('doing', 'review')"
            " AND paths != '[]' ORDER BY id"
        )
        children = db.query(
            f"SELECT id, parent, state, report FROM tasks WHERE parent IN (SELECT id {chosen})"
            " ORDER BY id",
            values,
        )
        pulls = db.query(
            f"SELECT * FROM pulls WHERE url IS NOT NULL AND id IN (SELECT id {chosen})", values
        )
        carrying = {row[0] for row in db.query(f"SELECT id FROM {STACKABLE} AS carrying")}
        racing = db.query(
            "SELECT id, race FROM tasks WHERE race IS NOT NULL"
            " AND state NOT IN ('done', 'discarded') ORDER BY race, id"
        )
        trials = db.query("SELECT value FROM orders WHERE name = ?", (order_key(db, TryOrder),))
        lost = {row[0] for row in db.query(LOST)} if db.machine else set()
    cards = {task.id: Card(task, None, {}, 0) for task in decode(db, Task, tasks)}
    for run in decode(db, Run, runs):
        cards[run.task_id].run = run
    for task_id, after_id, state in edges:
        cards[task_id].after[after_id] = State(state)
        cards[task_id].carrying += [after_id] * (after_id in carrying)
    for pull in decode(db, Pull, pulls):
        cards[pull.id].pull = pull
    for task_id in cards.keys() & {json.loads(row[0])["task"] for row in trials}:
        cards[task_id].tried = True
    for message in decode(db, Message, queued):
        if card := cards.get(message.task_id):
            card.queued += 1
            is_waiting = message.purpose is Purpose.TEXT and message.state is Delivery.QUEUED
            card.queued_messages += [message] * is_waiting
    for task_id, state, is_open, peer, text in for_user:
        if (card := cards.get(task_id)) is None:
            continue
        if state == Delivery.PAUSED:
            card.paused_with += [peer] * (peer not in card.paused_with)
        elif is_open:
            card.question = card.question or " ".join(text[:300].split())
        else:
            card.unread += 1
    for verdict in decode(db, Verdict, verdicts):
        cards[verdict.task_id].verdict = verdict
    for review in reviews:
        cards[review.task_id].review = review
    for clash in decode(db, PredictedConflict, clashes):
        for task_id in cards.keys() & clash.tasks:
            cards[task_id].clashes.append(clash)
    for task_id, parent, state, report in children:
        cards[parent].children[task_id] = State(state)
        cards[parent].awaited += [task_id] * (report is None)
    areas = [(task_id, parent, json.loads(paths)) for task_id, parent, paths in unmerged]
    for card in cards.values():
        card.is_lost = card.task.machine in lost and card.task.machine != db.machine
        if card.task.race:
            card.racers = [i for i, race in racing if race == card.task.race and i != card.task.id]
        if card.task.state is State.TODO and (own := card.task.paths):
            card.overlaps = [
                other
                for other, parent, paths in areas
                if parent == card.task.parent and other not in card.racers
                if globs.overlap(own, paths)
            ]
    return [cards[task_id] for task_id in sorted(cards)]
