"""Ends a race: one task is kept and the others are discarded. One undo takes all of that back."""

from mux.errors import BadInput, MuxError
from mux.model import CLOSED, UNSTARTED, Action, Actor, Operation, State, Task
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


def reopen(ws: Workspace, actor: Actor, undone: Operation) -> list[Operation]:
    """If the `undone` discard came from a pick, undo the pick and return its other discards."""
    board = ws.board
    with board.transaction():
        race = board.tasks.get(undone.task_id).race
        racers = board.tasks.in_race(race) if race and undone.action is Action.DISCARD else []
        winner = next((task for task in racers if task.picked), None)
        if winner is None or winner.id == undone.task_id:
            return []
        picked_at = board.events.last_at(winner.id, _PICKED)
        if undone.created_at < picked_at:
            return []
        board.tasks.change(winner.id, actor, "undone", "the pick was undone", picked=False)
        return [
            operation
            for task in racers
            if task.state is State.DISCARDED and task is not winner
            for operation in board.operations.undoable(task.id, limit=1)
            if operation.created_at >= picked_at
        ]
