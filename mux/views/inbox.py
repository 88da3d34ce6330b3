"""The inbox: every task that needs the user, most urgent first."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mux.model import OPEN, Card, CheckStatus, FlagKind, Need, RecoveryAction, State, Status
from mux.tasks.turns import ASKS
from mux.util.text import count, one_line
from mux.workspace import Workspace

_BLOCKED = (Status.WAITING, Status.LIMITED)
_AT_WORK = (Status.STARTING, Status.WORKING)
_NEEDS = {FlagKind.QUESTION: Need.ANSWER, FlagKind.LANDING_FAILED: Need.FAILURE}


@dataclass(frozen=True)
class Entry:
    task_id: int
    title: str
    need: Need
    why: str
    since: float
    repo: str = ""
    reading_order: tuple[int, int] = (0, 0)

    @property
    def urgency(self) -> tuple[int, int, int, float, str, int]:
        """What the inbox is sorted by."""
        return [*Need].index(self.need), *self.reading_order, self.since, self.repo, self.task_id


def entries(ws: Workspace, cards: Iterable[Card] | None = None) -> list[Entry]:
    """The entries by urgency. Work to review is in its reading order, the rest by longest wait."""
    board = ws.board
    with board.transaction(write=False):
        landing = {row.task_id for row in board.landings.queued(anywhere=True)}
        cards = board.cards(*OPEN) if cards is None else cards
        found = [
            _entry(card, *reason)
            for card in cards
            if card.task.state in OPEN
            and (reason := _reason(ws, card, is_landing=card.task.id in landing))
        ]
        found = _with_messages(ws, found)
    return by_urgency(replace(entry, repo=ws.name) for entry in found)


def _entry(card: Card, need: Need, why: str, since: float) -> Entry:
    order = card.reading_order if need is Need.REVIEW else (0, 0)
    return Entry(card.task.id, card.task.title, need, one_line(why), since, reading_order=order)


def by_urgency(found: Iterable[Entry]) -> list[Entry]:
    return sorted(found, key=lambda entry: entry.urgency)


def is_healing(card: Card) -> bool:
    """Whether mux has scheduled an automatic recovery of the card's run."""
    return bool(card.status and card.run and card.run.remedy_at)


def needs_reviving(card: Card) -> bool:
    """Whether the agent was lost to a reboot or to the end of tmux, and must be resumed."""
    return bool(
        card.task.state is State.DOING and card.run and card.run.remedy is RecoveryAction.REVIVE
    )


def _reason(ws: Workspace, card: Card, *, is_landing: bool) -> tuple[Need, str, float] | None:
    task, run = card.task, card.run
    if is_healing(card):
        return None
    if run and card.attention and (card.status in _BLOCKED or (card.status and run.stalled)):
        need = Need.ANSWER if card.status is Status.WAITING else Need.ESCALATION
        return need, card.attention, run.status_at
    if card.question:
        asked = (message for message in ws.board.outbox.for_user(task.id) if message.open)
        return Need.ANSWER, ASKS + card.question, next((m.created_at for m in asked), 0)
    if card.paused_with and card.attention:
        held = ws.board.outbox.paused(task.id)
        return Need.ESCALATION, card.attention, next((m.created_at for m in held), 0)
    if is_landing or _may_go_back(ws, card):
        return None
    if why := card.attention:
        is_from_github = card.pull and not task.flags
        need = Need.FAILURE if is_from_github else Need.ESCALATION
        need = _NEEDS.get(card.shown_flag.kind, need) if card.shown_flag else need
        since = max(ws.board.events.last_at(task.id, "attention"), task.state_at)
        return need, why, since
    if task.state is not State.REVIEW or card.status in _AT_WORK or _has_queued_message(card):
        return None
    if card.waits_for_others or card.is_under_review:
        return None
    if card.verdict and card.verdict.result is CheckStatus.FAILED:
        return Need.FAILURE, "the check failed", card.verdict.at
    if card.base_conflict:
        return Need.FAILURE, f"conflicts with {task.base}", task.state_at
    if task.blockers:
        return Need.REVIEW, f"merge blocked: {task.blockers[0].text}", task.state_at
    size = f"{count(task.files, 'file')}, +{task.added} -{task.removed}" if task.files else None
    return Need.REVIEW, "; ".join(filter(None, [size, card.outlook])) or "finished", task.state_at


def _with_messages(ws: Workspace, found: list[Entry]) -> list[Entry]:
    """Add unread messages, keeping one entry per task. They stay even after the task is merged."""
    by_task = {entry.task_id: entry for entry in found}
    unread = [message for message in ws.board.outbox.for_user() if not message.open]
    for task_id in dict.fromkeys(message.task_id for message in unread):
        own = [message for message in unread if message.task_id == task_id]
        if entry := by_task.get(task_id):
            why = f"{entry.why}; {count(len(own), 'unread message')}"
            by_task[task_id] = replace(entry, why=why)
        else:
            why = one_line(f"says: {own[-1].body}", 180)
            why += f" (and {len(own) - 1:,} more)" if len(own) > 1 else ""
            title = ws.board.tasks.get(task_id).title
            by_task[task_id] = Entry(task_id, title, Need.MESSAGE, why, own[0].created_at)
    return list(by_task.values())


def _may_go_back(ws: Workspace, card: Card) -> bool:
    """Whether its check is still to end, and the user wants to see no failure of that."""
    is_for_user = card.attention and not (card.shown_flag and card.shown_flag.landing)
    return bool(card.checking and not is_for_user and ws.settings().send_back_failures)


def _has_queued_message(card: Card) -> bool:
    """Whether a queued message is about to start another turn."""
    return bool(card.queued and card.run and card.run.live)
