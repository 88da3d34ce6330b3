"""Moves a card when a turn starts or ends. The agent does not have to report anything."""

from mux.model import (
    ALL_FLAGS,
    STARTED,
    SUPERVISOR,
    Actor,
    Flag,
    FlagKind,
    Outcome,
    State,
    Task,
    TaskEvent,
)
from mux.tasks import transitions
from mux.util.text import one_line
from mux.workspace import Workspace

ASKS, NO_CHANGES, WAS_INTERRUPTED = "asks: ", "finished with no changes", "was interrupted"


def question_in(message: str) -> str | None:
    """The last line of a message that ends in a question."""
    last = message.rstrip().rpartition("\n")[2]
    return one_line(last) if last.rstrip("*_`\"') ").endswith(("?", "？")) else None


def on_turn_start(ws: Workspace, task_id: int, actor: Actor = SUPERVISOR) -> None:
    """Put the card in `doing`. The prompt counts as the answer to every flag."""
    task = ws.board.tasks.get(task_id)
    if task.state is State.REVIEW:
        transitions.apply(ws.board, task_id, TaskEvent.BEGIN_TURN, log_as=actor)
    ws.board.tasks.unflag(task_id, *ALL_FLAGS)


def flag_question_again(ws: Workspace, task_id: int) -> None:
    """Flag the question that the last turn ended with, on a card that was closed and is back."""
    task, turn = ws.board.tasks.get(task_id), ws.board.turns.last_of(task_id)
    said = turn.last_message if turn and turn.outcome is Outcome.COMPLETED else ""
    if task.state in STARTED and (question := _question_for_user(task, said)):
        ws.board.tasks.add_flag(task_id, Flag(FlagKind.QUESTION, one_line(ASKS + question)))


def _question_for_user(task: Task, message: str) -> str | None:
    """A task that returns a result needs no changes, and a closing question may be an offer."""
    has_result = task.result is not None or (task.read_only and not task.parent)
    return None if task.closes_automatically and has_result else question_in(message)


def on_idle(
    ws: Workspace, task_id: int, outcome: Outcome | None, *, has_work: bool, message: str, why: str
) -> None:
    """Move or flag the card when its agent becomes idle. `outcome` is None outside a turn."""
    tasks = ws.board.tasks
    task = tasks.get(task_id)
    if task.state not in STARTED:
        return
    finished = outcome in (Outcome.COMPLETED, None)
    completed = outcome is Outcome.COMPLETED
    question = _question_for_user(task, message) if completed else None
    paused = bool(ws.board.card(task_id).awaited)  # A subtask's result will begin another turn.
    answered = task.closes_automatically and completed and not question
    if finished and (has_work or answered) and not paused and task.state is State.DOING:
        transitions.apply(ws.board, task_id, TaskEvent.FINISH_TURN, log_as=SUPERVISOR)
    if question:
        why = ASKS + question
    elif completed and not (has_work or answered or paused):
        why = why or NO_CHANGES
    if why:
        tasks.flag(
            task_id, SUPERVISOR, FlagKind.QUESTION if question else FlagKind.AGENT, one_line(why)
        )
