"""Tells a parent how a subtask has ended, once."""

from dataclasses import dataclass

from mux.agents import prompts
from mux.config.schema import Config
from mux.errors import BadInput
from mux.model import (
    CLOSED,
    SUPERVISOR,
    Actor,
    Card,
    Delivery,
    FlagKind,
    Outcome,
    Purpose,
    State,
    Task,
    TaskEvent,
)
from mux.model.operations import ParentMerge
from mux.runs.send_back import accepts_messages
from mux.tasks import transitions
from mux.util.text import LABEL, count, listing, one_line, quoted
from mux.workspace import Workspace

_BY_WAIT = "by `wait`"
_LONGEST_RESULT, _FILES = 20_000, 30


@dataclass(frozen=True)
class Report:
    """A subtask's status, as text for its parent's agent. `needs` says why it is stuck."""

    card: Card
    text: str
    needs: str | None = None

    @property
    def closed(self) -> bool:
        return self.card.task.state in CLOSED

    def __str__(self) -> str:
        return self.text


def send(ws: Workspace, config: Config, task_id: int) -> None:
    """Queue the message, in the same transaction as the record that it was queued."""
    board = ws.board
    text = _text(ws, board.tasks.get(task_id))
    with board.transaction():
        if task_id not in board.tasks.to_report():
            return
        child = board.tasks.get(task_id)
        card = board.card(child.parent or 0)
        parent, sender = card.task, Actor(f"task {task_id}", task_id)
        message = board.outbox.add(parent.id, sender, Purpose.TEXT, text)
        board.tasks.update(task_id, report=message.id)
        if not _takes_messages(config, card):
            board.outbox.advance(message, Delivery.DROPPED, "`mux wait` gives it instead")
        elif not (card.run and (card.run.live or card.run.remedy_at)):
            why = f"a subtask has ended: `mux resume {parent.id}` tells its agent"
            board.tasks.flag(parent.id, SUPERVISOR, FlagKind.AGENT, why)
        else:
            return  # The turn that the message begins will move the card.
        at_rest = not (card.run and card.run.live and card.run.turn_id)
        last = card.awaited == [task_id] and not (card.run and card.run.unfinished)
        if at_rest and last and parent.state is State.DOING and parent.files:
            transitions.apply(board, parent.id, TaskEvent.END_LAST_SUBTASK, log_as=SUPERVISOR)


def take(ws: Workspace, task_id: int) -> Report:
    """Return a closed subtask's result to a waiting parent, and mark its message delivered."""
    board = ws.board
    with board.transaction():
        card = board.card(task_id)
        message = board.outbox.find(card.task.report)
        if message and is_undelivered(ws, card.task):
            board.outbox.advance(message, Delivery.DELIVERED, _BY_WAIT)
            return Report(card, message.text)
    again = f"You have had its result; `mux show {task_id}` repeats it."
    return Report(card, f"{LABEL} {name_of(card.task)} is {card.task.state}. {again}")


def take_questions(ws: Workspace, actor: Actor) -> list[Report]:
    """Deliver the questions that await the actor's answer, with each asker's earlier messages."""
    board, found = ws.board, []
    for question in board.outbox.awaited():
        if question.task_id != actor.task or question.state is Delivery.PAUSED or not question.peer:
            continue
        with board.transaction():
            pending = board.outbox.pending(question.task_id)
            due = [m for m in pending if m.peer == question.peer and m.id <= question.id]
            texts = [m.text for m in due if board.outbox.advance(m, Delivery.DELIVERED, _BY_WAIT)]
        advice = f"Task {question.peer} is blocked until you send it an answer. Then wait again."
        text = "\n\n".join([*texts, f"{LABEL} {advice}"])
        found.append(Report(board.card(question.peer), text, "an answer"))
    return found


def is_undelivered(ws: Workspace, child: Task) -> bool:
    message = ws.board.outbox.find(child.report)
    return message is None or message.state in (Delivery.QUEUED, Delivery.DROPPED)


def name_of(task: Task) -> str:
    who = ", ".join(filter(None, [task.member, task.agent]))
    return f'Subtask {task.id}{who and f" ({who})"}, "{one_line(task.title, 80)}",'


def _takes_messages(config: Config, card: Card) -> bool:
    try:
        return bool(card.task.agent) and accepts_messages(config, card)
    except BadInput:  # Its profile has been removed from the configuration.
        return False


def _text(ws: Workspace, task: Task) -> str:
    head = f"{LABEL} {name_of(task)}"
    if task.state is State.DISCARDED:
        return f"{head} was discarded by the user. None of its work is in your folder."
    parts = [f"{head} is done. {_changes(ws, task)}"]
    turn = ws.board.turns.last_of(task.id)
    if turn and turn.outcome is not Outcome.COMPLETED:
        parts.append("Its last turn was cut short, so its work may be unfinished.")
    left = ws.board.handoffs.of(task.id)
    notes = [f"Assumed: {line}" for line in left.assumptions]
    notes += [f"Left open: {line}" for line in left.open_issues]
    if result := "\n".join([task.result or left.summary, *notes]).strip():
        if len(result) > _LONGEST_RESULT:
            whole = prompts.save(ws, task.parent or 0, result)
            result = f"{result[:_LONGEST_RESULT]}\n[cut; the whole text is in {whole}]"
        parts.append(f"Its result:\n{quoted(result)}")
    return "\n\n".join(parts)


def _changes(ws: Workspace, task: Task) -> str:
    merge = next(iter(ws.board.operations.undoable(task.id, limit=1)), None)
    if not (isinstance(merge, ParentMerge) and merge.into):
        return "It changed nothing in your folder."
    files = list(ws.git.changed(*merge.span))
    if not files:
        return "Your folder had all of its changes already."
    return f"It changed {count(len(files), 'file')} in your folder: {listing(files, _FILES)}."
