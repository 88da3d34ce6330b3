"""Sends work back to a task's agent, and counts the rounds. Every feature does that here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mux.agents import catalog
from mux.config.schema import Config
from mux.db import Board
from mux.model import ALL_FLAGS, STARTED, Actor, Card, FeedbackKind, Purpose
from mux.runs import start
from mux.workspace import Workspace

MAX_ROUNDS = 3
"""How often a failed landing or a subtask's conflict is sent back before the user is asked."""


@dataclass(frozen=True)
class Feedback:
    """`prompt` goes to the agent, and `summary` to the log.

    `rounds` is the count at the landing or review that it comes from. Sending that one again, as
    after a kill, is then no further round.
    """

    kind: FeedbackKind
    summary: str
    prompt: str
    rounds: int | None = None


def accepts_messages(config: Config, card: Card) -> bool:
    """Whether the task has an agent to message. A plain shell would run the text."""
    task = card.task
    has_agent = task.state in STARTED and card.run and not task.lease_until
    return bool(has_agent and not catalog.profile(config, task.agent or "").unrestricted)


def send_to_agent(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    feedback: Feedback,
    record: Callable[[], bool] = lambda: True,
) -> None:
    """Queue the feedback for the agent, or resume a stopped agent with it.

    `record` marks its source as sent, in the same transaction. It returns False to send nothing.
    """
    board = ws.board
    with board.transaction():
        if not record():
            return
        count_round(board, task_id, feedback.kind, feedback.rounds)
        board.tasks.unflag(task_id, *ALL_FLAGS)
        board.events.add(task_id, actor, "sent back", feedback.summary)
        if running := board.card(task_id).is_running:
            board.outbox.add(task_id, actor, Purpose.TEXT, feedback.prompt)
    if not (running or start.resume(ws, config, actor, task_id, env, feedback.prompt)):
        board.outbox.add(task_id, actor, Purpose.TEXT, feedback.prompt)
    ws.wake_supervisor()


def count_round(board: Board, task_id: int, kind: FeedbackKind, after: int | None = None) -> None:
    """Count the round that comes after that many, or else after all so far."""
    with board.transaction():
        rounds = board.tasks.get(task_id).rounds
        rounds[kind] = (rounds.get(kind, 0) if after is None else after) + 1
        board.tasks.update(task_id, rounds=rounds)


def rounds_so_far(board: Board, task_id: int, kind: FeedbackKind, *, restart: bool = False) -> int:
    """How often such feedback has been sent. With `restart`, the count goes back to 0 first."""
    with board.transaction():
        rounds = board.tasks.get(task_id).rounds
        if restart and rounds.pop(kind, 0):
            board.tasks.update(task_id, rounds=rounds)
        return rounds.get(kind, 0)
