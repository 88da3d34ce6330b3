"""What a run is doing, from the best source there is. Pure functions of a `Watch`."""

import signal as signals

from mux.agents.prompts import LABEL
from mux.agents.screen import Box, Look
from mux.agents.signals import Reading, Signal
from mux.messaging.delivery import is_command
from mux.model import Delivery, Outcome, Purpose, Source, Status
from mux.tasks.dispatch import BACKGROUND
from mux.text import one_line
from mux.watchdog import compaction
from mux.watchdog.watch import Phase, Received, Watch

SETTLED = 1.5
"""How long a screen must stand still before an input box or a dialog on it is believed."""
SETTLED_AGAINST_HOOKS = 4.0
_START_UP = 10.0
_NOT_THE_USER = (LABEL, "<task-notification>")


def hear(watch: Watch, signal: Signal) -> None:
    run, memory = watch.run, watch.memory
    run.conversation = signal.conversation or run.conversation
    run.transcript = signal.transcript or run.transcript
    if signal.window:
        run.context_window = min(signal.window, run.window_cap or signal.window)
    if watch.agent.window and not (signal.window and signal.source is Source.REPORT):
        run.context_window = watch.agent.window
    if signal.kind != "usage":
        memory.heard_at = signal.at
        if run.source is not Source.HOOKS:
            run.source = signal.source
        _change(watch, signal)
    if signal.source is Source.REPORT and signal.used is not None:
        if memory.phase in (Phase.RUNNING, Phase.HUNG) and signal.used < (memory.used_before or 0):
            compaction.succeeded(watch, signal.at)
        compaction.read(watch, Reading(signal.used, signal.at))


def _change(watch: Watch, signal: Signal) -> None:
    run, text, source = watch.run, signal.text, signal.source
    match signal.kind:
        case "ready" | "cleared":
            if signal.kind == "cleared":
                run.used, watch.memory.void_until = None, signal.at
                receipt(watch)
            watch.set(Status.WORKING if watch.in_turn else Status.IDLE)
        case "prompt":
            is_brief = watch.in_turn and not watch.memory.prompted
            watch.memory.prompted = True
            receipt(watch, heard=True)
            own = is_brief or text.lstrip().startswith(_NOT_THE_USER)
            _work(watch, "" if own else text)
        case "working" | "boundary":
            watch.memory.boundaries_over += signal.kind == "boundary" and watch.memory.over
            if source is Source.REPORT and receipt(watch) is Purpose.COMPACT:
                return
            if source is Source.HOOKS or watch.memory.phase != Phase.RUNNING:
                _work(watch)
        case "waiting":
            receipt(watch)
            watch.set(Status.WAITING, one_line(text) or "waits for you")
        case "idle" | "completed":
            if source is Source.REPORT:
                receipt(watch)
            _rest(watch, Outcome.COMPLETED, source, text)
        case "paused":
            _rest(watch, Outcome.PAUSED, source, text, BACKGROUND)
            run.reason = BACKGROUND
        case "interrupted":
            _rest(
                watch, Outcome.INTERRUPTED, source, why="was interrupted" if watch.in_turn else ""
            )
        case "failed":
            _rest(watch, Outcome.FAILED, source, why=f"failed: {text or 'an API error'}")
        case "limited":
            _rest(watch, Outcome.FAILED, source)
            watch.set(Status.LIMITED, one_line(text) or "rate limit")
        case "halted":
            watch.rest(Outcome.PAUSED, source)
            compaction.halted(watch)
        case "compacting":
            receipt(watch, of_command=True)
            compaction.began(watch)
        case "compacted":
            receipt(watch, of_command=True)
            compaction.succeeded(watch, signal.at)
        case "compact_failed":
            compaction.failed(watch, one_line(text) or "an API error")


def receipt(watch: Watch, *, heard: bool = False, of_command: bool = False) -> Purpose | None:
    """The agent has taken the message under way. With `heard`, its hook gives the turn's prompt."""
    message = watch.pending[0] if watch.pending else None
    if not message or message.state is not Delivery.SENDING or message.entered_at is None:
        return None
    if of_command and not (message.purpose is Purpose.COMPACT or is_command(message.text)):
        return None
    watch.effects.append(Received(watch.pending.pop(0)))
    if message.purpose is Purpose.COMPACT:
        if watch.run.source is Source.SCREEN:  # Nothing would ever confirm it.
            watch.run.compact_wanted = False
            watch.enter(Phase.NONE)
        else:
            compaction.began(watch)
    elif not heard and (watch.agent.unrestricted or not is_command(message.text)):
        watch.memory.restate = False
        from_user = message.purpose is Purpose.TEXT and not message.text.startswith(LABEL)
        _work(watch, message.text if from_user and watch.run.source is not Source.HOOKS else "")
        watch.memory.heard_at = watch.now
    return message.purpose


def see(watch: Watch, look: Look, still_for: float, *, changed: bool) -> None:
    """`still_for` is how long the output has stood still; `changed`, that it has just moved."""
    run = watch.run
    still_for = min(still_for, watch.now - watch.memory.heard_at)
    if run.status is Status.UNKNOWN and run.source is not Source.SCREEN:
        watch.set(Status(watch.memory.status_unasked), watch.memory.reason_unasked)
    if run.source is Source.SCREEN:
        _see_alone(watch, look, still_for, changed)
    elif run.source is Source.HOOKS and run.status is not Status.COMPACTING:
        _see_beside_hooks(watch, look, still_for)


def cannot_ask(watch: Watch, why: str) -> None:
    """tmux does not answer. That says nothing about the agent."""
    if watch.run.status is not Status.UNKNOWN:
        watch.memory.status_unasked, watch.memory.reason_unasked = (
            watch.run.status,
            watch.run.reason,
        )
    watch.set(Status.UNKNOWN, why)


def exited(watch: Watch, code: int | None, *, pane_gone: bool) -> None:
    run = watch.run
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
        watch.in_turn = True
        watch.rest(Outcome.FAILED if code else Outcome.INTERRUPTED, Source.EXIT, why=reason)
    run.ended_at, run.exit_code = watch.now, code
    run.pane = None if pane_gone else run.pane
    watch.set(Status.EXITED, reason)


def _signal_name(number: int) -> str:
    return next((s.name for s in signals.Signals if s == number), f"signal {number}")


def _work(watch: Watch, prompt: str = "") -> None:
    if not watch.in_turn:
        compaction.overtaken(watch)
    if watch.memory.phase in (Phase.RUNNING, Phase.HUNG) and not prompt:
        compaction.failed(watch, "the agent went on without it")
    watch.begin_turn(prompt)
    if watch.run.status is not Status.COMPACTING or watch.memory.phase == Phase.NONE:
        watch.set(Status.WORKING)


def _rest(watch: Watch, outcome: Outcome, source: Source, message: str = "", why: str = "") -> None:
    if source is Source.HOOKS and watch.memory.phase in (Phase.RUNNING, Phase.HUNG):
        if outcome is Outcome.INTERRUPTED:
            watch.memory.resume = False  # The user has taken over.
        compaction.failed(watch, "it was cut short")
    if source is Source.HOOKS and outcome is not Outcome.INTERRUPTED and not watch.in_turn:
        watch.begin_turn()  # The screen had been misread, or the turn began with no prompt.
    if watch.in_turn or watch.run.status is not Status.IDLE or source is Source.REPORT:
        watch.rest(outcome, source, message, why)
    watch.set(Status.IDLE)


def _see_beside_hooks(watch: Watch, look: Look, still_for: float) -> None:
    """The screen tells what no hook does: an answered dialog, one without a hook, an Escape."""
    run = watch.run
    fresh = watch.now - watch.memory.heard_at < SETTLED  # The screen may lag behind the hook.
    if look.dialog:
        if run.status is not Status.WAITING and not fresh:
            watch.set(Status.WAITING, "a dialog is open")
    elif look.busy:
        if run.status is Status.WAITING and not fresh:
            watch.set(Status.WORKING)
    elif look.box is not Box.UNSEEN and run.status in (Status.WORKING, Status.WAITING):
        if not watch.in_turn:
            watch.set(Status.IDLE)
        elif still_for > SETTLED_AGAINST_HOOKS:
            _rest(watch, Outcome.INTERRUPTED, Source.SCREEN, why="was interrupted")


def _see_alone(watch: Watch, look: Look, still_for: float, changed: bool) -> None:
    run, agent = watch.run, watch.agent
    starting = run.status is Status.STARTING
    if look.dialog and (agent.screen.dialog or still_for > SETTLED):
        watch.set(Status.WAITING, "a dialog is open")
    elif look.busy or (changed and not (starting and agent.hooks)):
        # What an agent prints before it has been given anything to do is no turn.
        if look.busy or run.status is Status.IDLE:
            watch.begin_turn()
        if watch.in_turn or not starting:
            watch.set(Status.WORKING)
    elif look.box is Box.EMPTY or (look.box is Box.DRAFT and agent.screen.input):
        if still_for > (SETTLED_AGAINST_HOOKS if agent.hooks else SETTLED):
            _rest(watch, Outcome.COMPLETED, Source.SCREEN)
    elif agent.screen.input:
        if not starting and still_for > SETTLED_AGAINST_HOOKS and run.status is not Status.WAITING:
            watch.set(Status.UNKNOWN, "its screen is not recognised")
        elif starting and watch.now - run.status_at > _START_UP and still_for > _START_UP:
            watch.set(Status.WAITING, "has not come up; it may be asking something")
    elif still_for > agent.quiet_after:
        _rest(watch, Outcome.COMPLETED, Source.SCREEN)
    elif starting and watch.in_turn:
        watch.set(Status.WORKING)
