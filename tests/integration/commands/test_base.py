"""What every command has: a name, a permission and one preamble."""

import pkgutil
from importlib import import_module
from threading import Event

import pytest

import mux.commands
from mux.commands import cards, moves, stop, undo
from mux.commands.base import BY_NAME
from mux.commands.clients import Call, Caller
from mux.commands.context import Context
from mux.errors import NotAllowed
from mux.mcp import tools
from mux.model import USER, Actor, Spec, State

MODULES = [
    import_module(f"mux.commands.{found.name}")
    for found in pkgutil.iter_modules(mux.commands.__path__)
]
ONLY_FOR_THE_USER = """
    add.race answer answer.key autostart check comment comment.edit comments.send diff.file_seen
    discard drop drop.paths findings.dismiss findings.forward findings.send gc hand_over init
    init.try merge merge.confirm merge.enqueue merge.request pick plan plan.accept pr.feedback
    pr.status purge purge.preview reorder review review.request rewind run serve setup start.racer
    stop sync sync.all team.start trust trust.pending try try.off undo undo.one
"""
"""The core trusts its caller, so only their declarations refuse an agent."""


def test_no_two_commands_share_a_name():
    kind = type(stop.stop)
    declared = {value for m in MODULES for value in vars(m).values() if isinstance(value, kind)}
    assert declared == {*BY_NAME.values()}


def test_a_call_names_the_task_that_it_acts_on():
    assert stop.stop.task_of((7,), {}) == stop.stop.task_of((), {"task_id": 7}) == 7
    assert undo.undo.task_of((7,), {}) is None


@pytest.mark.parametrize("agent", [Actor("task 1", 1), Actor("zed", outside=True)])
def test_an_agent_is_refused_before_anything_runs(ws, agent):
    users = {name: command for name, command in BY_NAME.items() if command.user_only}
    assert users.keys() >= {*ONLY_FOR_THE_USER.split()}
    for command in users.values():
        with pytest.raises(NotAllowed, match=f"an agent may not {command.user_only}"):
            command(Context(ws, agent))


def test_an_agent_cannot_discard_a_card_by_moving_it(ws):
    task = cards.add(Context(ws, USER), Spec(title="A")).id
    with pytest.raises(NotAllowed, match="may not discard"):
        moves.move(Context(ws, Actor("zed", outside=True)), task, State.DISCARDED)


def test_a_request_recovers_once_and_only_for_a_command_that_asks_for_it(ws, mocker):
    recoveries, ctx = mocker.spy(ws.board.timers, "catch_up"), Context(ws, USER)
    task = cards.add(ctx, Spec(title="A")).id
    assert recoveries.call_count == 0
    for state in (State.BACKLOG, State.TODO):
        moves.move(ctx, task, state)
    assert recoveries.call_count == 1


@pytest.mark.parametrize(("tool", "recovers"), [("claim", 1), ("board", 0)])
def test_a_tool_that_changes_things_recovers_first(ws, mocker, tool, recovers):
    cards.add(Context(ws, USER), Spec(title="A"))
    recoveries = mocker.spy(Context, "recovered")
    tools.BY_NAME[tool].called({}, Call(Caller(ws, Actor("zed", outside=True)), Event()))
    assert recoveries.call_count == recovers
