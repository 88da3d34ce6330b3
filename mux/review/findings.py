"""What the user does with a reviewer's finding: dismiss it, or forward it to the coder."""

from mux.config.schema import Config
from mux.errors import BadInput
from mux.merge import gate
from mux.model import Actor, Finding
from mux.tasks import actors
from mux.util.text import listing, one_line, quoted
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


def dismiss(
    ws: Workspace, config: Config, actor: Actor, task_id: int, number: int, *, undo: bool = False
) -> Finding:
    """Dismiss a finding, so it neither blocks the gate nor goes to the coder. Votes stay."""
    actors.require_user(actor, "dismiss a finding")
    board = ws.board
    with board.transaction():
        found = named(ws, task_id, number)
        if found.dismissed == undo:
            board.reviews.findings.update(found.id, dismissed=not undo)
            own = (c for c in board.comments.of_task(task_id) if c.text == as_comment(found))
            board.comments.delete([] if undo else own)
            verb = "reopened" if undo else "dismissed"
            said = f"{verb} {found.heading}: {one_line(found.messages[0])}"
            board.events.add(task_id, actor, "finding", said)
            gate.release_if_clear(ws, config.review, task_id)
        return board.reviews.findings.get(found.id)


def as_comment(found: Finding) -> str:
    return "\n".join([f"A reviewer's finding, {found.heading}:", *map(quoted, found.wordings)])
