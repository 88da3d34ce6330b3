"""Blocks until cards are in a state or their runs have a status."""

import time
from collections.abc import Callable, Collection, Sequence

from mux.errors import MuxError, TimedOut
from mux.model import CLOSED, Card, Delivery, Message, Purpose, State, Status
from mux.workspace import Workspace

_POLL, _SUPERVISOR_CHECK = 0.05, 2.0


def wait(
    ws: Workspace,
    task_ids: Sequence[int],
    goals: Collection[str],
    timeout: float | None,
    cancelled: Callable[[], bool] = bool,
) -> list[Card]:
    """Return once all are at one of the goals at the same moment, with no message queued."""
    began = time.monotonic()
    checked = began - _SUPERVISOR_CHECK
    awaited = [message for task_id in task_ids for message in ws.board.outbox.pending(task_id)]
    while True:
        ws.board.tasks.expire_leases()
        if time.monotonic() - checked >= _SUPERVISOR_CHECK and ws.board.runs.need_watching():
            checked = time.monotonic()
            ws.wake_supervisor()
        with ws.board.transaction(write=False):
            cards = [ws.board.card(task_id) for task_id in task_ids]
            awaited = [message for message in awaited if _is_on_its_way(ws, message)]
        late = [card for card in cards if not _is_there(card, goals)]
        if not late:
            return cards
        for card in late:
            if _is_stuck(card, goals):
                standing = _standing(ws, card)
                raise MuxError(
                    f"task {card.task.id} cannot get to {' or '.join(goals)}: {standing}",
                    f"`mux log {card.task.id}` says what happened.",
                )
        if timeout is not None and (time.monotonic() - began >= timeout or cancelled()):
            standings = "; ".join(f"task {card.task.id}: {_standing(ws, card)}" for card in late)
            raise TimedOut(
                f"timed out after {timeout:g} s ({standings})", "Wait again, or look in."
            )
        time.sleep(_POLL)


def _is_on_its_way(ws: Workspace, message: Message) -> bool:
    """A message that was lost has no turn, so a wait for that turn fails."""
    now = ws.board.outbox.find(message.id)
    if now is None or now.purpose is not Purpose.TEXT:
        return False
    if now.state is Delivery.IN_DOUBT:
        raise MuxError(
            f"a message to task {now.task_id} is in doubt: {now.note}",
            f"Look first: mux peek {now.task_id}",
        )
    return now.state in (Delivery.QUEUED, Delivery.SENDING)


def _is_there(card: Card, goals: Collection[str]) -> bool:
    # A message can wait for the very dialog, or the very restart, that is being waited for.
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


def _standing(ws: Workspace, card: Card) -> str:
    parts = [card.task.state, card.status, card.attention or (card.run and card.run.reason)]
    for message in ws.board.outbox.pending(card.task.id)[:1]:
        parts.append(f"a message is queued{message.note and ': '}{message.note}")
    return ", ".join(part for part in (*parts, card.blocked) if part)
