"""Starting, resuming, interrupting and compacting agents."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import mux.commands.interrupt
import mux.commands.resume
from mux.commands import panes
from mux.commands.context import Context
from mux.errors import BadInput, StartCancelled
from mux.model import UNSTARTED, State
from mux.tui.dialogs.basic import InputDialog
from mux.tui.handlers.base import for_each, ref_of
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState

_PARALLEL_STARTS = 4
_MAX_SLOTS = 10_000


def start_one(ctx: Context, task_id: int) -> None:
    from mux.commands.start import start

    with suppress(StartCancelled):  # The stop or discard that cancelled the start reports it.
        start(ctx, task_id)


def start(board: BoardScreen, now: UiState) -> None:
    """Start each chosen task's agent, or bring it back if it has had one."""
    new = tuple(item for item in now.chosen if item.card.task.state in UNSTARTED)
    if old := tuple(item for item in now.chosen if item not in new):
        resume(board, replace(now, chosen=old))
    if new:
        for_each("starting", start_one, at_once=_PARALLEL_STARTS)(board, replace(now, chosen=new))


def start_label(now: UiState) -> str:
    states = {item.card.task.state for item in now.chosen}
    return "reopen" if states == {State.DONE} else "start" if states & {*UNSTARTED} else "resume"


def _interrupt(ctx: Context, task_id: int) -> str:
    return "is interrupted" if mux.commands.interrupt.interrupt(ctx, task_id) else "had finished"


interrupt = for_each("interrupting", _interrupt, "Task {task} {result}.")


def resume(board: BoardScreen, now: UiState) -> None:
    are_done = all(item.card.task.state is State.DONE for item in now.chosen)
    doing = "reopening" if are_done else "resuming"
    for_each(doing, mux.commands.resume.resume, at_once=_PARALLEL_STARTS)(board, now)


def resume_lost(board: BoardScreen, now: UiState) -> None:
    revive = partial(mux.commands.resume.resume, reopen=False, only_in_doing=True)
    for_each("resuming", revive, at_once=_PARALLEL_STARTS)(board, replace(now, chosen=now.lost))


def compact(board: BoardScreen, now: UiState) -> None:
    def ask(ctx: Context) -> str:
        panes.compact(ctx, (task := ref_of(now)).id)
        return f"Task {task} compacts at the first safe point."

    board.clear_status()
    board.spawn(board.change(now.ws, "asking to compact", ask))


def autostart(board: BoardScreen, now: UiState) -> None:
    def switch(answer: str, ctx: Context) -> str:
        from mux.commands import run  # Loads the planner, which the first frame does without.

        if answer.lower() in ("", "0", "off"):
            run.autostart(ctx, 0)
            return "Autostart is off. The running agents go on."
        if not (answer.isdecimal() and len(answer) < 9 and 0 < int(answer) <= _MAX_SLOTS):
            raise BadInput(f"the slots are a number from 0 to {_MAX_SLOTS:,}")
        run.autostart(ctx, int(answer))
        return f"The tasks in To do start by themselves, {answer} at a time."

    board.clear_status()
    reading, where = board.reading.boards.get(now.ws), f" in {now.ws.name}" * now.is_all
    offered = "0" if reading and reading.slots else str(now.ws.settings().max_parallel)
    board.open(
        InputDialog(f"Autostart{where}: how many agents at a time? 0 is off", offered),
        lambda answer: board.spawn(
            board.change(now.ws, "switching", partial(switch, answer.strip()))
        ),
    )
