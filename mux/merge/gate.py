"""The review gate: enough reviewers approved this exact change, and nothing critical is open.

The current settings apply, so a reviewer who was added after the review must still vote.
"""

import time

from mux.config.schema import ReviewSettings
from mux.errors import NotApproved
from mux.model import Actor, FlagKind, Review, Task, VoteResult
from mux.model.reviews import requirements_digest
from mux.tasks.approval import as_configured, is_clear
from mux.workspace import Workspace
from mux.worktrees.snapshot import Snapshot


def settings_of(panel: ReviewSettings) -> dict[str, object]:
    return {"reviewers": panel.voters, "quorum": panel.quorum, "binding": panel.gate}


def review_of(ws: Workspace, task: Task, taken: Snapshot) -> Review | None:
    reviews = reversed(ws.board.reviews.of_task(task.id))
    return next((each for each in reviews if each.is_of(task, taken.tree, taken.fork)), None)


def refusal(
    ws: Workspace, panel: ReviewSettings, task: Task, taken: Snapshot
) -> NotApproved | None:
    """The error if the review gate blocks this work, or None."""
    if not (panel.voters and panel.gate and taken.has_work):
        return None
    anyway = "--override goes ahead regardless, and is recorded."
    if (review := review_of(ws, task, taken)) is None:
        lapsed = any(each.votes for each in ws.board.reviews.of_task(task.id))
        return NotApproved(
            f"task {task.id} has {'changed since its review' if lapsed else 'not been reviewed'}",
            f"`mux review {task.id}` asks the reviewers; {anyway}",
        )
    if (review := as_configured(review, panel)).is_approved:
        return None
    if not review.ended_at:
        return NotApproved(
            f"the review of task {task.id} is {review.standing}",
            f"`mux review {task.id}` waits for it; {anyway}",
        )
    if review.unheard or not (review.critical or review.who(VoteResult.REQUEST_CHANGES)):
        again = f"`mux review {task.id}` asks those who have not answered; {anyway}"
        return NotApproved(f"task {task.id} is {review.standing}", again)
    return NotApproved(
        f"task {task.id} is {review.standing}",
        f"`mux review {task.id} --send` gives its agent the findings; {anyway}",
    )


def record_override(
    ws: Workspace,
    panel: ReviewSettings,
    actor: Actor,
    task: Task,
    taken: Snapshot,
    refused: NotApproved,
) -> None:
    """Record an override of the gate. It covers one landing only."""
    with ws.board.transaction():
        review = review_of(ws, task, taken) or add(ws, panel, task, taken, ended_at=time.time())
        ws.board.reviews.update(review.id, overridden_by=actor.name)
        said = f"{actor.name} overrode the review gate for tree {taken.tree[:10]}: {refused}"
        ws.board.events.add(task.id, actor, "override", said)
        _release(ws, task.id)


def add(
    ws: Workspace, panel: ReviewSettings, task: Task, taken: Snapshot, **columns: object
) -> Review:
    """Insert a review of this snapshot, with no votes yet."""
    work = {"tree": taken.tree, "fork": taken.fork, "snapshot": taken.commit}
    about = {"task_id": task.id, "asked": requirements_digest(task), "started_at": time.time()}
    return ws.board.reviews.insert(**work, **about, **settings_of(panel), **columns)


def release_if_clear(ws: Workspace, panel: ReviewSettings, task_id: int) -> None:
    if is_clear(ws.board.card(task_id), panel):
        _release(ws, task_id)


def _release(ws: Workspace, task_id: int) -> None:
    """Stop the task's review loop, and clear any attention that the review raised."""
    ws.board.reviews.stop_driving(task_id)
    ws.board.tasks.unflag(task_id, FlagKind.REVIEW_STOPPED, FlagKind.NOT_REVIEWED)
