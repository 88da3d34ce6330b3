"""The tables of transitions, the one writer of state, and flags."""

import re
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest

import mux
from mux.db import Board
from mux.errors import MuxError
from mux.model import USER, FlagKind, LandingEvent, LandingState, Spec, State, TaskEvent
from mux.model.states import LANDING_TRANSITIONS, TASK_TRANSITIONS
from mux.tasks import transitions


@pytest.fixture
def board(tmp_path):
    with closing(Board(tmp_path / "board.db")) as opened:
        yield opened


def add(board, state=State.TODO):
    return board.tasks.add(Spec(title="A task"), state, USER).id


def landing(board, state):
    row = dict.fromkeys(("actor", "target", "fork", "snapshot", "message"), "")
    return board.landings.insert(task_id=add(board), state=state, created_at=0, time_limit=0, **row)


@pytest.mark.parametrize("event", TaskEvent)
def test_an_event_moves_a_task_only_as_the_table_says(board, event):
    transition = TASK_TRANSITIONS[event]
    for before, to in product(State, transition.targets):
        task = add(board, before)
        if before in transition.sources:
            transitions.apply(board, task, event, to)
            assert board.tasks.get(task).state is to
        else:
            with pytest.raises(MuxError, match=f"cannot go from {before}"):
                transitions.apply(board, task, event, to, log_as=USER)
            assert (board.tasks.get(task).state, board.events.last_at(task, "state")) == (before, 0)


def test_a_late_turn_cannot_bring_back_a_task_that_is_done(board):
    task = add(board, State.DONE)
    with pytest.raises(MuxError):
        transitions.apply(board, task, TaskEvent.FINISH_TURN)


@pytest.mark.parametrize("event", LandingEvent)
def test_an_event_changes_a_landing_only_as_the_table_says(board, event):
    transition = LANDING_TRANSITIONS[event]
    for before in LandingState:
        row = landing(board, before)
        applied = board.landings.apply(row.id, event, result="new")
        row = board.landings.get(row.id)
        moved = (True, *transition.targets, "new")
        expected = moved if before in transition.sources else (False, before, "")
        assert (applied, row.state, row.result) == expected


def test_the_generic_writes_refuse_a_state(board):
    task, row = add(board), landing(board, LandingState.QUEUED)
    for write in (
        lambda: board.tasks.update(task, state=State.DONE),
        lambda: board.tasks.change(task, USER, "state", "done", state=State.DONE),
        lambda: board.landings.update(row.id, state=LandingState.LANDED),
    ):
        with pytest.raises(ValueError, match="only a transition"):
            write()
    assert (board.tasks.get(task).state, board.landings.get(row.id)) == (State.TODO, row)


def test_no_other_sql_sets_the_state_of_a_task():
    sets_state = re.compile(r"UPDATE tasks SET (?:\{|(?:(?!WHERE)[^;])*?\bstate =)")
    source = Path(mux.__file__).parent
    writers = [path.name for path in source.rglob("*.py") if sets_state.search(path.read_text())]
    assert writers == ["task_states.py"]


def test_only_a_start_by_hand_claims_from_the_backlog(board):
    task = add(board, State.BACKLOG)
    assert transitions.claim(board, task, "me", USER) is None
    claimed = transitions.claim(board, task, "me", USER, TaskEvent.START_BY_HAND)
    assert (claimed, claimed.state) == (board.tasks.get(task), State.DOING)


def test_a_card_shows_its_newest_flag_and_clearing_that_uncovers_the_one_before(board):
    task = add(board)
    board.tasks.flag(task, USER, FlagKind.TRY_STUCK, "stuck")
    board.tasks.flag(task, USER, FlagKind.AGENT, "crashed")
    board.tasks.flag(task, USER, FlagKind.AGENT, "crashed again")
    assert [flag.text for flag in board.tasks.get(task).flags] == ["stuck", "crashed again"]
    assert board.card(task).attention == "crashed again"
    board.tasks.unflag(task, FlagKind.AGENT, FlagKind.QUESTION)
    assert board.card(task).attention == "stuck"


def test_a_finished_turn_leaves_the_flags_that_it_has_not_settled(board):
    task = add(board, State.DOING)
    board.tasks.flag(task, USER, FlagKind.PULL_CLOSED, "closed")
    board.tasks.flag(task, USER, FlagKind.COMPACTION_HUNG, "hung")
    transitions.apply(board, task, TaskEvent.FINISH_TURN)
    assert [flag.kind for flag in board.tasks.get(task).flags] == [FlagKind.PULL_CLOSED]
