"""Finds a reviewer's finding by its number."""

from mux.errors import BadInput
from mux.model import Finding
from mux.util.text import listing
from mux.workspace import Workspace


def named(ws: Workspace, task_id: int, number: int) -> Finding:
    """The finding with this number, in the review that the card shows."""
    review = ws.board.card(task_id).review
    known = {found.number: found for found in review.findings} if review else {}
    if number not in known:
        names = listing([found.name for found in known.values()])
        raise BadInput(
            f"task {task_id} has no finding F{number}",
            f"It has {names}." if names else f"`mux review {task_id}` asks the reviewers.",
        )
    return known[number]
