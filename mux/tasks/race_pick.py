"""Ends a race: one task is kept and the others are discarded. One undo takes all of that back."""

from mux.errors import BadInput, MuxError
from mux.model import CLOSED, UNSTARTED, Action, Actor, State, Task
from mux.model.operations import Operation
from mux.util.text import listing
from mux.workspace import Workspace

_PICKED = "picked"


def race_of(ws: Workspace, task_id: int) -> list[Task]:
    """All tasks in this task's race, including closed ones."""
    if (race := ws.board.tasks.get(task_id).race) is None:
        raise BadInput(f"task {task_id} is in no race", "`mux new -n 3 PROMPT` starts one.")
    return ws.board.tasks.in_race(race)


def keep(ws: Workspace, actor: Actor, task_id: int) -> list[int]:
    """Mark this task as picked, and return its open rivals for the caller to discard."""
    board = ws.board
    with board.transaction():
        others = [task for task in race_of(ws, task_id) if task.id != task_id]
        kept = board.tasks.get(task_id)
        if kept.state is State.DISCARDED:
            raise MuxError(f"task {task_id} is discarded", "`mux undo` brings it back.")
        for other in others:
            if other.state is State.DONE and other.merge_commit:
                raise MuxError(
                    f"task {other.id} of this race has been merged",
                    f"`mux pick {other.id}` discards the rest; `mux undo` takes the merge back.",
                )
            board.tasks.update(other.id, picked=False)
        if not kept.picked:
            text = f"over task {listing([other.id for other in others])}" if others else "alone"
            board.tasks.change(task_id, actor, _PICKED, text, picked=True)
        _redirect_dependents(ws, actor, task_id, {other.id for other in others})
    return [other.id for other in others if other.state not in CLOSED]


def _redirect_dependents(ws: Workspace, actor: Actor, winner: int, losers: set[int]) -> None:
    """Make cards that depend on a loser depend on the winner instead."""
    for card in ws.board.cards(*UNSTARTED):
        if losers & card.after.keys() and card.task.id not in (winner, *losers):
            ws.board.tasks.set_after({card.task.id: card.after.keys() - losers | {winner}})
            ws.board.events.add(card.task.id, actor, "edited", f"comes after task {winner} now")


def other_discards(ws: Workspace, discard: Operation) -> list[Operation]:
    """If this discard came from a pick that still stands, the other discards of that pick."""
    if not (winner := _winner_over(ws, discard)):
        return []
    picked_at = ws.board.events.last_at(winner.id, _PICKED)
    return [
        operation
        for task in race_of(ws, winner.id)
        if task.state is State.DISCARDED and task.id not in (winner.id, discard.task_id)
        for operation in ws.board.operations.undoable(task.id, limit=1)
        if operation.created_at >= picked_at
    ]


def take_back(ws: Workspace, actor: Actor, undone: Operation) -> None:
    """Undo the pick that a discard came from, if any. Call in the transaction of that undo."""
    if winner := _winner_over(ws, undone):
        ws.board.tasks.change(winner.id, actor, "undone", "the pick was undone", picked=False)


def _winner_over(ws: Workspace, operation: Operation) -> Task | None:
    """The winner of the race, if this operation discarded one of its rivals after the pick."""
    board, race = ws.board, ws.board.tasks.get(operation.task_id).race
    racers = board.tasks.in_race(race) if race and operation.action is Action.DISCARD else []
    winner = next((task for task in racers if task.picked and task.id != operation.task_id), None)
    is_later = winner and operation.created_at >= board.events.last_at(winner.id, _PICKED)
    return winner if is_later else None
