"""Saves the result of one observation of a run, in one transaction."""

import os
import time
from contextlib import suppress
from pathlib import Path

from mux.agents import accounts, prompts
from mux.errors import Busy, GitFailed
from mux.messaging import routing
from mux.model import SUPERVISOR, Delivery, FlagKind, Kind, Outcome, Purpose, Run, State, Status
from mux.runs.stop import close_outbox
from mux.tasks import turns
from mux.tasks.turns import WAS_INTERRUPTED
from mux.user_state import quotas
from mux.util.text import one_line
from mux.watchdog import watch as effects
from mux.watchdog.watch import Watch
from mux.workspace import Workspace
from mux.worktrees import commit_messages, snapshot

_RECOVERED_AFTER = 600
"""A run that completes a turn after this many seconds resets its task's recovery attempts."""


def record(ws: Workspace, before: Run, watch: Watch, screen: str = "") -> bool:
    """Save the run's state and apply the effects. Returns False, unsaved, if it has been stopped.

    `screen`, with its secrets hidden, is given when a turn has ended.
    """
    run, board = watch.run, ws.board
    run.watch = dict(vars(watch.memory))
    if run == before and not watch.effects:
        return True
    if _is_back_after_interruption(ws, before, watch):
        watch.effects[:] = [e for e in watch.effects if not isinstance(e, effects.BecameIdle)]
        if not watch.pending:
            watch.effects.append(effects.Flagged(WAS_INTERRUPTED))
    # The snapshot comes first, so that nobody sees an idle agent on a card that has yet to move.
    taken, trouble = None, ""
    if any(isinstance(effect, effects.BecameIdle) for effect in watch.effects):
        try:
            if taken := snapshot.measure(ws, run.task_id):
                snapshot.keep_for_rewinding(ws, run.task_id, taken)
        except GitFailed as error:
            trouble = f"its work cannot be read: {error.output or error.message}"
    watch.effects[:] = [_without_secrets(ws, run, effect) for effect in watch.effects]
    _tell_other_repositories(ws, watch)  # First: the next card may start once this one is saved.
    with board.transaction():
        now = board.runs.find(run.id)
        if now is None or not now.live or now.stopped:
            return False
        if (run.status, run.reason) != (before.status, before.reason):
            text = f"{run.status}: {run.reason}" if run.reason else run.status
            is_holdup = run.status in (Status.WAITING, Status.LIMITED)
            board.events.add(run.task_id, SUPERVISOR, "status", text, is_holdup=is_holdup)
        if (run.used, run.context_window) != (before.used, before.context_window):
            used = "unknown" if run.used is None else f"{run.used:,}"
            window = f"{run.context_window:,}" if run.context_window else "an unknown number of"
            board.events.add(run.task_id, SUPERVISOR, "usage", f"{used} of {window} tokens")
        if run.tool and (run.tool, run.tool_ended) != (before.tool, before.tool_ended):
            board.events.add(run.task_id, SUPERVISOR, "tool", run.tool + ": ended" * run.tool_ended)
        if run.status is not before.status:  # Before a question's flag is set or cleared.
            board.runs.count_time(run.id)
        for effect in watch.effects:
            _apply(ws, watch, effect, taken, trouble)
            _record_conversation(ws, watch, effect, screen)
        if run.status is Status.EXITED:
            close_outbox(ws, run)
        old = vars(before)
        board.runs.update(run.id, **{k: v for k, v in vars(run).items() if v != old[k]})
    return True


def _tell_other_repositories(ws: Workspace, watch: Watch) -> None:
    """Share what the run has learnt of its account."""
    run = watch.run
    readings = [effect for effect in watch.effects if isinstance(effect, effects.QuotaRead)]
    ends = [effect.outcome for effect in watch.effects if isinstance(effect, effects.BecameIdle)]
    until = (run.limited_until or watch.memory.limit_ends) * (run.status is Status.LIMITED)
    if not ((readings or ends or until) and (account := accounts.of_run(ws, run))):
        return
    with suppress(Busy):  # The next reading will do.
        for effect in readings:
            quotas.note(account, run.agent, effect.readings, effect.before)
    if until:
        quotas.note_limit(account, run.agent, until)
    elif Outcome.COMPLETED in ends:
        quotas.note_completed_turn(account, run.agent)


def _is_back_after_interruption(ws: Workspace, before: Run, watch: Watch) -> bool:
    """Whether a resumed agent has only come up, so that its being idle finishes no work."""
    if before.turn_id or before.status is Status.IDLE or watch.run.status is not Status.IDLE:
        return False
    if any(isinstance(effect, effects.TurnBegan) for effect in watch.effects):
        return False
    turn = ws.board.turns.last_of(before.task_id)
    was_interrupted = turn and turn.run_id != before.id and turn.outcome is Outcome.INTERRUPTED
    return bool(was_interrupted and ws.board.tasks.get(before.task_id).state is State.DOING)


def _without_secrets(ws: Workspace, run: Run, effect: effects.Effect) -> effects.Effect:
    """Hide secrets, also those in copied files, in a proposed commit message: it may be pushed."""
    if not isinstance(effect, effects.Proposed):
        return effect
    task = ws.board.tasks.get(run.task_id)
    return effects.Proposed(commit_messages.without_secrets(ws, task, effect.message))


def _record_conversation(ws: Workspace, watch: Watch, effect: effects.Effect, screen: str) -> None:
    run, board = watch.run, ws.board
    match effect:
        case effects.TurnBegan(prompt) if prompt and effect.typed:
            routing.user_typed(board, run.task_id)
            board.texts.put(Kind.PROMPT, f"{run.id} {time.time()}", prompt, run.task_id)
        case effects.BecameIdle(outcome, _, message, why) if outcome:
            board.texts.put(Kind.ANSWER, f"{run.id} {time.time()}", message, run.task_id)
            goes_on = outcome is Outcome.PAUSED or run.remedy_at or run.status is Status.LIMITED
            if outcome is Outcome.COMPLETED:
                routing.answer_questions(board, run.task_id, message, screen)
            elif not goes_on:
                routing.leave_unanswered(board, run.task_id, f"the agent {why or run.reason}")


def _apply(
    ws: Workspace,
    watch: Watch,
    effect: effects.Effect,
    taken: snapshot.Snapshot | None,
    trouble: str,
) -> None:
    run, board = watch.run, ws.board
    match effect:
        case effects.TurnBegan(prompt):
            if run.turn_id:
                board.turns.add_prompt(run.turn_id, prompt)
            else:
                run.turn_id = board.turns.begin(run, prompt).id
                turns.on_turn_start(ws, run.task_id)
        case effects.BecameIdle(outcome, evidence, message, why):
            if run.turn_id:
                ended = {"evidence": evidence, "last_message": message}
                ended["snapshot"] = taken.commit if taken else ""
                ended["fork"] = taken.fork if taken else ""
                board.turns.end(run.turn_id, outcome or Outcome.COMPLETED, **ended)
                said = f": {one_line(message, 300)}" if message else ""
                board.events.add(run.task_id, SUPERVISOR, "turn", f"{outcome}{said}")
                if outcome is Outcome.COMPLETED and watch.now - run.started_at > _RECOVERED_AFTER:
                    board.tasks.update(run.task_id, remedies=[])
            run.turn_id = None
            has_work = bool(taken and taken.has_work)
            why = why or trouble or _wrong_worktree_warning(ws, watch)
            turns.on_idle(ws, run.task_id, outcome, has_work=has_work, message=message, why=why)
        case effects.Proposed(message):
            if turn := board.turns.last_of(run.task_id):
                board.turns.update(turn.id, commit_message=message)
                board.tasks.update(run.task_id, agent_message=message)
        case effects.Received(sent):
            board.outbox.advance(sent, Delivery.DELIVERED)
        case effects.Noted(topic, text):
            board.events.add(run.task_id, SUPERVISOR, topic, text)
        case effects.Flagged(why, kind):
            board.tasks.flag(run.task_id, SUPERVISOR, kind, why)
        case effects.Spending(spent):
            board.spending.add(run, spent)
        case effects.Compacted():
            run.compactions += 1
            task = board.tasks.get(run.task_id)
            board.tasks.unflag(task.id, FlagKind.COMPACTION_HUNG)
            columns = {"compactions": task.compactions + 1}
            board.tasks.change(task.id, SUPERVISOR, "compaction", "compacted", **columns)
        case effects.Queued(purpose, after):
            task = board.tasks.get(run.task_id)
            onward = prompts.continuation(task, after)
            command = watch.agent.compact if purpose is Purpose.COMPACT else None
            board.outbox.add(task.id, SUPERVISOR, purpose, command or onward)
        case effects.Withdrawn(why):
            board.outbox.drop(run.task_id, why, Purpose.COMPACT, Purpose.CONTINUE)


def _wrong_worktree_warning(ws: Workspace, watch: Watch) -> str:
    """A warning if the agent has moved to another worktree, whose files are not the task's."""
    worktree, cwd = ws.board.tasks.get(watch.run.task_id).worktree, Path(watch.memory.cwd)
    if not (worktree and cwd.is_absolute() and cwd.is_dir()):
        return ""
    top = next((folder for folder in (cwd, *cwd.parents) if os.path.lexists(folder / ".git")), None)
    if top is None or top.resolve().is_relative_to(Path(worktree).resolve()):
        return ""
    return f"its agent has moved to {top}; what it writes there does not land"
