"""Ending an agent's turn. The agent and its conversation stay."""

import time
from collections.abc import Callable

from mux.agents import catalog
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.model import Outcome, Run, Status
from mux.views import availability as can
from mux.workspace import Workspace

_TIMEOUT, _WAKE_EVERY, _POLL = 30.0, 2.0, 0.03


@command("interrupt", guard=can.mid_turn, user_only="interrupt an agent", runs_on="owner")
def interrupt(ctx: Context, task_id: int) -> bool:
    """Have the watchdog end the turn, and wait for that. False if no turn was under way."""
    from mux.runs import start

    ws, card = ctx.ws, ctx.card(task_id)
    if not (card.run and card.status):
        raise start.no_agent_error(card.task)
    run = _once(ws, card.run, lambda run: run.status is not Status.STARTING)
    _refuse_dialog(run)
    if not (run.live and (turn_id := run.turn_id)):
        return False
    keys_hint = f"`interrupt` under [agents.{run.agent}] names the keys that end its turn."
    if not catalog.profile(ctx.approved_config, run.agent).interrupt:
        raise BadInput(f"the agent `{run.agent}` has no key that ends a turn", keys_hint)
    with ws.board.transaction():
        ws.board.runs.update(run.id, interrupt_turn=turn_id)
        ws.board.events.add(task_id, ctx.actor, "interrupt", "asked for")
    try:
        run = _once(ws, run, lambda run: run.interrupt_turn is None)
    finally:
        ws.board.runs.update(run.id, interrupt_turn=None)
    if run.turn_id != turn_id:
        return ws.board.turns.get(turn_id).outcome is not Outcome.COMPLETED
    _refuse_dialog(run)
    hint = f"`mux peek {task_id}` shows it, and `mux stop {task_id}` ends it. {keys_hint}"
    raise MuxError(f"the agent of task {task_id} has not ended its turn", hint)


def _once(ws: Workspace, run: Run, holds: Callable[[Run], bool]) -> Run:
    """The run once the condition holds, it has ended, or the time is up."""
    deadline, wake_at = time.monotonic() + _TIMEOUT, 0.0
    while (run := ws.board.runs.get(run.id)).live and not holds(run):
        if (now := time.monotonic()) > deadline:
            break
        if now > wake_at:  # The supervisor may have been killed.
            wake_at = now + _WAKE_EVERY
            ws.wake_supervisor()
        time.sleep(_POLL)
    return run


def _refuse_dialog(run: Run) -> None:
    if run.live and run.shows_dialog:
        raise MuxError(
            f"the agent of task {run.task_id} shows a dialog, and an interrupt would answer it",
            f"`mux attach {run.task_id}` shows it. Most agents end the turn if you decline.",
        )
