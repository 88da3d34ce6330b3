"""Whether a task's reviewers have approved its work, judged by the current settings."""

from dataclasses import replace

from mux.config.schema import ReviewSettings
from mux.model import Card, Review


def as_configured(review: Review, panel: ReviewSettings) -> Review:
    return replace(review, reviewers=panel.voters, quorum=panel.quorum, binding=panel.gate)


def is_clear(card: Card, panel: ReviewSettings) -> bool:
    """Whether the last snapshot can proceed without asking a reviewer or the user."""
    if not (panel.voters and card.task.files):
        return True
    if not (card.review and card.is_reviewed):
        return False
    review = as_configured(card.review, panel)
    if not review.ended_at or review.unheard:
        return False
    return review.passes and not goes_to_user(review, panel)


def goes_to_user(review: Review, panel: ReviewSettings) -> bool:
    return panel.gate and panel.disagreement == "manual" and review.is_split
