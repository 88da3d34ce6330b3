"""Queues finished work and sends failures back to the agent, without the user.

Under `mux run --merge`, finished work is queued and a failure is sent back. In any mode, a task
that was sent back re-enters the queue when its agent's turn completes. Work that its reviewers have
not approved waits for the review loop in `mux.review.review_loop`.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from mux.agents import environment
from mux.config.schema import ReviewSettings
from mux.errors import Busy, MuxError, NotApproved
from mux.git.gc_retry import repeat_if_git_fails
from mux.locks import Lock
from mux.merge import (
    feedback,
    gate,
    messages,
    outcomes,
    preflight,
    submit,
    target,
)
from mux.model import (
    STARTED,
    SUPERVISOR,
    Card,
    CheckStatus,
    Fault,
    FeedbackKind,
    Flag,
    FlagKind,
    Landing,
    Outcome,
    RunOrder,
    Source,
    State,
    Turn,
)
from mux.model.operations import Takeover
from mux.runs.send_back import MAX_ROUNDS, accepts_messages, count_round
from mux.scheduler import dispatch
from mux.tasks.turns import question_in
from mux.util.text import one_line, plain
from mux.workspace import Workspace

_Step = tuple[Card, Landing | None, bool]
"""A card to act on, with its last landing, and whether that is a failure to send back."""


def is_due(ws: Workspace, panel: ReviewSettings) -> bool:
    """Whether a task needs queuing or sending back. Cheap, and safe within a transaction."""
    return bool(_steps(ws, panel, held=False))


def awaiting_review(ws: Workspace, panel: ReviewSettings) -> list[Card]:
    """The cards that would be queued now, if their reviewers had approved them."""
    return [card for card, _, _ in _steps(ws, panel, held=True)]


def advance(ws: Workspace, panel: ReviewSettings) -> None:
    """Queue each due task, send it back to its agent, or flag it for the user."""
    due = _steps(ws, panel, held=False)
    with ws.lock(Lock.BATCH):
        for card, last, failed in due:
            if not failed:
                _step(ws, card, last, failed=False)
    for task_id in (card.task.id for card, _, failed in due if failed):
        with suppress(Busy), ws.lock(Lock.SEND_BACK, task_id, timeout=0):
            # Read again: each send-back is slow, and the user may have handled this task meanwhile.
            for card, last, failed in _steps(ws, panel, held=False, only=task_id):
                if failed:
                    _step(ws, card, last, failed=True)


def _order(ws: Workspace) -> RunOrder | None:
    order = ws.board.orders.get(RunOrder)
    return order if order and order.merge else None


def _steps(
    ws: Workspace, panel: ReviewSettings, *, held: bool, only: int | None = None
) -> list[_Step]:
    """The due steps, read in one transaction so that a new failure is not taken for new work."""
    with ws.board.transaction(write=False):
        cards = [ws.board.card(only)] if only else _candidates(ws)
        return [step for step in _due(ws, cards) if _is_held(ws, panel, *step) is held]


def _candidates(ws: Workspace) -> list[Card]:
    if _order(ws):
        return ws.board.cards(*STARTED, here=True)
    return [ws.board.card(row.task_id) for row in ws.board.landings.returned()]


def _due(ws: Workspace, cards: list[Card]) -> Iterator[_Step]:
    board, order = ws.board, _order(ws)
    for card in cards:
        task = card.task
        if not (task.state is State.REVIEW and task.worktree and card.is_at_rest):
            continue
        if task.closes_automatically or task.read_only or card.awaited:
            continue
        last = board.landings.last_for(task.id)
        if (last and last.exit_code is None) or board.operations.open_on(task.id):
            continue
        failed = outcomes.current_failure(ws, task)
        if (
            order
            and failed
            and failed.created_at >= order.since
            and not _base_may_be_fixed(ws, card, failed)
        ):
            if failed.actor == SUPERVISOR.name and _is_for_agent(ws, failed):
                yield card, failed, True
            continue
        if card.queued or (card.attention and not (order and failed)):
            continue
        turn = board.turns.last_of(task.id)
        began = turn.started_at if turn else 0
        if last and last.returned_at:
            if began >= last.returned_at:
                yield card, last, False
            elif order and _was_never_told(card, last.returned_at):
                yield card, last, True
        elif task.is_racing:
            continue
        elif order and not (last and last.lands and not last.exit_code and last.created_at > began):
            yield card, last, False  # But not work that the user has undone, or added since.


def _is_for_agent(ws: Workspace, failed: Landing) -> bool:
    """Whether to send this failure to the agent. It is asked for a commit message only once."""
    if not failed.fault or failed.rounds >= MAX_ROUNDS:
        return False
    if failed.fault is Fault.MESSAGE:
        return messages.may_ask_agent(ws, failed) and not messages.was_asked_for(ws, failed)
    return True


def _is_held(
    ws: Workspace, panel: ReviewSettings, card: Card, last: Landing | None, failed: bool
) -> bool:
    only_checked = last and last.returned_at and not last.lands
    if failed or only_checked or gate.is_clear(card, panel):
        return False
    return not why_unfinished(ws.board.turns.last_of(card.task.id))


def _was_never_told(card: Card, returned_at: float) -> bool:
    """Whether mux was killed after recording the send-back and before resuming the agent."""
    return bool(card.run and card.run.started_at < returned_at and not card.run.live)


def _base_may_be_fixed(ws: Workspace, card: Card, failed: Landing) -> bool:
    """Whether the check failed on the target itself, and something has landed there since."""
    base_failed = card.verdict and card.verdict.result is CheckStatus.RED_BASE
    return bool(base_failed and failed.lands and ws.board.landings.any_landed_after(failed))


def _step(ws: Workspace, card: Card, last: Landing | None, *, failed: bool) -> None:
    task_id = card.task.id
    try:
        if failed:
            if last and last.returned_at:
                again = Flag(FlagKind.LANDING_FAILED, one_line(last.result), last.id)
                ws.board.tasks.add_flag(task_id, again)
            _send_back(ws, card)
        elif why := why_unfinished(ws.board.turns.last_of(task_id)):
            raise MuxError(why)
        elif not (last and last.returned_at) and _came_for_review(ws, task_id):
            raise MuxError("on the machine that it came from, it would have waited for you")
        else:
            repeat_if_git_fails(lambda: _queue(ws, task_id, last))
    except Busy:
        return  # Someone else is acting on it.
    except NotApproved:
        return  # It has changed since its last snapshot, and now needs a review.
    except (MuxError, OSError) as error:
        with ws.board.transaction():
            now = ws.board.card(task_id)
            if now.task.state not in STARTED or not now.is_at_rest:
                return  # The user has closed it, or set its agent to work.
            if failed and last:
                why = plain(f"{last.result}; it could not be sent back: {error}")
                ws.board.landings.update(last.id, result=why, rounds=MAX_ROUNDS)
                ws.board.landings.stop_requeueing(task_id)
                outcomes.flag_failure(ws, last, SUPERVISOR, why)
            else:
                why = one_line(f"not merged unattended: {error}")
                ws.board.tasks.flag(task_id, SUPERVISOR, FlagKind.NOT_MERGED, why)


def _came_for_review(ws: Workspace, task_id: int) -> bool:
    """Whether the task came from a lost machine where it would have waited for the user."""
    if not (ws.address and (order := _order(ws))):
        return False
    operations = ws.board.operations.of_kind(Takeover, task_id)
    return any(op.for_review for op in operations if op.created_at >= order.since)


def _send_back(ws: Workspace, card: Card) -> None:
    config = ws.config()
    if not accepts_messages(config, card):
        raise MuxError("the task has no agent to tell")
    env = dispatch.environment_of_order(ws)
    feedback.sync_and_tell(ws, config, SUPERVISOR, card.task.id, env)


def _queue(ws: Workspace, task_id: int, last: Landing | None) -> None:
    order, options = _order(ws), preflight.Options(unattended=True)
    env: Mapping[str, str]
    if last and last.returned_at:
        env = environment.load(outcomes.env_file(ws, task_id))
    else:
        env = dispatch.environment_of_order(ws)
    if last and last.exit_code and not last.undoes:
        if last.returned_at or (order and last.created_at >= order.since):
            options = replace(options, retry=True)
            if last.fault:  # Also if a sync alone has mended it, or that could go on for ever.
                count_round(ws.board, task_id, FeedbackKind.LANDING, last.rounds)
        elif (turn := ws.board.turns.last_of(task_id)) and turn.started_at < last.created_at:
            options = replace(options, retry=True)  # A new order, but the same work.
        if last.returned_at:
            options = replace(options, lands=last.lands, keep=last.keep)
            local = target.tip_of(ws, last.target)
            options = replace(options, into=local and last.target, publish=not local)
            options = replace(options, strategy=last.strategy, message=last.message or None)
    submit.request(ws, ws.config(), SUPERVISOR, task_id, env, options)


def why_unfinished(turn: Turn | None) -> str | None:
    """Why the turn does not prove that the work is finished, or None."""
    if turn is None or turn.outcome is not Outcome.COMPLETED:
        return "its agent has not completed a turn"
    if turn.evidence is Source.SCREEN:
        return "only its screen says that it has finished"
    return "its last message is a question" if question_in(turn.last_message) else None
