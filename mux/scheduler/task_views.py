"""Reads what `next_step` decides from, in one transaction, so that no halfway state is seen."""

import time
from collections.abc import Sequence

from mux.config.schema import Config
from mux.model import Card, CheckStatus, Fault, Landing, RunOrder, State
from mux.scheduler.next_step import Step, TaskView, next_step
from mux.workspace import Workspace

_DEFAULTS = Config()


def due(ws: Workspace, config: Config = _DEFAULTS) -> dict[Step, list[TaskView]]:
    """This machine's tasks that have a step to take. Cheap, and safe within a transaction.

    It reads only the cards that could have one. The dispatcher looks for `RESUME` by itself.
    """
    board, panel, steps = ws.board, config.review, dict[Step, list[TaskView]]()
    with board.transaction(write=False):
        order, now = board.orders.get(RunOrder), time.time()
        ids = {run.task_id for run in board.runs.awaiting_recovery() if (run.remedy_at or 0) <= now}
        if (order and order.merge) or (panel.voters and panel.auto) or config.send_back_failures:
            ids.update(board.tasks.in_review())
        else:
            ids.update(row.task_id for row in board.landings.returned())
            ids.update(board.tasks.to_auto_close(), board.reviews.driven() if panel.voters else ())
            if config.check and config.background_check != "off":
                ids.update(board.tasks.unchecked(only_unasked=config.background_check == "auto"))
        views = of_cards(ws, board.cards_of(ids), config)
    for view in views:
        if step := next_step(view):
            steps.setdefault(step, []).append(view)
    return steps


def of_task(ws: Workspace, task_id: int, config: Config = _DEFAULTS) -> TaskView:
    with ws.board.transaction(write=False):
        return of_cards(ws, [ws.board.card(task_id)], config)[0]


def of_cards(ws: Workspace, cards: Sequence[Card], config: Config) -> list[TaskView]:
    """The views of these cards. Call this in the transaction that read them."""
    if not cards:
        return []
    board, ids = ws.board, [card.task.id for card in cards]
    order, busy, now = board.orders.get(RunOrder), board.tasks.busy(), time.time()
    landings, turns = board.landings.last_of_each(ids), board.turns.last_of_each(ids)
    undone_at = board.operations.merge_undone_at(ids)
    driven = board.reviews.driven() if config.review.voters else []
    is_merging = bool(order and order.merge)
    parents = {c.task.parent for c in cards if c.task.parent and c.task.state is State.REVIEW}
    working = {parent.task.id for parent in board.cards_of(parents) if not parent.is_at_rest}
    return [
        TaskView(
            card=card,
            now=now,
            panel=config.review,
            order=order,
            landing=(last := landings.get(card.task.id)),
            turn=turns.get(card.task.id),
            undone_at=undone_at.get(card.task.id, 0),
            is_busy=card.task.id in busy,
            is_driven=card.task.id in driven,
            parent_is_busy=card.task.parent in busy,
            parent_is_at_rest=card.task.parent not in working,
            may_ask_for_message=bool(last and _may_ask_for_message(ws, last)),
            base_may_be_fixed=bool(last and _base_may_be_fixed(ws, card, last)),
            is_checked_unasked=config.checks_in_background(card.task, is_merging=is_merging),
            sends_back_failures=config.send_back_failures,
        )
        for card in cards
    ]


def _may_ask_for_message(ws: Workspace, last: Landing) -> bool:
    if last.fault is not Fault.MESSAGE or last.message:  # The user's own message has no fallback.
        return False
    earlier = ws.board.landings.last_before(last)
    was_asked = last.rounds and earlier and earlier.fault is Fault.MESSAGE
    return not was_asked and ws.board.turns.any_with_reply(last.task_id)


def _base_may_be_fixed(ws: Workspace, card: Card, last: Landing) -> bool:
    base_failed = card.verdict and card.verdict.result is CheckStatus.RED_BASE
    return bool(base_failed and last.lands and ws.board.landings.any_landed_after(last))
