"""Finishes or rolls back what a killed process left: the open operations whose lock is free."""

from mux.errors import MuxError, Taken
from mux.landing import discarding, merging, target, undoing
from mux.model import SUPERVISOR, Action, Operation
from mux.tasks import start_journal
from mux.tasks.locks import task_lock
from mux.tasks.stopping import end_run
from mux.text import one_line
from mux.workspace import Workspace


def recover(ws: Workspace) -> None:
    """One task's trouble is put on its card, and keeps no other from going on."""
    board = ws.board
    half_stopped = {run.task_id for run in board.runs.live() if run.stopped}
    for task_id in {operation.task_id for operation in board.operations.open()} | half_stopped:
        try:
            with task_lock(ws, task_id, patience=0):
                if operation := board.operations.open_on(task_id):
                    _settle(ws, operation)
                elif (run := board.card(task_id).run) and run.live and run.stopped:
                    end_run(ws, SUPERVISOR, run, "stopped")
        except Taken:
            continue  # Its owner is alive.
        except (MuxError, OSError) as error:
            output = error.output if isinstance(error, MuxError) else ""
            why = one_line(f"cannot finish an interrupted operation: {error} {output}", 400)
            if (task := board.tasks.find(task_id)) and task.attention != why:
                board.tasks.flag(task_id, SUPERVISOR, why)


def _settle(ws: Workspace, operation: Operation) -> None:
    if operation.action is Action.START:
        start_journal.recover(ws, operation)
    elif operation.action is Action.DISCARD:
        discarding.carry_out(ws, SUPERVISOR, operation)
    elif not target.has_moved(ws, operation):
        target.roll_back(ws, operation)
    elif operation.action is Action.MERGE:
        merging.conclude(ws, SUPERVISOR, operation)
    else:
        undoing.conclude(ws, SUPERVISOR, operation)
