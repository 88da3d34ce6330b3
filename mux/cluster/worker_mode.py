"""Chooses the lost machines' tasks that a worker takes over."""

from collections.abc import Collection

from mux.cluster import takeover, this_machine
from mux.config.schema import Config
from mux.model import STARTED, Card, State
from mux.runs import free_memory, slots
from mux.workspace import Workspace


def next_to_adopt(
    ws: Workspace, config: Config, under_way: Collection[int], passed_over: Collection[int] = ()
) -> int | None:
    """The next lost task to take over: one that was busy, is queued, or is due to land here.

    After losing its own connection a machine waits a while, as the others may have lost theirs too.
    """
    board, order = ws.board, this_machine.work_order(ws)
    if not (order and (stranded := board.machines.stranded())):
        return None
    me = board.machines.named(board.machine)
    if not (me and me.is_steady) or me.draining:
        return None
    own = this_machine.local_capabilities(ws, config)
    free = slots.free_slots(board.cards(*STARTED, here=True), order.slots, under_way)
    has_room = free and free_memory.memory_allows(config) != 0
    for card in map(board.card, stranded):
        if card.task.id in passed_over or own.lacks(card.task):
            continue
        if _needs_an_agent(ws, card) or (card.task.state is State.TODO and not card.task.attention):
            if has_room:
                return card.task.id
        elif board.operations.open_on(card.task.id) or (order.merge and _is_due(ws, card)):
            return card.task.id
    return None


def _needs_an_agent(ws: Workspace, card: Card) -> bool:
    children = map(ws.board.card, card.open_children)
    return takeover.was_at_work(card) or any(_needs_an_agent(ws, child) for child in children)


def _is_due(ws: Workspace, card: Card) -> bool:
    is_finished = card.task.state is State.REVIEW and not card.attention
    return is_finished and takeover.would_automerge(ws, card.task)
