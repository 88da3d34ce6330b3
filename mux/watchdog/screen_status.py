"""Infers a run's status from its screen. Pure functions of a `Watch`."""

import re

from mux.agents.screen import Box, ScreenState
from mux.model import Cause, Drift, Outcome, Source, Status
from mux.tasks.turns import WAS_INTERRUPTED
from mux.watchdog import drift
from mux.watchdog.status import hit_limit, rest, work
from mux.watchdog.watch import View, Watch

SETTLED = 1.5
"""Seconds that a screen must stay unchanged before an input box or dialog on it is trusted."""
SETTLED_AGAINST_HOOKS = 4.0
_START_UP, _BLANK_START_UP = 10.0, 60.0
_FIRST_PROMPT = 15.0
_RETRYING = "retries by itself: its screen shows a rate limit"
_DIALOG = "a dialog is open"


def apply_screen(watch: Watch, view: View) -> None:
    """Update the status from the screen. An agent's own `mux report` overrides the screen."""
    run, memory = watch.run, watch.memory
    still_for = min(view.still_for, watch.now - watch.memory.heard_at)
    if run.status is Status.COMPACTING:
        return
    memory.stirred |= view.look.busy and watch.in_turn
    untouched = watch.in_turn and not (memory.stirred or memory.prompted)
    if watch.agent.hooks and untouched and view.look.box is Box.EMPTY:
        still_for -= _FIRST_PROMPT  # Some show their input box well before they take the prompt.
    if view.look.limit and watch.in_turn:
        sentences = re.findall(r"\w[^│\n]*\.(?= *│?$)", view.look.limit, re.MULTILINE)
        hit_limit(watch, Source.SCREEN, " ".join(sentences[:2]) or view.look.limit)
    if run.status is Status.LIMITED and not watch.in_turn and watch.agent.hooks:
        _after_limit(watch, view.look)
    elif view.look.retrying and watch.in_turn:
        watch.set(Status.LIMITED, _RETRYING, Cause.LIMIT_ON_SCREEN)
    elif run.cause is Cause.LIMIT_ON_SCREEN and view.look.busy:
        watch.set(Status.WORKING)
    elif run.source is Source.SCREEN:
        _from_screen_only(watch, view, still_for)
    elif run.source is Source.HOOKS:
        _from_screen_with_hooks(watch, view.look, still_for)


def _after_limit(watch: Watch, look: ScreenState) -> None:
    """With no turn under way, a dialog is about the limit, and holds up no recovery."""
    run = watch.run
    if run.cause is Cause.LIMIT_DIALOG and look.busy:  # The user has told it to go on.
        work(watch)
    elif look.dialog or look.box is not Box.UNSEEN:
        run.cause = Cause.LIMIT_DIALOG if look.dialog else None


def _from_screen_with_hooks(watch: Watch, look: ScreenState, still_for: float) -> None:
    """Detect what hooks miss: an answered dialog, a dialog with no hook, an Escape key press."""
    run = watch.run
    if watch.now - watch.memory.heard_at < SETTLED:
        return  # The screen may lag behind the hook.
    if look.dialog:
        if run.status is not Status.WAITING:
            watch.set(Status.WAITING, _DIALOG)
    elif look.busy:
        if run.status is Status.WAITING:
            watch.set(Status.WORKING)
        elif run.status is Status.IDLE and Drift.NO_START in run.drift:
            work(watch)
    elif look.box is not Box.UNSEEN and (
        watch.in_turn or run.status in (Status.WORKING, Status.WAITING)
    ):
        if not watch.in_turn:
            watch.set(Status.IDLE)
        elif watch.memory.stopping:
            return  # The stop hook has fired, and the end of the turn is decided elsewhere.
        elif still_for > SETTLED_AGAINST_HOOKS and watch.memory.answered:
            drift.mark(watch, Drift.NO_END)
            rest(watch, Outcome.COMPLETED, Source.SCREEN)
        elif still_for > SETTLED_AGAINST_HOOKS:
            rest(watch, Outcome.INTERRUPTED, Source.SCREEN, why=WAS_INTERRUPTED)


def _from_screen_only(watch: Watch, view: View, still_for: float) -> None:
    run, agent, look = watch.run, watch.agent, view.look
    starting = run.status is Status.STARTING
    if look.dialog and (agent.screen.dialog or still_for > SETTLED):
        watch.set(Status.WAITING, _DIALOG)
    elif look.busy if agent.screen.busy else view.changed:
        # Output before the first prompt does not start a turn. Codex looks busy as it loads.
        if (look.busy and not (starting and agent.hooks)) or run.status is Status.IDLE:
            watch.begin_turn()
        if watch.in_turn or not starting:
            watch.set(Status.WORKING)
    elif look.box is Box.EMPTY or (look.box is Box.DRAFT and agent.screen.input):
        if still_for > (SETTLED_AGAINST_HOOKS if agent.hooks else SETTLED):
            watch.memory.has_prompt = True
            rest(watch, Outcome.COMPLETED, Source.SCREEN)
    elif agent.screen.input:
        _without_input_box(watch, look, still_for)
    else:
        _without_prompt(watch, view, still_for)
    if watch.run.status is Status.STARTING and watch.in_turn and not agent.screen.input:
        watch.set(Status.WORKING)


def _without_input_box(watch: Watch, look: ScreenState, still_for: float) -> None:
    """Handle a screen that lacks the input box which the profile describes."""
    run = watch.run
    if run.status is Status.STARTING:
        timeout = _START_UP if look.output else _BLANK_START_UP
        if min(watch.now - run.status_at, still_for) > timeout:
            watch.set(Status.WAITING, "has not come up; it may be asking something")
    elif still_for > SETTLED_AGAINST_HOOKS and run.status is not Status.WAITING:
        watch.set(Status.UNKNOWN, "its screen is not recognised")


def _without_prompt(watch: Watch, view: View, still_for: float) -> None:
    reading = view.reading and still_for > SETTLED
    if watch.memory.has_prompt and view.look.box is Box.UNSEEN:
        if reading:  # It is reading input, but not at its usual prompt, so it is asking something.
            watch.set(Status.WAITING, "waits for input")
    elif reading and view.look.bare:
        rest(watch, Outcome.COMPLETED, Source.SCREEN)
    elif watch.in_turn and not (view.reading or view.look.output or view.look.draft):
        return  # It has shown nothing yet: many commands print only when they are done.
    elif still_for > watch.agent.quiet_after:
        rest(watch, Outcome.COMPLETED, Source.SCREEN)
