"""Waiting for tasks to reach a state, and for an agent's subtasks to report."""

import time
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError, TimedOut
from mux.model import CLOSED, Card, Delivery, Message, Purpose, State, Status
from mux.tasks import hierarchy, transitions
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.subtasks.reports import Report

_POLL, _WAKE_EVERY = 0.05, 2.0


def own_subtasks(ctx: Context) -> set[int]:
    return {child.id for child in ctx.ws.board.tasks.children(ctx.actor.task or 0)}


@command("wait", first=Context.refreshed)
def wait(
    ctx: Context, task_ids: Sequence[int], goals: Collection[str], timeout: float | None
) -> list[Card]:
    """Wait until all cards have a state or status in `goals` at once, with no message queued."""
    with hierarchy.lending_slot(ctx.ws, ctx.actor):
        return _poll(ctx, task_ids, goals, timeout)


@command("wait.subtasks")
def for_subtasks(ctx: Context, task_ids: Sequence[int], timeout: float | None) -> "list[Report]":
    """Wait for these subtasks, or all, and merge their work into the caller's worktree."""
    from mux.subtasks import collect  # Loads the merge queue, which a plain wait does without.

    return collect.wait(ctx.ws, ctx.actor, task_ids, timeout, ctx.cancelled)


def _poll(
    ctx: Context, task_ids: Sequence[int], goals: Collection[str], timeout: float | None
) -> list[Card]:
    ws, began = ctx.ws, time.monotonic()
    checked = began - _WAKE_EVERY
    awaited = [message for task_id in task_ids for message in ws.board.outbox.pending(task_id)]
    while True:
        transitions.expire_leases(ws.board)
        if time.monotonic() - checked >= _WAKE_EVERY and ws.board.runs.need_watching():
            checked = time.monotonic()
            ws.wake_supervisor()
        with ws.board.transaction(write=False):
            cards = [ws.board.card(task_id) for task_id in task_ids]
            awaited = [message for message in awaited if _is_pending(ws, message)]
        late = [card for card in cards if not _has_reached(card, goals)]
        if not late:
            return cards
        for card in late:
            if _is_stuck(card, goals):
                standing = _describe(ws, card)
                raise MuxError(
                    f"task {card.task.id} cannot get to {' or '.join(goals)}: {standing}",
                    f"`mux log {card.task.id}` says what happened.",
                )
        waited = time.monotonic() - began
        if (timeout is not None and waited >= timeout) or ctx.cancelled():
            timeout = round(waited) if timeout is None else timeout
            standings = "; ".join(f"task {card.task.id}: {_describe(ws, card)}" for card in late)
            raise TimedOut(
                f"timed out after {timeout:g} s ({standings})", "Wait again, or look in."
            )
        time.sleep(_POLL)


def _is_pending(ws: Workspace, message: Message) -> bool:
    """Whether a message is still pending. Raises if it is in doubt: its turn may never come."""
    now = ws.board.outbox.find(message.id)
    if now is None or now.purpose is not Purpose.TEXT:
        return False
    if now.state is Delivery.IN_DOUBT:
        raise MuxError(
            f"a message to task {now.task_id} is in doubt: {now.note}",
            f"Look first: mux peek {now.task_id}",
        )
    return now.state in (Delivery.QUEUED, Delivery.SENDING)


def _has_reached(card: Card, goals: Collection[str]) -> bool:
    # Ignore queued messages here: they may be blocked by the dialog or exit that is awaited.
    if card.status in (Status.WAITING, Status.EXITED) and card.status in goals:
        return True
    run = card.run
    settled = not card.queued and not (run and run.live and run.compact_wanted)
    return settled and (card.task.state in goals or card.status in goals)


def _is_stuck(card: Card, goals: Collection[str]) -> bool:
    if card.task.state in CLOSED:
        return True
    if any(card.after[other] is State.DISCARDED for other in card.waits_for):
        return State.DISCARDED not in goals
    # The user can still merge or discard a task whose agent has gone.
    gone = card.status is Status.EXITED and not (card.run and card.run.remedy_at)
    return gone and not set(goals) & set(CLOSED)


def _describe(ws: Workspace, card: Card) -> str:
    parts = [card.task.state, card.status, card.attention or (card.run and card.run.reason)]
    for message in ws.board.outbox.pending(card.task.id)[:1]:
        parts.append(f"a message is queued{message.note and ': '}{message.note}")
    return ", ".join(part for part in (*parts, card.blocked) if part)
