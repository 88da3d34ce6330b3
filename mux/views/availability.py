"""Checks of whether an action is available. Each returns None, or a reason: "has no branch"."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mux.model import CLOSED, UNSTARTED, USER, CheckStatus, Fault, FlagKind, RecoveryAction, State

if TYPE_CHECKING:  # Every command loads this module, and most need no overview.
    from mux.views.overview import Item


def is_open(item: Item) -> str | None:
    return f"is {item.card.task.state}" if item.card.task.state in CLOSED else None


def in_race(item: Item) -> str | None:
    return None if item.card.task.race else "is in no race"


def unstarted(item: Item) -> str | None:
    return None if item.card.task.state in UNSTARTED else "has started already"


def started(item: Item) -> str | None:
    task = item.card.task
    if task.state in UNSTARTED:
        return "has not started"
    return is_open(item) or (None if task.worktree else "is with an outside worker")


def startable(item: Item) -> str | None:
    return unstarted(item) or item.card.blocked or trusted(item)


def trusted(item: Item) -> str | None:
    return "is a stranger's, and you have not let it run" if item.card.task.stranger else None


def running(item: Item) -> str | None:
    return started(item) or (None if item.running else "has no running agent")


def mid_turn(item: Item) -> str | None:
    if item.card.shows_dialog:
        return "shows a dialog, which that would answer"
    return running(item) or (None if item.card.run and item.card.run.turn_id else "is not working")


def has_queued(item: Item) -> str | None:
    is_there = any(message.is_written_by(USER) for message in item.card.queued_messages)
    return None if is_there else "has no queued message of yours"


def reachable(item: Item) -> str | None:
    """An agent that mux stopped, or whose pane was lost, is brought back when it is needed."""
    run = item.card.run
    comes_back = run and (
        run.stopped or (run.remedy, run.exit_code) == (RecoveryAction.REVIVE, None)
    )
    return started(item) if comes_back else running(item)


def resumable(item: Item) -> str | None:
    return started(item) or ("is running" if item.running else None)


def reopenable(item: Item) -> str | None:
    return None if item.card.task.state is State.DONE and item.card.run else "is no merged task"


def asking(item: Item) -> str | None:
    return None if item.card.shows_dialog else "shows no dialog"


def has_worktree(item: Item) -> str | None:
    return None if item.card.task.worktree else "has no worktree"


def has_branch(item: Item) -> str | None:
    return None if item.card.task.branch else "has no branch"


def has_pull(item: Item) -> str | None:
    return is_open(item) or (None if item.card.pull else "has no pull request")


def has_failure(item: Item) -> str | None:
    is_there = remedy_for(item) or item.card.pull
    return started(item) or (None if is_there else "has no failure to send back")


def remedy_for(item: Item) -> str | None:
    """The name of the command to offer for what keeps the work from landing, if anything does."""
    card, fault = item.card, item.failure.fault if item.failure else None
    if fault is Fault.CONFLICT or card.conflicts_with_base:
        return "sync"
    fails_check = card.verdict and card.verdict.result is CheckStatus.FAILED
    return "send_back" if fault or fails_check or (card.pull and card.pull.news) else None


def triable(item: Item) -> str | None:
    return None if item.card.tried else has_worktree(item) or trusted(item)


def servable(item: Item) -> str | None:
    return has_worktree(item) or trusted(item)


def serving(item: Item) -> str | None:
    return None if item.card.task.dev else "has no dev server"


def held_up(item: Item) -> str | None:
    card = item.card
    others = card.waits_for or card.overlaps or card.open_children
    return None if others else "waits for no other task"


def is_subtask(item: Item) -> str | None:
    return None if item.card.task.parent else "is no subtask"


def has_question(item: Item) -> str | None:
    return None if item.card.question else "has sent no question"


def answerable(item: Item) -> str | None:
    card = item.card
    ended_asking = card.shown_flag and card.shown_flag.kind is FlagKind.QUESTION
    return None if card.shows_dialog or card.question or ended_asking else "asks nothing"


def runnable(item: Item) -> str | None:
    """Whether its agent can be started, resumed or reopened."""
    state = item.card.task.state
    check = startable if state in UNSTARTED else reopenable if state is State.DONE else resumable
    return check(item)


def has_unread(item: Item) -> str | None:
    return None if item.card.unread else "has no unread message"


def paused(item: Item) -> str | None:
    return None if item.card.paused_with else "has no paused thread"


def declinable(item: Item) -> str | None:
    return paused(item) and has_question(item)


def mergeable(item: Item) -> str | None:
    if item.landing:
        return "is in the merge queue"
    return is_open(item) or (trusted(item) if item.card.task.worktree else "has no work to merge")


def reviewable(item: Item) -> str | None:
    is_busy = item.card.is_under_review
    return has_worktree(item) or trusted(item) or ("is with its reviewers" if is_busy else None)


def has_open_findings(item: Item) -> str | None:
    review = item.card.current_review
    return reviewable(item) or (None if review and review.open_findings else "has no open finding")
