"""The loop between reviewers and coder, which the supervisor runs.

Each step is decided from the board alone, so a killed one is simply taken again: review the work,
send the findings back, hear the coder's answer, or stop and ask the user.
"""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from mux.agents import environment
from mux.config.schema import Config, ReviewSettings
from mux.errors import Busy, MuxError
from mux.merge import gate
from mux.model import (
    SUPERVISOR,
    Actor,
    Card,
    FeedbackKind,
    Finding,
    FlagKind,
    Review,
    RunOrder,
    State,
    Turn,
    VoteResult,
)
from mux.review import review_run
from mux.review.review_run import ReviewRun
from mux.runs.send_back import Feedback, accepts_messages, send_to_agent
from mux.scheduler import task_views
from mux.scheduler.next_step import Step, next_step
from mux.tasks import approval
from mux.util.text import LABEL, count, listing, one_line, plain, quoted
from mux.workspace import Workspace
from mux.worktrees import snapshot

_DISPUTE = re.compile(r"(?im)^[^\w\n]*disputed?\b[^\w\n]*F0*(\d{1,9})\b[^\w\n]*(.*)$")
_MAX_SENT, _LONGEST_REPLY, _LONGEST_DISPUTE = 50, 4000, 1000
_MAX_REVIEWS_PER_TURN = 3


def advance(ws: Workspace, task_id: int) -> None:
    """Take one step of the loop. A failure flags the card, so that no step repeats forever."""
    with review_run.review_lock(ws, task_id):
        try:
            _step(ws, config := ws.config(), task_id)
            review_run.remove_unused_env(ws, config, task_id)
        except Busy:
            raise
        except (MuxError, OSError) as error:
            with ws.board.transaction():
                ws.board.reviews.call_off(task_id)
                task = ws.board.tasks.get(task_id)
                if task.state is State.REVIEW and task.files:
                    why = one_line(f"the review could not go on: {error}", 400)
                    ws.board.tasks.flag(task_id, SUPERVISOR, FlagKind.NOT_REVIEWED, why)


def send(
    ws: Workspace, config: Config, actor: Actor, task_id: int, env: Mapping[str, str]
) -> list[Finding]:
    """Send the open findings now and continue the loop. A stopped loop restarts its rounds."""
    with review_run.review_lock(ws, task_id, timeout=-1):
        task, taken = review_run.work_of(ws, task_id)
        last = next(reversed(ws.board.reviews.of_task(task_id)), None)
        if not (last and last.ended_at and last.is_of(task, taken.tree, taken.fork)):
            raise MuxError(
                f"task {task_id} has no review of its work as it is now",
                f"`mux review {task_id} --send` makes one, and sends it.",
            )
        if last.open_findings:
            last.rounds = 0 if last.stop else last.rounds
            run = ReviewRun(ws, config, actor, task_id, env)
            _send_back(run, ws.board.card(task_id), last, driven=True)
        return last.open_findings


def _answer_to(ws: Workspace, review: Review) -> Turn | None:
    turn = ws.board.turns.last_of(review.task_id)
    return turn if turn and review.returned_at and turn.started_at >= review.returned_at else None


def _step(ws: Workspace, config: Config, task_id: int) -> None:
    board, panel = ws.board, config.review
    if not panel.voters:
        board.reviews.call_off(task_id)
    is_unfinished = task_id in board.reviews.unfinished()
    if not (is_unfinished or next_step(task_views.of_task(ws, task_id, config)) is Step.REVIEW):
        return
    env = _environment(ws, task_id)
    run = ReviewRun(ws, config, SUPERVISOR, task_id, env)
    if is_unfinished:
        run.review_locked()
        return
    snapshot.measure(ws, task_id)
    if approval.is_clear(card := board.card(task_id), panel):
        gate.release_if_clear(ws, panel, task_id)
        return
    task, taken = review_run.work_of(ws, task_id)
    history = board.reviews.of_task(task_id)
    last = history[-1] if history else None
    if last and last.returned_at and not last.stop and (turn := _answer_to(ws, last)):
        _handle_reply(run, last, turn)
    elif not (last and last.is_of(task, taken.tree, taken.fork)):
        _require_settled(ws, task_id, history)
        run.review_locked()
    elif _is_worth_asking_again(ws, last := approval.as_configured(last, panel)):
        run.review_locked()
    elif why := last.stop or _why_stop(last, panel):
        _stop(ws, last, why)
    elif last.returned_at and card.run and card.run.started_at >= last.returned_at:
        _stop(ws, last, "its agent ended without taking up the findings")
    else:
        _send_back(run, card, last, driven=last.driven)


def _is_worth_asking_again(ws: Workspace, review: Review) -> bool:
    """Whether a reviewer has not voted, or failed before the latest `mux run`."""
    failed_before = review.who(VoteResult.FAILED) and (review.ended_at or 0) < _order_given_at(ws)
    return bool(review.unheard or (failed_before and not (review.stop or review.returned_at)))


def _order_given_at(ws: Workspace) -> float:
    order = ws.board.orders.get(RunOrder)
    return order.given if order else 0


def _require_settled(ws: Workspace, task_id: int, history: Sequence[Review]) -> None:
    """Raise if the files keep changing with no turn, which would pay for endless reviews."""
    turn = ws.board.turns.last_of(task_id)
    since = max(turn.started_at if turn else 0, _order_given_at(ws))
    if sum(review.started_at > since for review in history) >= _MAX_REVIEWS_PER_TURN:
        raise MuxError("its files keep changing while its agent is at rest")


def _why_stop(review: Review, panel: ReviewSettings) -> str | None:
    if approval.goes_to_user(review, panel):
        sides = (
            listing(review.who(side)) for side in (VoteResult.APPROVE, VoteResult.REQUEST_CHANGES)
        )
        return "the vote is split, with {} for and {} against".format(*sides)
    objectors = set(review.who(VoteResult.REQUEST_CHANGES))
    if not (review.critical or any(objectors & {*f.reviewers} for f in review.open_findings)):
        if failed := [vote for vote in review.votes if vote.verdict is VoteResult.FAILED]:
            raise MuxError("; ".join(f"{vote.reviewer} {vote}" for vote in failed))
        return f"{listing(sorted(objectors))} asked for changes, with no finding left to send"
    if review.rounds >= panel.max_rounds:
        return f"after {count(review.rounds, 'round')} with its agent, it is {review.standing}"
    return None


def _handle_reply(run: ReviewRun, last: Review, turn: Turn) -> None:
    """Record the coder's reply and review again. Stop if coder and reviewers are deadlocked."""
    ws, board = run.ws, run.ws.board
    task, taken = review_run.work_of(ws, last.task_id)
    with board.transaction():
        if last.reply is None:
            _record_reply(ws, last, turn.last_message)
        history = board.reviews.of_task(task.id)
        last = history[-1]
        disputed = _disputes(last.reply or "", last)
        same = [each for each in history if each.is_of(task, taken.tree, taken.fork)]
        rejected = same[-1] if same and same[-1].returned_at else None
        why = None
        if twice := [f.name for f in last.open_findings if f.number in disputed and f.disputes[1:]]:
            why = f"the coder has disputed {listing(twice)} twice"
        elif rejected and rejected.id != last.id:
            why = "the code is back at an earlier state, which the reviewers turned down"
        elif rejected and not disputed:
            why = "the coder changed nothing"
        if why and rejected and rejected.id != last.id:
            again = review_run.add_next_review(ws, run.config, task, taken)
            board.reviews.conclude(again.id, rejected.votes, rejected.findings)
            board.reviews.update(again.id, reply=last.reply)
            last = board.reviews.get(again.id)
        if why:
            _stop(ws, last, why)
            return
    run.review_locked(anew=True)


def _record_reply(ws: Workspace, review: Review, message: str) -> None:
    disputed = _disputes(message := plain(message).strip(), review)
    for found in review.open_findings:
        if reason := disputed.get(found.number):
            ws.board.reviews.findings.update(found.id, disputes=[*found.disputes, reason])
            said = f"the coder disputes {found.name}: {reason}"
            ws.board.events.add(review.task_id, SUPERVISOR, "review", said)
    if len(message) > _LONGEST_REPLY:
        lines = (f"DISPUTE F{number}: {reason}" for number, reason in disputed.items())
        message = "\n".join([one_line(message, _LONGEST_REPLY), *lines])
    ws.board.reviews.update(review.id, reply=message)


def _disputes(message: str, review: Review) -> dict[int, str]:
    numbers = {found.number for found in review.open_findings}
    return {
        int(number): one_line(reason, _LONGEST_DISPUTE) or "it gave no reason"
        for number, reason in _DISPUTE.findall(message)
        if int(number) in numbers
    }


def _stop(ws: Workspace, review: Review, why: str) -> None:
    """Stop the loop and flag the card, quoting a line each from a reviewer and the coder."""
    parts = [f"the review needs you: {why}"]
    if found := max(review.open_findings, key=lambda each: len(each.disputes), default=None):
        parts.append(f"{found.name}: {one_line(found.messages[0], 120)}")
    if said := (found.disputes[-1] if found and found.disputes else review.reply):
        parts.append(f"the coder: {one_line(said, 120)}")
    with ws.board.transaction():
        ws.board.reviews.update(review.id, stop=why, driven=False)
        text = one_line("; ".join(parts), 500)
        ws.board.tasks.flag(review.task_id, SUPERVISOR, FlagKind.REVIEW_STOPPED, text)


def _send_back(run: ReviewRun, card: Card, review: Review, *, driven: bool) -> None:
    ws, board, task_id = run.ws, run.ws.board, run.task_id
    if not accepts_messages(run.config, card):
        raise MuxError(f"task {task_id} has no agent to send the findings to", "Fix them by hand.")
    if driven:
        environment.save(environment.review_env_file(ws, task_id), run.env)

    def record() -> bool:
        if run.actor == SUPERVISOR and board.tasks.get(task_id) != card.task:
            return False  # The user has acted on it meanwhile.
        facts = {"rounds": review.rounds, "driven": driven, "stop": None, "reply": None}
        board.reviews.update(review.id, returned_at=time.time(), **facts)
        for found in review.open_findings[:_MAX_SENT]:
            board.reviews.findings.update(found.id, forwarded=True)
        return True

    summary = f"{count(len(review.open_findings), 'finding')}, round {review.rounds + 1}"
    feedback = Feedback(FeedbackKind.REVIEW, summary, _message(review), review.rounds)
    send_to_agent(ws, run.config, run.actor, task_id, run.env, feedback, record)


def _message(review: Review) -> str:
    found = review.open_findings
    entries = [
        f"{each.heading}{f' at {one_line(each.place, 1000)}' if each.place else ''}, from"
        f" {len(each.reviewers)} of {count(len(review.reviewers), 'reviewer')}:\n"
        + "\n".join(map(quoted, each.wordings))
        for each in found[:_MAX_SENT]
    ]
    parts = [
        f"{LABEL} Your work was reviewed, and is {review.standing}. Address these review"
        " findings. Those that several reviewers share come first, and minor ones are optional.",
        *entries,
        f"{len(found) - _MAX_SENT} more are left out for now." if len(found) > _MAX_SENT else "",
        "If a finding is wrong, leave that code alone, and give it a line of its own in your last"
        " message: the word DISPUTE, the finding's name, a colon and your reason. You need not"
        " commit. End your turn when it is done.",
    ]
    return plain("\n\n".join(filter(None, parts)))


def _environment(ws: Workspace, task_id: int) -> Mapping[str, str]:
    """The saved environment of the user's command that led to this step."""
    with suppress(FileNotFoundError):
        if task_id in ws.board.reviews.unfinished():
            return environment.load(environment.review_env_file(ws, task_id))
    if env := environment.for_finished_work(ws, task_id):
        return env
    raise MuxError(f"no command's environment is left to ask in; `mux review {task_id}` does it")
