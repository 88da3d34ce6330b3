"""Plans the recovery from a crash, a rate limit or a stall. Pure functions of a `Watch`.

An action that needs a new run is only recorded here, on the run's row, and is executed later.
"""

import signal
import time
from collections.abc import Callable

from mux.agents.screen import Box
from mux.messaging.delivery import is_command
from mux.model import Cause, Purpose, RecoveryAction, Status
from mux.util.text import age, count
from mux.watchdog.watch import Flagged, Noted, Queued, View, Watch

_TERMINATION_SIGNALS = (signal.SIGHUP, signal.SIGTERM)
"""Signals that mean a deliberate stop, by the user or by a system shutdown."""
_CLOCK_SKEW = 1.0
_LEFT_ALONE_AFTER = 60.0
"""A dialog that has not changed for this long is not in use, even with a terminal attached."""
_FOR_A_LIMIT = (RecoveryAction.RETRY, RecoveryAction.REOPEN, RecoveryAction.FAILOVER)
AFTER_A_LIMIT = "A rate limit stopped your turn."


def is_unfinished(watch: Watch) -> bool:
    """Whether the agent has unfinished work that it would not continue without a prompt."""
    sending = watch.sending
    return bool(
        watch.in_turn
        or watch.memory.resume
        or watch.run.status is Status.LIMITED
        or (sending and sending.entered_at and not is_command(sending.text))
        or any(message.purpose in (Purpose.BRIEF, Purpose.CONTINUE) for message in watch.pending)
    )


def remedy_for_exit(watch: Watch, code: int | None, *, attached: bool) -> RecoveryAction | None:
    """The recovery for an exit; None if it was deliberate or harmless. Call before recording it."""
    if code is None or -code in _TERMINATION_SIGNALS or code - 128 in _TERMINATION_SIGNALS:
        return RecoveryAction.REVIVE
    if code in (0, -signal.SIGINT, 128 + signal.SIGINT) or watch.agent.unrestricted:
        return None
    unfinished = is_unfinished(watch)
    told = attached or watch.memory.commanded or watch.sending is not None
    if code > 0 and (watch.run.status is Status.WAITING or (told and not unfinished)):
        return None  # An answer such as "No, exit", or a command such as /quit.
    # An agent that cannot resume gets its prompt again, so a finished one would redo its work.
    return RecoveryAction.RESTART if unfinished or watch.agent.can_resume else None


def after_exit(watch: Watch, remedy: RecoveryAction | None, *, unfinished: bool) -> None:
    run = watch.run
    cancel_recovery(watch)
    run.unfinished = unfinished and remedy is not None
    if remedy is RecoveryAction.RESTART:
        after_crash(watch)
    elif remedy is RecoveryAction.REVIVE:
        run.remedy = remedy
        if unfinished:
            watch.effects.append(Flagged(f"{run.reason} in mid-turn; `mux resume` brings it back"))
    elif run.exit_code:
        watch.effects.append(Flagged(f"{run.reason}; `mux resume {run.task_id}` brings it back"))


def after_crash(watch: Watch, cause: str = "") -> None:
    run, settings = watch.run, watch.settings
    made = watch.tried(RecoveryAction.RESTART)
    if made < settings.restarts:
        delay = _backoff(settings.restart_after, made)
        text = f"restart {made + 1} of {settings.restarts} {_when(watch, delay)}"
        _plan(watch, RecoveryAction.RESTART, text, delay)
    elif run.unfinished and _can_fail_over(watch):
        text = f"it keeps crashing, so {watch.agent.fallback} takes over"
        _plan(watch, RecoveryAction.FAILOVER, text)
    else:
        given_up = f"mux gave up after {count(made, 'restart')}; " if made else ""
        _plan(watch, None, f"{given_up}`mux resume {run.task_id}` brings it back")
    watch.effects.append(Flagged(f"{cause or run.reason}; {run.healing}"))


def expect_reset(watch: Watch, moment: float) -> None:
    """Record when the limit ends. A retry that was planned without knowing it is planned again."""
    if moment != watch.memory.limit_ends and watch.run.remedy is RecoveryAction.RETRY:
        cancel_recovery(watch)
    watch.memory.limit_ends = moment


def follow_limit(watch: Watch, view: View) -> None:
    run, memory = watch.run, watch.memory
    has_dialog = run.cause is Cause.LIMIT_DIALOG
    if run.status is not Status.LIMITED:
        if run.remedy in _FOR_A_LIMIT or memory.out_of_retries or memory.awaits_reset:
            cancel_recovery(watch)
        memory.out_of_retries, memory.awaits_reset, run.limited_until = False, False, None
    elif view.look.box is Box.DRAFT and run.remedy is None and _can_fail_over(watch):
        return  # A failover would close the pane, with what the user is typing.
    elif _can_go_back(watch) and view.look.box is not Box.DRAFT:
        memory.is_sent_back = True
        _fail_over(watch, f"limited for another {age(memory.limit_ends - watch.now)}")
    elif watch.in_turn:
        _while_it_retries(watch)
    elif (watch.pending and not has_dialog) or memory.out_of_retries:
        return
    elif run.remedy is None:
        _plan_retry(watch)
    elif run.remedy is RecoveryAction.RETRY and watch.now >= (run.remedy_at or 0):
        text = f"retry {_retries(watch) + 1} of {watch.settings.retries} after a rate limit"
        if not has_dialog:
            memory.retries += 1
            _plan(watch, None, text)
            watch.effects.append(Queued(Purpose.CONTINUE, AFTER_A_LIMIT))
        elif not view.attached or view.still_for > _LEFT_ALONE_AFTER:
            _plan(watch, RecoveryAction.REOPEN, text)


def _while_it_retries(watch: Watch) -> None:
    run, timeout = watch.run, watch.settings.failover_after
    lasted, to_reset = watch.now - run.status_at, watch.memory.limit_ends - watch.now
    if run.remedy:
        return
    if max(lasted, to_reset) > timeout and _can_fail_over(watch):
        is_known = to_reset > timeout
        _fail_over(watch, f"limited for {f'another {age(to_reset)}' if is_known else age(lasted)}")
    elif to_reset > 60 and not watch.memory.awaits_reset:
        watch.memory.awaits_reset = True
        _plan(watch, None, f"it goes on {_when(watch, to_reset)}")


def _retries(watch: Watch) -> int:
    return watch.memory.retries + watch.tried(RecoveryAction.REOPEN)


def _plan_retry(watch: Watch) -> None:
    memory, settings, made = watch.memory, watch.settings, _retries(watch)
    to_reset = memory.limit_ends + _CLOCK_SKEW - watch.now
    delay = max(to_reset, _backoff(settings.retry_after, made))
    spent = made >= settings.retries
    still = f"still limited after {made} of {settings.retries} retries"
    if (spent or to_reset > settings.failover_after) and _can_fail_over(watch):
        _fail_over(watch, still if spent else f"limited for another {age(to_reset)}")
    elif spent:
        memory.out_of_retries = True
        _plan(watch, None, f"{still}; a message tries again")
    else:
        text = f"retry {made + 1} of {settings.retries} {_when(watch, delay)}"
        _plan(watch, RecoveryAction.RETRY, text, delay)


def _fail_over(watch: Watch, why: str) -> None:
    ends, now = watch.memory.limit_ends, watch.now
    watch.run.limited_until = ends if ends > now else now + watch.settings.failover_after
    other = watch.free_again or watch.agent.fallback
    _plan(watch, RecoveryAction.FAILOVER, f"{why}, so {other} takes over")


def _can_go_back(watch: Watch) -> bool:
    """Whether the agent that the task left is free, while this one's reset is known to be far."""
    is_far = watch.memory.limit_ends - watch.now > watch.settings.failover_after
    is_waiting = watch.run.remedy in (None, RecoveryAction.RETRY)
    return bool(watch.free_again and is_far and is_waiting and not watch.memory.is_sent_back)


def _can_fail_over(watch: Watch) -> bool:
    """Whether a fallback agent can take over: one that the task has not left before."""
    fallback = watch.agent.fallback
    if fallback in (None, watch.run.agent):
        return False
    return not any(watch.tried(RecoveryAction.FAILOVER, who) for who in (watch.run.agent, fallback))


def plan_new_conversation(watch: Watch) -> None:
    text = "compacting does not help, so a fresh conversation takes over"
    _plan(watch, RecoveryAction.FRESH, text)


def follow_stall(watch: Watch, view: View, has_child: Callable[[], bool]) -> None:
    """Mark or clear a stall. `has_child`, which is slow, says if a child of the turn still runs."""
    run, memory, timeout = watch.run, watch.memory, watch.settings.stall_after
    if run.status is not Status.WORKING or watch.agent.unrestricted:
        return
    quiet = min(view.quiet_for, watch.now - max(run.status_at, memory.heard_at, memory.busy_at))
    if quiet <= timeout:
        if run.stalled:
            watch.set(Status.WORKING)
    elif run.stalled:
        return
    elif has_child():
        memory.busy_at = watch.now
    else:
        why = f"stalled: no output, event or child process for {age(quiet)}"
        watch.set(Status.WORKING, why, Cause.STALLED)


def cancel_recovery(watch: Watch) -> None:
    _plan(watch, None, "")


def _plan(watch: Watch, remedy: RecoveryAction | None, text: str, delay: float = 0) -> None:
    run = watch.run
    run.remedy, run.healing = remedy, text
    run.remedy_at = watch.now + delay if remedy else None
    if text and run.live:
        watch.effects.append(Noted("healing", f"{run.reason}; {text}" if run.reason else text))


def _backoff(first: float, made: int) -> float:
    return first * 2.0 ** min(made, 10)


def _when(watch: Watch, delay: float) -> str:
    if delay <= 20:  # The text stays on the card, where a longer countdown would be wrong.
        return f"in {delay:.3g}s"
    if delay < 60:
        return time.strftime("at %H:%M:%S", time.localtime(watch.now + delay))
    return time.strftime("on %a at %H:%M", time.localtime(watch.now + delay))
