"""Slots: how many more agents may work in parallel."""

from collections.abc import Collection

from mux.config.schema import Config
from mux.model import STARTED, Card, RunOrder, Spec, Status
from mux.workspace import Workspace

_BUSY = (Status.STARTING, Status.WORKING, Status.COMPACTING, Status.UNKNOWN, Status.LIMITED)


def holds_slot(card: Card) -> bool:
    """Whether a card uses a slot. Waiting and idle runs do not, unless a message is about to go."""
    if card.lends_slot:
        return False
    about_to_work = card.status is Status.IDLE and card.queued > 0 and not card.attention
    return card.status in _BUSY or about_to_work or bool(card.run and card.run.remedy_at)


def at_dialogs(cards: Collection[Card]) -> int:
    return sum(card.status is Status.WAITING and not card.lends_slot for card in cards)


def free_slots(cards: Collection[Card], slots: int, under_way: Collection[int]) -> int:
    if at_dialogs(cards) >= slots:
        return 0
    return max(0, slots - len({*under_way, *(c.task.id for c in cards if holds_slot(c))}))


def has_free_slot(ws: Workspace, config: Config, spec: Spec) -> bool:
    """Whether a slot is free, both overall and under the limit of the card's agent."""
    if config.all_repositories.max_parallel:
        return False  # Only a supervisor takes one of those.
    cards = ws.board.cards(*STARTED, here=True)
    order = ws.board.orders.get(RunOrder)
    total = order.slots if order else config.max_parallel
    own = config.agents[spec.agent].max_parallel if spec.agent in config.agents else None
    alike = [card for card in cards if card.task.agent == spec.agent]
    return bool(free_slots(cards, total, ()) and (not own or free_slots(alike, own, ())))
