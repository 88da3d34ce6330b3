"""Decides when a turn whose stop hook has fired is really over. Pure functions of a `Watch`.

mux's stop hook runs beside the user's own, any of which can set the agent to work again. So it
only opens the question. The answer is the CLI's own word that it is at rest, which comes after all
hooks, together with a screen that agrees. Where that word is missing, the screen alone must stand
still: a CLI that waits for a hook turns its spinner.
"""

from collections.abc import Callable

from mux.agents.screen import Box, Look
from mux.model import Status
from mux.watchdog import status
from mux.watchdog.inference import SETTLED, SETTLED_AGAINST_HOOKS
from mux.watchdog.watch import View, Watch

_STILL_FOR = {Box.EMPTY: SETTLED, Box.DRAFT: SETTLED_AGAINST_HOOKS, Box.UNSEEN: 30.0}
"""A draft hides Claude Code's hint that it is busy, and with no box the screen is not known."""
_PATIENCE, _PATIENCE_WITH_MAIL = 600.0, 30.0
"""After this long, a hook or a subagent that is still at work counts as background work."""
_TO_WAKE = 1.0
"""From the exit of a hook in the background to the signal of the turn that it may begin."""
_HOOKS_START_WITHIN = 0.5
_IMMINENT = 1.0
_SUBAGENT = "a subagent or a plugin"


def decide(watch: Watch, view: View, has_child_since: Callable[[float], bool]) -> None:
    """`has_child_since` tells whether a process that the CLI started since then still runs."""
    memory, look = watch.memory, view.look
    if not memory.stopping or watch.run.status is Status.COMPACTING:
        return
    seen_at = watch.now - view.age
    if look.ready and not look.busy and memory.ended_at < memory.stopped_at < seen_at:
        memory.ended_at = seen_at
    if not _is_at_rest(watch, view, seen_at):
        if memory.background and not (look.busy or look.dialog):  # A subagent may have a spinner.
            _wait_for(watch, _SUBAGENT)
        return
    if memory.pauses or look.background:
        status.end_turn(watch, pauses=True)
    elif memory.hook_left_running and has_child_since(memory.stopped_at - _HOOKS_START_WITHIN):
        _wait_for(watch, "a hook in the background")
    elif memory.hook_left_running:
        memory.hook_left_running, memory.hook_gone_at = False, watch.now
    elif memory.background:
        _wait_for(watch, _SUBAGENT)
    elif seen_at > memory.hook_gone_at + _TO_WAKE:
        status.end_turn(watch)


def is_imminent(watch: Watch) -> bool:
    """Whether the end may be moments away, so that the next look should not wait for the poll."""
    memory = watch.memory
    return memory.stopping and watch.now - max(memory.stopped_at, memory.ended_at) < _IMMINENT


def _is_at_rest(watch: Watch, view: View, seen_at: float) -> bool:
    memory, look = watch.memory, view.look
    if memory.has_ended:
        return seen_at >= memory.ended_at + watch.agent.next_turn_lag and not _is_busy(look)
    still_for = min(view.still_for, seen_at - memory.heard_at)
    return not (look.busy or look.dialog) and still_for > _STILL_FOR[look.box]


def _is_busy(look: Look) -> bool:
    """Some CLIs look busy for as long as they have work in the background."""
    return look.busy and not look.background


def _wait_for(watch: Watch, what: str) -> None:
    patience = _PATIENCE_WITH_MAIL if watch.pending else _PATIENCE
    if watch.now - watch.memory.stopped_at > patience:
        status.end_turn(watch, pauses=True)
    elif watch.run.status is Status.WORKING and not watch.run.stalled:
        watch.set(Status.WORKING, f"waits for {what}")
