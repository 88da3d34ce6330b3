"""Decides when a turn whose stop hook has fired is really over. Pure functions of a `Watch`.

mux's stop hook runs alongside the user's own, any of which can make the agent continue. So the turn
ends only when the CLI signals that it is idle, which it does after all hooks, and the screen
agrees. Without that signal the screen must stop changing: a CLI that is waiting for a hook animates
its spinner.
"""

from collections.abc import Callable

from mux.agents.screen import Box
from mux.model import Status
from mux.watchdog import status
from mux.watchdog.screen_status import SETTLED, SETTLED_AGAINST_HOOKS
from mux.watchdog.watch import View, Watch

_STILL_FOR = {Box.EMPTY: SETTLED, Box.DRAFT: SETTLED_AGAINST_HOOKS, Box.UNSEEN: 30.0}
"""Seconds without change that mean idle. A draft hides Claude Code's busy hint, so takes longer."""
_BACKGROUND_TIMEOUT, _BACKGROUND_TIMEOUT_WITH_MESSAGES = 600.0, 30.0
"""After this long, a hook or a subagent that is still at work counts as background work."""
_WAKE_DELAY = 1.0
"""Seconds from a background hook's exit to the signal of the turn that it may start."""
_HOOKS_START_WITHIN = 0.5
_IMMINENT, _LONGEST_PAUSE = 1.0, 0.08
_SUBAGENT = "a subagent or a plugin"


def decide(watch: Watch, view: View, has_child_since: Callable[[float], bool]) -> None:
    """End the turn if it is over. `has_child_since(t)`: is a child started after `t` running?"""
    memory, look = watch.memory, view.look
    if not memory.stopping or watch.run.status is Status.COMPACTING:
        return
    seen_at = watch.now - view.age
    if look.ready and not look.busy and memory.ended_at < memory.stopped_at < seen_at:
        memory.ended_at = seen_at
    if not _is_idle(watch, view, seen_at):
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
    elif seen_at > memory.hook_gone_at + _WAKE_DELAY:
        status.end_turn(watch)


def look_again_in(watch: Watch) -> float | None:
    """Seconds until the next check if the turn may end any moment. None leaves it to the poll.

    Most turns end right after the stop hook, so the pauses begin short and then double.
    """
    memory = watch.memory
    waited = max(0, watch.now - max(memory.stopped_at, memory.ended_at))
    return min(waited, _LONGEST_PAUSE) if memory.stopping and waited < _IMMINENT else None


def _is_idle(watch: Watch, view: View, seen_at: float) -> bool:
    memory, look = watch.memory, view.look
    if memory.has_ended:
        is_busy = look.busy and not look.background  # Some CLIs look busy during background work.
        return seen_at >= memory.ended_at + watch.agent.next_turn_lag and not is_busy
    still_for = min(view.still_for, seen_at - memory.heard_at)
    return not (look.busy or look.dialog) and still_for > _STILL_FOR[look.box]


def _wait_for(watch: Watch, what: str) -> None:
    timeout = _BACKGROUND_TIMEOUT_WITH_MESSAGES if watch.pending else _BACKGROUND_TIMEOUT
    if watch.now - watch.memory.stopped_at > timeout:
        status.end_turn(watch, pauses=True)
    elif watch.run.status is Status.WORKING and not watch.run.stalled:
        watch.set(Status.WORKING, f"waits for {what}")
