"""Derives a run's status from its signals and its exit. Pure functions of a `Watch`."""

import re
import signal as signals
from dataclasses import replace

from mux.agents import commit_proposals, limit_messages, secrets
from mux.agents.signals import Signal
from mux.messaging.delivery import as_typed, is_command
from mux.model import Cause, Drift, Outcome, Purpose, Source, Status
from mux.model.quotas import QuotaReading
from mux.tasks.turns import WAS_INTERRUPTED
from mux.util.text import LABEL, one_line, searchable
from mux.watchdog import compaction, drift, recovery_policy
from mux.watchdog.watch import Phase, Proposed, QuotaRead, Received, Spending, Watch

_NOT_THE_USER = re.compile(
    rf"\s*(<pasted_content\b.*\s*)?({re.escape(LABEL)}|<task-notification>|<system_notification>)"
)
"""Matches prompts that mux or the CLI wrote. Claude Code wraps a long paste in a tag."""
_TURN_KINDS = ("boundary", "stopping", "completed", "failed", "limited")
_LONGEST_REASON = 500
CLOCK_LAG = 0.02
"""A signal's time is that of its file, and file times lag the clock by up to a tick."""


def identify(watch: Watch, signal: Signal) -> None:
    """Record the conversation id and log path that a hook's signal gives."""
    run = watch.run
    if signal.conversation and signal.conversation != run.conversation:
        run.conversation, run.transcript = signal.conversation, None
    run.transcript = signal.transcript or run.transcript


def apply_signal(watch: Watch, signal: Signal) -> None:
    run = watch.run
    signal = replace(signal, text=secrets.hide(signal.text, watch.secrets))
    if signal.kind in commit_proposals.REPLY_SIGNALS:
        reply, proposed = commit_proposals.split(signal.text)
        signal = replace(signal, text=reply)
        if proposed:
            watch.effects.append(Proposed(proposed))
    _take_window(watch, signal)
    if signal.spent:
        watch.effects.append(Spending(signal.spent))
    if signal.quota and signal.quota != (
        before := tuple(map(QuotaReading._make, watch.memory.quota))
    ):
        watch.effects.append(QuotaRead(signal.quota, before))
        watch.memory.quota = [*map(list, signal.quota)]
    if signal.kind == "said":
        watch.memory.said = signal.text
    if signal.used and watch.in_turn and run.status is Status.LIMITED:
        watch.set(Status.WORKING)  # The CLI's own retry has succeeded.
    _record_progress(watch, signal)
    if signal.kind == "tool":
        run.tool = one_line(signal.text)
    if signal.kind in ("tool", "boundary"):
        run.tool_ended = signal.kind == "boundary"
    if signal.kind in ("usage", "said", "answered", "tool") or _record_end_signal(watch, signal):
        return
    watch.memory.heard_at = signal.at
    if run.source is not Source.HOOKS and signal.source is not Source.LOG:
        run.source = signal.source
    _take_as_receipt(watch, signal)
    used = signal.used if signal.source is Source.REPORT else None
    says_so = signal.kind in ("compacting", "compacted")
    fell = not says_so and compaction.infer_from_usage_drop(watch, used, signal.at)
    if watch.in_turn or not (fell and signal.kind == "working"):  # Compacting is not a turn.
        _transition(watch, signal)
    if signal.source is Source.REPORT and signal.kind == "working" and signal.text:
        run.tool = one_line(searchable(signal.text))
    if used is not None:
        compaction.read(watch, used, signal.at)


def _record_progress(watch: Watch, signal: Signal) -> None:
    """Record the facts that recovery and the drift check need."""
    memory, kind = watch.memory, signal.kind
    if signal.until:
        recovery_policy.expect_reset(watch, signal.until)
    if signal.source is Source.LOG:
        memory.busy_at = signal.at
        memory.logged_at = signal.at if signal.used else memory.logged_at
    if kind in ("answered", "prompt", "boundary"):
        memory.answered = kind == "answered" and watch.in_turn
    if kind in ("idle", "stopping", "completed") or (kind == "prompt" and not memory.prompted):
        memory.children_since = signal.at
    if kind in ("boundary", "stopping", "completed") or (kind == "idle" and watch.in_turn):
        memory.retries, memory.limit_ends = 0, 0
    if kind == "prompt":
        drift.unmark(watch, Drift.NO_START)
    elif kind in ("stopping", "completed") and signal.source is Source.HOOKS:
        drift.unmark(watch, Drift.NO_END)
        if not memory.prompted and any(rule.signal == "prompt" for rule in watch.agent.hooks):
            drift.mark(watch, Drift.NO_START)


def _record_end_signal(watch: Watch, signal: Signal) -> bool:
    """Record a signal about whether the turn is over. Returns False for any other signal.

    The log lags behind the hooks, so its entries are ordered by their timestamps.
    """
    memory, is_late = watch.memory, signal.at < watch.memory.stopped_at
    match signal.kind:
        case "ended":
            # A time from before the clock was set back would never be reached.
            memory.ended_at = max(memory.ended_at, min(signal.at, watch.now + 1))
        case "continued":
            if not is_late:
                memory.stopping = memory.answered = memory.hook_left_running = False
        case "queued":
            memory.queued += 1
        case "dequeued":
            memory.queued, memory.dequeued_at = max(0, memory.queued - 1), signal.at
        case "hook_left_running":
            memory.hook_left_running = True
        case "background_began":
            memory.background = sorted({*memory.background, signal.text})
        case "background_ended":
            memory.background = [other for other in memory.background if other != signal.text]
        case _:
            return signal.kind == "working" and signal.source is Source.LOG and is_late
    return True


def _take_window(watch: Watch, signal: Signal) -> None:
    """Set the context window size from `mux report`, else the configuration, else the hooks."""
    run, configured = watch.run, watch.agent.window
    if signal.source is Source.REPORT:
        run.context_window = signal.window or run.context_window or configured
    elif configured:
        run.context_window = configured
    elif signal.window:
        run.context_window = min(signal.window, run.window_cap or signal.window)


def _take_as_receipt(watch: Watch, signal: Signal) -> None:
    message = watch.sending
    if not (message and message.entered_at and signal.at > message.entered_at - CLOCK_LAG):
        return
    if signal.kind in ("compacting", "compacted"):
        if message.purpose is Purpose.COMPACT or is_command(message.text):
            receipt(watch)
    elif signal.source is Source.REPORT or signal.kind in ("prompt", "cleared", "waiting"):
        receipt(watch, heard=signal.kind == "prompt")
    elif signal.kind in _TURN_KINDS and message.purpose is not Purpose.COMPACT:
        receipt(watch)  # The hook for the prompt has not fired.


def _transition(watch: Watch, signal: Signal) -> None:
    run, memory, text, source = watch.run, watch.memory, signal.text, signal.source
    match signal.kind:
        case "ready" | "cleared":
            if signal.kind == "cleared":
                run.used, memory.void_until = None, signal.at
            watch.set(Status.WORKING if watch.in_turn else Status.IDLE)
        case "prompt":
            if memory.has_ended and not _NOT_THE_USER.match(text):
                end_turn(watch)  # The next turn begins at once, so it never shows as idle.
            if not watch.in_turn:
                memory.lacks_brief, memory.forgotten = False, ""
            is_brief = watch.in_turn and not memory.prompted
            memory.prompted, memory.stirred, memory.said = True, True, ""
            work(watch, "" if is_brief or _NOT_THE_USER.match(text) else text)
        case "working" | "boundary":
            memory.boundaries_over += signal.kind == "boundary" and memory.over
            # Between turns, an agent may report its compaction as `working`.
            if source is Source.HOOKS or watch.in_turn or not memory.compacting:
                work(watch)
        case "waiting":
            why = one_line(searchable(text), _LONGEST_REASON)
            watch.set(Status.WAITING, why or "waits for you", signal.cause)
        case "stopping" | "completed" if memory.resume and not watch.in_turn:
            pass  # The end of the turn that mux paused.
        case "stopping" | "pausing":
            _begin_to_stop(watch, signal)
        case "idle" | "completed":
            rest(watch, Outcome.COMPLETED, source, text or memory.said)
        case "paused":
            _pause(watch, source, text)
        case "interrupted":
            rest(watch, Outcome.INTERRUPTED, source, why=WAS_INTERRUPTED if watch.in_turn else "")
        case "retrying" if watch.in_turn:
            watch.set(Status.LIMITED, f"retries by itself: {one_line(text) or 'rate limit'}")
        case "failed" if not (watch.in_turn and run.status is Status.LIMITED):
            rest(watch, Outcome.FAILED, source, why=f"failed: {text or 'an API error'}")
        case "limited" | "failed":
            hit_limit(watch, source, text)
        case "halted":
            watch.rest(Outcome.PAUSED, source)
            compaction.halted(watch)
        case "compacting":
            compaction.began(watch)
        case "compacting_aside":
            compaction.began_in_background(watch)
        case "compacted":
            compaction.succeeded(watch, signal.at)
        case "compact_failed":
            compaction.failed(watch, one_line(text) or "an API error")


def hit_limit(watch: Watch, source: Source, text: str) -> None:
    """End the turn at a rate limit. A time in the message counts, unless an exact one is known."""
    rest(watch, Outcome.FAILED, source)
    watch.set(Status.LIMITED, one_line(text) or "rate limit")
    named = limit_messages.end_of_limit(text, watch.now)
    if named and watch.memory.limit_ends < watch.now:
        recovery_policy.expect_reset(watch, named)


def _begin_to_stop(watch: Watch, signal: Signal) -> None:
    memory = watch.memory
    if memory.compacting:
        compaction.failed(watch, "it was cut short")
    watch.begin_turn()  # It may have been woken with no prompt.
    watch.set(Status.WORKING)
    memory.stopping, memory.stopped_at, memory.pauses = True, signal.at, signal.kind == "pausing"
    memory.said, memory.cwd = signal.text or memory.said, signal.cwd or ""


def end_turn(watch: Watch, *, pauses: bool = False) -> None:
    """End the turn that was stopping. With `pauses`, something can still wake the agent."""
    memory = watch.memory
    if pauses or memory.pauses:
        _pause(watch, Source.HOOKS, memory.said)
    else:
        rest(watch, Outcome.COMPLETED, Source.HOOKS, memory.said)
    memory.queued, memory.hook_left_running, memory.background = 0, False, []


def _pause(watch: Watch, source: Source, message: str) -> None:
    why = "waits for its background work"
    rest(watch, Outcome.PAUSED, source, message, why)
    watch.set(Status.IDLE, why, Cause.BACKGROUND)


def receipt(watch: Watch, *, heard: bool = False) -> None:
    """Mark the message being sent as received. With `heard`, a hook supplies the turn's prompt."""
    if not ((message := watch.sending) and message.entered_at):
        return
    watch.pending.remove(message)
    watch.effects.append(Received(message))
    text = as_typed(message.text)
    watch.memory.commanded = message.purpose is Purpose.TEXT and is_command(text)
    if message.purpose is Purpose.COMPACT:
        compaction.typed(watch)
    elif not heard and (watch.agent.unrestricted or not is_command(text)):
        watch.memory.restate = False
        from_user = message.purpose is Purpose.TEXT and not text.startswith(LABEL)
        work(watch, text if from_user and watch.run.source is not Source.HOOKS else "")
        watch.memory.heard_at = watch.now


def work(watch: Watch, prompt: str = "") -> None:
    watch.memory.commanded = watch.memory.stopping = False
    if not watch.in_turn:
        compaction.on_new_turn(watch)
    if watch.memory.compacting and not prompt:
        compaction.failed(watch, "the agent went on without it")
    watch.begin_turn(prompt)
    if watch.run.status is not Status.COMPACTING or watch.memory.phase == Phase.NONE:
        watch.set(Status.WORKING)


def rest(watch: Watch, outcome: Outcome, source: Source, message: str = "", why: str = "") -> None:
    watch.memory.stirred = False
    if source in (Source.HOOKS, Source.LOG) and watch.memory.compacting:
        if outcome is Outcome.INTERRUPTED:
            watch.memory.resume = False  # The user has taken over.
        compaction.failed(watch, "it was cut short")
    if source is Source.HOOKS and outcome is not Outcome.INTERRUPTED and not watch.in_turn:
        watch.begin_turn()  # The screen had been misread, or the turn began with no prompt.
    if watch.in_turn or watch.run.status is not Status.IDLE or source is Source.REPORT:
        watch.rest(outcome, source, message, why)
    watch.set(Status.IDLE)


def tmux_unreachable(watch: Watch, why: str) -> None:
    """Set the status to `unknown` while tmux does not answer, and save the previous status."""
    run = watch.run
    watch.memory.unasked = run.status, run.reason, run.status_at
    watch.set(Status.UNKNOWN, why, run.cause)


def restore_status(watch: Watch) -> None:
    """Restore the status that was saved when tmux did not answer. Every observation starts here."""
    if kept := watch.memory.unasked:
        run = watch.run
        run.status, run.reason, run.status_at = Status(kept[0]), kept[1], kept[2]
        watch.memory.unasked = None


def exited(watch: Watch, code: int | None, *, pane_gone: bool, attached: bool = False) -> None:
    run = watch.run
    if watch.memory.has_ended and not (watch.memory.hook_left_running or watch.memory.background):
        end_turn(watch)
    remedy = recovery_policy.remedy_for_exit(watch, code, attached=attached)
    unfinished = recovery_policy.is_unfinished(watch)
    if code is None:
        reason = "its pane is gone" if pane_gone else "exited"
    else:
        reason = f"exited with code {code}" if code >= 0 else f"was killed by {_signal_name(-code)}"
    if code == 0:
        receipt(watch)
    # An agent with hooks announces the end of a turn. If it has not, it was cut short.
    if code == 0 and not (watch.in_turn and run.source is Source.HOOKS):
        watch.rest(Outcome.COMPLETED, Source.EXIT)
    else:
        outcome = Outcome.FAILED if code else Outcome.INTERRUPTED
        watch.rest(outcome, Source.EXIT, why=reason if code == 0 else "")
    run.ended_at, run.exit_code = watch.now, code
    run.pane = None if pane_gone else run.pane
    watch.set(Status.EXITED, reason)
    recovery_policy.after_exit(watch, remedy, unfinished=unfinished)


def _signal_name(number: int) -> str:
    return next((s.name for s in signals.Signals if s == number), f"signal {number}")
