"""The one line on a card that says what is happening, shared by all front ends."""

from typing import NamedTuple

from mux.model import CLOSED, Card, CheckStatus, FlagKind, NewTests, Outcome, State, VoteResult
from mux.tasks.turns import ASKS, NO_CHANGES, WAS_INTERRUPTED
from mux.util.text import one_line
from mux.views import inbox

_SAID_BY_THE_BADGE = ("needs approval for ", "needs approval: ", ASKS)
_CHECK_TONES = {CheckStatus.PASSED: "success", CheckStatus.FAILED: "error"}


class Remark(NamedTuple):
    """`tone` is a theme colour's name."""

    text: str
    tone: str = "muted"


def remark_of(card: Card) -> Remark:
    text, tone = _needing_the_user(card) or _waiting(card) or _merging(card) or _working(card)
    return Remark(one_line(text), tone)


def _needing_the_user(card: Card) -> Remark | None:
    if card.run and inbox.is_healing(card):
        return Remark(card.run.healing)
    if not (text := card.attention):
        return None
    if card.clashes and card.shown_flag and card.shown_flag.landing:
        return _merging(card)
    was_not_merged = card.shown_flag and card.shown_flag.kind is FlagKind.NOT_MERGED
    if was_not_merged and (remark := _of_old_tests(card)):
        return remark
    if text == NO_CHANGES and card.run and card.run.last_message:
        return Remark(card.run.last_message)
    if text == WAS_INTERRUPTED and card.run and card.run.outcome is Outcome.INTERRUPTED:
        return None
    if "conflicts with" in text:
        text = text.removeprefix(f"task {card.task.id} ")
    for words in _SAID_BY_THE_BADGE:
        text = text.removeprefix(words)
    return Remark(text, "foreground")


def _waiting(card: Card) -> Remark | None:
    if messages := card.queued_messages:
        number = f"{len(messages)} " * (len(messages) > 1)
        return Remark(f"{number}queued: {messages[-1].body[:2000]}", "accent")
    if card.waits_for:
        return Remark(f"after {', '.join(map(str, card.waits_for))}")
    return Remark(f"overlaps {', '.join(map(str, card.overlaps))}") if card.overlaps else None


def _merging(card: Card) -> Remark | None:
    """How a merge would go. That matters once the work is finished, or has failed to land."""
    task, review = card.task, card.current_review
    if task.state is not State.REVIEW and not card.attention:
        return None
    if card.clashes:
        return Remark(
            f"conflicts with {', '.join(sorted(card.rivals, key=str.isdecimal))}", "error"
        )
    if task.blockers and task.worktree:
        return Remark(task.blockers[0].text, "warning")
    if remark := _of_old_tests(card):
        return remark
    if card.pull and card.pull.url:
        return Remark(f"#{card.pull.number} {card.pull.standing}")
    if task.is_racing and card.racers:
        return Remark(f"races with {', '.join(map(str, card.racers))}", "secondary")
    if review and not (review.passes and card.verdict):
        tone = "success" if review.is_approved else "error" if review.ended_at else "muted"
        approvals = len(review.who(VoteResult.APPROVE))
        return Remark(f"{approvals}/{len(review.reviewers)} approve", tone)
    return evidence_of(card)


def evidence_of(card: Card) -> Remark | None:
    """The line of evidence, in the tone of its worst part."""
    if not (line := card.evidence_line):
        return None
    found = card.evidence
    tone = _CHECK_TONES.get(card.verdict.result, "warning") if card.verdict else "muted"
    is_doubtful = found and (found.blocker or found.trouble or found.new_tests is NewTests.PASS)
    return Remark(line, "warning" if is_doubtful and tone != "error" else tone)


def _of_old_tests(card: Card) -> Remark | None:
    """A card is narrow, so a failure of the old tests takes the place of the verdict."""
    found = card.evidence
    return Remark("; ".join(found.parts), "warning") if found and found.blocker else None


def _working(card: Card) -> Remark:
    if card.task.state in CLOSED or not (card.run and card.status):
        return Remark("")
    run = card.run
    if run.live and run.turn_id:
        return Remark(run.reason or run.activity or "")
    subtasks = ", ".join(map(str, card.open_children))
    if subtasks:
        return Remark(f"waits for subtasks {subtasks}", "secondary")
    return Remark((run.live and run.reason) or run.last_message or run.reason)
