"""Starts, deliveries and migrations, killed at each step. Landing has tests of its own."""

import itertools
import shutil
import sqlite3
from contextlib import closing

import pytest

from mux.admin import repair, shutdown
from mux.db import Board, database
from mux.db.migrations import MIGRATIONS
from mux.merge import discards, recovery
from mux.model import USER, Delivery, Purpose, Spec, State, Status
from mux.supervisor.poller import Poller
from mux.views.schema import Task
from mux.workspace import Workspace
from tests.support.faults import killed_at, strides
from tests.support.waiting import until


@pytest.fixture
def unsupervised(monkeypatch):
    """So that the test alone decides who recovers, and when."""
    monkeypatch.setattr(Workspace, "wake_supervisor", lambda _: None)


@pytest.mark.parametrize("stride", strides(4))
def test_a_killed_start_leaves_one_agent_or_nothing(box, core, unsupervised, stride):
    core.script("echo precious >work")
    ws, outcomes = core.ws, set()
    for step in itertools.count(0, stride):
        task, before = core.add(), {*core.traces()} - {ws.area}
        killed = killed_at(step, ws.board, lambda task=task: core.start(task))
        recovery.recover(ws)
        outcomes.add(state := core.card(task).task.state)
        if state is State.TODO:
            assert {*core.traces()} - {ws.area} == before
            assert not core.card(task).task.claimed_by
            core.start(task)
        card = core.card(task)
        until((ws.area / card.task.worktree / "work").exists)
        assert (core.pids(task), ws.board.operations.open()) == ([card.run.pid], [])
        assert box.git("status", "--porcelain", cwd=card.task.worktree) == "?? work"
        discards.discard(ws, USER, task)
        shutdown.down(ws, USER)
        until(lambda: not box.processes(), explain=box.processes)
        if not killed:
            break
    assert outcomes == {State.TODO, State.DOING}
    assert step > 20


class AtOnce(set):
    """In the place of the supervisor's threads."""

    def start(self, _, work):
        work()


@pytest.mark.parametrize("stride", strides(2))
def test_a_killed_delivery_arrives_once_or_is_shown_as_in_doubt(box, unsupervised, stride):
    agent, ws = box.agent("claude"), Workspace.open(box.repo)
    task, board = box.new("--title", "Listen"), ws.board
    shutdown.end_supervisor(ws)

    def attend_until(condition):
        attendance = Poller(ws, AtOnce())

        def after_a_round():
            attendance.observe(board.runs.live(), board.outbox.tasks_with_pending(), ws.config())
            return condition()

        until(after_a_round, "the agent to rest", explain=lambda: Task.of(board.card(task)))

    def is_at_rest():
        card = board.card(task)
        return card.status is Status.IDLE and not card.queued

    attend_until(is_at_rest)
    fates = set()
    for step in itertools.count(0, stride):
        message = board.outbox.add(task, USER, Purpose.TEXT, f"Message {step}.")
        killed = killed_at(step, board, lambda: attend_until(is_at_rest))
        attend_until(is_at_rest)
        fates.add(fate := board.outbox.get(message.id).state)
        arrivals = agent.messages().count(message.text)
        assert arrivals == 1 if fate is Delivery.DELIVERED else arrivals <= 1
        assert fate is Delivery.DELIVERED or "may not have arrived" in board.card(task).attention
        if not killed:
            break
    assert Delivery.DELIVERED in fates
    assert step > 6


def schema(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT name, sql FROM sqlite_master ORDER BY name").fetchall()


@pytest.mark.parametrize("stride", strides(9))
@pytest.mark.parametrize("applied", [0, 1], ids=["a new board", "the oldest board"])
def test_a_killed_migration_is_done_by_the_next_command(box, monkeypatch, applied, stride):
    with closing(Board(box.root / "whole.db")) as board:
        board.tasks.add(Spec(title="Old"), State.TODO, USER)
    old = box.root / "old"
    old.mkdir()
    if applied:
        with monkeypatch.context() as patch:
            patch.setattr(database, "MIGRATIONS", dict([*MIGRATIONS.items()][:applied]))
            Board(old / "board.db").close()
        with closing(sqlite3.connect(old / "board.db")) as board, board:
            board.execute("ATTACH ? AS whole", (str(box.root / "whole.db"),))
            columns = "SELECT name FROM pragma_table_info('tasks', ?)"
            shared = board.execute(f"{columns} INTERSECT {columns}", ("main", "whole"))
            names = ", ".join(name for (name,) in shared)
            board.execute(f"INSERT INTO tasks ({names}) SELECT {names} FROM whole.tasks")
    for step in itertools.count(0, stride):
        path = shutil.copytree(old, box.root / f"board-{step}") / "board.db"
        killed = killed_at(step, None, lambda path=path: Board(path))
        with closing(Board(path)) as board:
            board.tasks.add(Spec(title="New"), State.TODO, USER)
            assert [card.task.title for card in board.cards()] == ["Old"] * applied + ["New"]
        assert schema(path) == schema(box.root / "whole.db")
        if not killed:
            break
    assert step > len(MIGRATIONS)


def test_a_killed_repair_can_be_repeated(box):
    box.add("Kept")
    ws = Workspace.open(box.repo)
    for step in itertools.count():
        (ws.state / "board.db").write_bytes(b"not a database" * 1000)
        killed = killed_at(step, None, lambda: repair.repair(ws))
        repair.repair(ws)
        with closing(Board(ws.state / "board.db")) as board:
            assert [card.task.title for card in board.cards()] == ["Kept"]
        if not killed:
            break
    assert step > 5
