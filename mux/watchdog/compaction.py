"""When to compact, and what follows. Pure functions of a `Watch`."""

from mux.agents.screen import Box
from mux.model import Drift, FlagKind, Purpose, RecoveryAction, Source, Status
from mux.util.text import age, count
from mux.watchdog import drift, recovery_policy
from mux.watchdog.watch import Compacted, Flagged, Noted, Phase, Queued, View, Watch, Withdrawn

_BOUNDARIES_FOR_OWN_LIMIT = 3
"""A CLI that passes this many tool boundaries above its own limit is not going to compact."""
_FAILURE_SHOWN_FOR = 2.0
_CONFIRMATION_TIMEOUT = 5.0


def _amount(tokens: int | None) -> str:
    return "an unknown number" if tokens is None else f"{tokens:,}"


def read(watch: Watch, used: int, at: float, *, estimate: bool = False) -> None:
    """Record the context usage. A reading from before the last compaction is ignored."""
    run, memory = watch.run, watch.memory
    if estimate:
        if run.used is None and memory.phase == Phase.NONE:
            _set_estimate(watch, used)
        else:  # Keep the estimate until the signal that the compaction has ended.
            memory.estimate = used
        return
    if at < memory.void_until:
        return
    run.used, memory.estimate = used, None
    if memory.unconfirmed:
        memory.unconfirmed = False
        verdict = "is still above the threshold" if _is_over(watch) else "fell"
        text = f"usage {verdict}: from {_amount(memory.used_before)} to {_amount(run.used)} tokens"
        watch.effects.append(Noted("compaction", text))
        if _is_over(watch):
            _cool_down(watch, "compacting frees too little")
    if not _is_over(watch) and memory.phase == Phase.NONE:
        memory.attempts, memory.quiet_until, memory.boundaries_over = 0, 0, 0
        memory.gave_up = ""


def _set_estimate(watch: Watch, used: int | None) -> None:
    """Show an estimated usage, unless it would trigger another compaction."""
    watch.run.used = used
    if _is_over(watch):
        watch.run.used = None


def began_in_background(watch: Watch) -> None:
    """The agent is compacting in the background as it works: do not start a second compaction."""
    watch.memory.quiet_until = watch.now + watch.settings.compact_timeout


def began(watch: Watch) -> None:
    """Record that the agent is compacting, whether mux asked for it or not."""
    run, memory = watch.run, watch.memory
    if memory.compacting:
        return
    if run.status is not Status.COMPACTING:
        memory.status_before, memory.reason_before = run.status, run.reason
    memory.used_before, memory.inferred = run.used, False
    memory.resume |= _is_queued(watch, Purpose.CONTINUE)
    watch.effects.append(Withdrawn("the agent is compacting already"))
    watch.enter(Phase.RUNNING)
    watch.set(Status.COMPACTING, cause=run.cause)  # It applies again afterwards.


def typed(watch: Watch) -> None:
    """Record that the agent has accepted the compact command."""
    if watch.run.source is not Source.SCREEN or watch.memory.log_read:
        began(watch)
        return
    watch.effects.append(Noted("compaction", "typed; this agent has no way to confirm it"))
    watch.run.compact_wanted, watch.memory.restate = False, True
    watch.enter(Phase.NONE)


def infer_from_usage_drop(watch: Watch, used: int | None, at: float) -> bool:
    """Treat a drop in usage as the end of a compaction, for agents that never signal the end."""
    if used is None or not watch.memory.compacting or used >= (watch.memory.used_before or 0):
        return False
    succeeded(watch, at)
    watch.memory.inferred = True
    return True


def succeeded(watch: Watch, at: float) -> None:
    run, memory = watch.run, watch.memory
    if memory.inferred:
        memory.inferred = False
        return
    began(watch)
    watch.effects.append(Compacted())
    _set_estimate(watch, memory.estimate)
    run.compact_wanted, memory.estimate = False, None
    memory.void_until, memory.unconfirmed, memory.over = at, True, False
    memory.attempts += 1
    memory.boundaries_over = 0
    memory.restate = run.source is not Source.HOOKS
    _continue_work(watch)


def failed(watch: Watch, why: str) -> None:
    if watch.memory.phase == Phase.NONE:
        return
    watch.run.compact_wanted = False
    watch.memory.attempts += 1
    watch.effects += [Noted("compaction", f"failed: {why}"), Withdrawn("the compaction failed")]
    _cool_down(watch, f"compacting fails ({why})")
    if watch.memory.resume and _needs_new_conversation(watch):
        halted(watch)
    else:
        _continue_work(watch)


def halted(watch: Watch) -> None:
    """Record that the hook has ended the turn at a tool boundary, so that mux can compact."""
    watch.memory.resume = True
    watch.memory.status_before, watch.memory.reason_before = Status.IDLE, ""
    watch.enter(Phase.HALTED)
    watch.set(Status.COMPACTING, "paused to compact")


def on_new_turn(watch: Watch) -> None:
    """A new turn has begun: withdraw any queued compact command or prompt to continue."""
    memory = watch.memory
    memory.resume = memory.inferred = False
    if memory.phase != Phase.NONE or _is_queued(watch, Purpose.CONTINUE):
        watch.effects.append(Withdrawn("a new turn began"))
    if memory.phase in (Phase.HALTED, Phase.ASKED):
        watch.enter(Phase.NONE)
    if watch.run.remedy is RecoveryAction.FRESH:
        recovery_policy.cancel_recovery(watch)


def decide(watch: Watch, view: View) -> None:
    run, memory, look = watch.run, watch.memory, view.look
    over = _is_over(watch)
    if over and not memory.over:
        text = f"{run.percent:.0f}% of the context is used; the threshold is {watch.threshold:g}%"
        watch.effects.append(Noted("context", text))
    memory.over = over
    if memory.phase != Phase.NONE:
        _follow(watch, view)
        return
    allowed = memory.attempts < watch.settings.compact_attempts and watch.now >= memory.quiet_until
    allowed |= watch.in_turn and _needs_new_conversation(watch)
    if not (watch.agent.compact and (run.compact_wanted or (over and allowed))):
        return
    if run.status is Status.IDLE and not watch.in_turn and look.box is not Box.DRAFT:
        if not _is_queued(watch, Purpose.CONTINUE):
            _ask(watch)
    elif run.status is Status.WORKING and run.source is Source.HOOKS and look.box is Box.EMPTY:
        own_limit_reached = run.own_limit is not None and (run.used or 0) >= run.own_limit
        left_to_it = own_limit_reached and memory.boundaries_over < _BOUNDARIES_FOR_OWN_LIMIT
        watch.halt = run.compact_wanted or not left_to_it


def _is_over(watch: Watch) -> bool:
    """An unknown window never triggers a compaction."""
    percent = watch.run.percent
    return percent is not None and watch.threshold is not None and percent >= watch.threshold


def _needs_new_conversation(watch: Watch) -> bool:
    """Whether to start a new conversation. Only in mid-task: a finished agent would redo work."""
    wanted = watch.settings.hand_over and not watch.run.compact_wanted
    return wanted and bool(watch.memory.gave_up) and not watch.tried(RecoveryAction.FRESH)


def _is_queued(watch: Watch, purpose: Purpose) -> bool:
    return any(message.purpose is purpose for message in watch.pending)


def _ask(watch: Watch) -> None:
    watch.effects.append(Queued(Purpose.COMPACT))
    watch.enter(Phase.ASKED)


def _follow(watch: Watch, view: View) -> None:
    run, memory = watch.run, watch.memory
    took = watch.now - memory.phase_at
    shows_failure = view.look.compact_failed and not view.look.busy
    at_rest = view.look.box is Box.EMPTY and not view.look.busy
    if memory.phase == Phase.HALTED:
        if run.remedy:
            return
        if _needs_new_conversation(watch):
            recovery_policy.plan_new_conversation(watch)
        else:
            _ask(watch)
    elif memory.phase == Phase.ASKED:
        if not _is_queued(watch, Purpose.COMPACT):
            failed(watch, "the command did not arrive")
    elif shows_failure and min(took, view.still_for) > _FAILURE_SHOWN_FOR:
        failed(watch, "the agent refused")
    elif memory.estimate and at_rest and min(took, view.still_for) > _CONFIRMATION_TIMEOUT:
        drift.mark(watch, Drift.NO_COMPACTED)
        succeeded(watch, watch.now)
    elif run.status is Status.IDLE and watch.now - run.status_at > _CONFIRMATION_TIMEOUT:
        failed(watch, "the agent came to rest without confirming it")
    elif memory.phase == Phase.RUNNING and took > watch.settings.compact_timeout:
        watch.enter(Phase.HUNG)
        run.compact_wanted = False
        why = f"the compaction has not ended after {age(took)}"
        watch.effects.append(Flagged(why, FlagKind.COMPACTION_HUNG))


def _cool_down(watch: Watch, trouble: str) -> None:
    memory = watch.memory
    memory.quiet_until = watch.now + watch.settings.cooldown
    if memory.attempts == watch.settings.compact_attempts:
        way = f"`mux resume {watch.run.task_id} --fresh` begins a new conversation"
        memory.gave_up = f"{trouble}; mux gave up after {count(memory.attempts, 'attempt')}; {way}"
        watch.effects.append(Flagged(memory.gave_up))


def _continue_work(watch: Watch) -> None:
    memory = watch.memory
    watch.enter(Phase.NONE)
    if watch.run.status is Status.COMPACTING:
        before = Status(memory.status_before)
        if before in (Status.STARTING, Status.UNKNOWN):
            before = Status.WORKING if watch.in_turn else Status.IDLE
        watch.set(before, memory.reason_before, watch.run.cause)
    if memory.resume:
        memory.resume = False
        watch.effects.append(Queued(Purpose.CONTINUE))
